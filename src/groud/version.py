"""The release number, which the build reads too, and the number of the calibrated model."""

__version__ = "0.1.0"

# Raised whenever the calibrated method gives other numbers for the same input, so that stored
# results of two models are never mixed. A file that does not state it is of model 1.
MODEL_VERSION = 3

"""The prior on the overall rate. It is not Gaussian, so it enters as evidence does."""

import numpy as np

from groud.arrays import Floats, Ints
from groud.model import priors
from groud.model.evidence.base import Evidence
from groud.model.link import Link


class LevelPrior(Evidence):
    kind = "prior"
    nouns = ("prior", "prior")

    def read(self) -> None:
        self.centre = np.full(len(self.stated), self.side * priors.LEVEL_FLAT / 2)
        self.sd = np.full(len(self.stated), priors.LEVEL_FLAT / 3)
        self.wrong_side = np.zeros(len(self.stated), bool)

    def implied_truth(self) -> Floats:
        return np.asarray(self.stated.members @ self.reports.filled * np.exp(-self.centre))

    def log_likelihood(self, log_rate: Floats, at: Ints) -> Floats:
        """The link's slope makes it a density of the linear predictor."""
        link = Link(self.side)
        slope = np.maximum(link.slope(link.predictor(log_rate)), 1e-300)
        beyond = np.maximum(np.abs(log_rate) - priors.LEVEL_FLAT, 0) / priors.LEVEL_FADE
        return np.asarray(np.log(slope) - beyond**2 / 2)

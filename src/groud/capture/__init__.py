"""Capture–recapture: how many people no list has, from how the lists overlap."""

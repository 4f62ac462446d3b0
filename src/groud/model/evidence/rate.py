"""A stated rate: of one area, of a region, or overall."""

import numpy as np

from groud.arrays import Floats, Ints
from groud.model.evidence.base import Evidence
from groud.model.evidence.ranges import Ranges

_LEAST_LOWER = 1e-4  # of the value, for a range that begins at 0


class Rate(Evidence):
    kind = "rate"
    nouns = ("audited area", "regional rate")

    def read(self) -> None:
        stated = self.stated
        lower = np.where(stated.lower == 0, _LEAST_LOWER * stated.value, stated.lower)
        self.centre = np.log(stated.value)
        # A rate cannot pass 1.
        ends = np.where([[self.side > 0], [self.side < 0]], np.abs(self.centre), np.inf)
        self.ranges = Ranges(self.centre - np.log(lower), np.log(stated.upper) - self.centre, ends)
        self.wrong_side = self.side * self.centre < 0
        self.exact = ~self.ranges.given & ~self.wrong_side
        shared = np.abs(np.log(np.maximum(stated.shared.T, lower)) - self.centre)
        self.shared, self.own = self.ranges.split(shared, self.study >= 0)
        self.sd = self.own.sd

    def log_likelihood(self, log_rate: Floats, at: Ints) -> Floats:
        return self.own.log_density(log_rate - self.centre[at, None], at)

    def replicate(self, true: Floats, rate: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(rate * np.exp(-self.ranges.draw(rate.shape[1], rng)))

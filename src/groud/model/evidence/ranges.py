"""A stated 95% range, as an error on the log scale."""

import numpy as np
from scipy.special import ndtr, ndtri

from groud.arrays import Bools, Floats, Ints

Z_95 = float(ndtri(0.975))
_NARROWEST_SIDE = 1e-3  # as a fraction of the range
_TRUNCATIONS, _MOST_TAIL = 6, 0.1


def _split_normal(reach: Floats, tails: Floats) -> tuple[Floats, Floats]:
    """The mass below the mode fixes both standard deviations, and must equal its own share."""
    least, most = tails[0], 1 - tails[1]
    for _ in range(30 if reach.size and np.ptp([reach, tails], axis=1).any() else 1):
        mass = (least + most) / 2
        sds = reach / -ndtri(tails / np.array([2 * mass, 2 - 2 * mass]))
        more = sds[0] / sds.sum(axis=0) > mass
        least, most = np.where(more, mass, least), np.where(more, most, mass)
    return sds, mass


class Ranges:
    """Split normals with their mode at the value and 2.5% beyond each end. No range is no error."""

    def __init__(self, below: Floats, above: Floats, ends: Floats | None = None) -> None:
        """The distances from the log of the value to the logs of the ends; NaN without any.

        `ends` has the distances, below and above, past which nothing is possible. The 2.5% are
        then of what is left.
        """
        width = np.nan_to_num(below + above)
        self.given, self._ends = width > 0, ends
        self._reach = np.maximum(np.nan_to_num([below, above]), _NARROWEST_SIDE * width)
        reach = np.where(self.given, self._reach, 1.0)
        tails = np.full(reach.shape, 0.025)
        for _ in range(_TRUNCATIONS):
            sds, mass = _split_normal(reach, tails)
            lost = 0 if ends is None else 2 * np.array([mass, 1 - mass]) * ndtr(-ends / sds)
            if np.max(lost := np.nan_to_num(lost) * self.given, initial=0) < 1e-4:
                break
            tails = np.minimum(0.025 * (1 - lost.sum(axis=0)) + lost, _MOST_TAIL)
        self._sds, self._mass = sds * self.given, mass
        self.sd: Floats = width / (2 * Z_95)

    def sd_towards(self, departure: Floats, at: Ints) -> Floats:
        """`departure` is the log of a quantity over its stated value: anchors `at` × points."""
        return np.where(departure < 0, self._sds[0, at, None], self._sds[1, at, None])

    def log_density(self, departure: Floats, at: Ints) -> Floats:
        return np.asarray(
            -0.5 * (departure / np.maximum(self.sd_towards(departure, at), 1e-9)) ** 2
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Departures: anchors × count."""
        below = rng.random((len(self.sd), count)) < self._mass[:, None]
        sds = np.where(below, -self._sds[0, :, None], self._sds[1, :, None])
        return np.asarray(sds * np.abs(rng.standard_normal(below.shape)))

    def split(self, shared: Floats, in_study: Bools) -> tuple["Ranges", "Ranges"]:
        """The part that a study shares, and each anchor's own. They add in quadrature on each side.

        `shared` has the first one's distances below and above, or NaN where it is the whole.
        """
        if not in_study.any():
            return self, self
        common = np.fmin(shared, self._reach) * in_study
        own = np.sqrt(self._reach**2 - common**2)
        return Ranges(*common), Ranges(own[0], own[1], self._ends)

    def at_normal(self, normal: Floats, at: Ints) -> Floats:
        """The departures that standard normal errors give the anchors `at`."""
        reach = np.where(normal < 0, self._reach[0, at, None], self._reach[1, at, None])
        return np.asarray(normal * reach / Z_95)

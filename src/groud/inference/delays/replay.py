"""The additions and removals still to come, as expected now and on earlier dates, the *origins*.

Arrays are areas × strata × origins × lags. Origin 0 is the as-of date, and lag 0 an origin's own.
"""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Floats, Ints
from groud.inference.delays.hazards import log_growth
from groud.inference.delays.levels import Levels
from groud.inference.delays.releases import Releases
from groud.model.icar import Icar
from groud.model.triangle import Triangle

_LEAST_LAGS = 42
_REPLAYED = 56  # periods
_MOST_VALUES = 4_000_000  # series × origins × weekdays × delays; larger data skip some origins
_WIDEST_STRIDE = 6


@dataclass(frozen=True)
class Flow:
    """Additions or removals."""

    to_come: Floats  # expected, up to the longest delay
    due: Floats  # the part of it that can be checked by now
    came: Floats  # what came in that time


class Replay:
    def __init__(self, triangle: Triangle, size: Floats, icar: Icar) -> None:
        """`size` is each series' exposure."""
        releases, last, now = Releases.of(triangle), triangle.max_delay, triangle.dates - 1
        values = size.size * _REPLAYED * releases.cycle * (last + 1)
        stride = min(1 + values // _MOST_VALUES, _WIDEST_STRIDE)
        self.releases = releases
        self.origins = np.arange(now, max(now - _REPLAYED, min(releases.cycle, now) - 1), -stride)
        lags = np.arange(max(last + 1, triangle.estimated, min(_LEAST_LAGS, triangle.dates)))
        self._date, self._phase = self.origins[:, None] - lags, lags % releases.cycle

        added, removed = (
            releases.spread(triangle, np.maximum(sign * triangle.increments, 0, dtype=float))
            for sign in (1, -1)
        )
        gained, lost = np.cumsum(added, axis=3), np.cumsum(removed, axis=3)
        known = releases.known(triangle)
        # By phase and delay: the share of additions that is in, and the chance that a case stays.
        arrived = log_growth(added, gained - added, known, releases, self.origins, icar)
        arrived = np.exp(arrived - arrived[..., -1:])
        staying, self.standing = np.broadcast_to(1.0, arrived.shape), arrived
        if removed.any():
            kept = np.maximum(gained - lost, 0)
            staying = np.exp(-log_growth(removed, kept, known, releases, self.origins, icar))
            self.standing = staying * np.cumsum(np.diff(arrived, prepend=0) / staying, axis=-1)

        # The delay that each date had reached at its origin, and the one that it can be checked at.
        start = np.where(lags < last, releases.reached(self.origins)[:, None] - self._date, last)
        end = releases.reached((self._date + last).clip(0, now)) - self._date
        end = np.minimum(end, self.origins[:, None])  # no origin knew of longer delays
        end = np.where(self._date < 0, start, np.maximum(end, start))

        seen, share = self._count(gained, start), self._curve(arrived, start)
        came = [self._count(it, end) - self._count(it, start) for it in (gained, lost)]
        levels = Levels(seen, share * (self._date >= 0), size, releases, icar)
        self.level = levels.calibrated(self._curve(arrived, end) - share, came[0])
        self.expected = self.level * self._curve(self.standing, start)  # the count so far
        stands = np.maximum(seen - self._count(lost, start), 0)

        def flows(until: Ints) -> tuple[Floats, Floats]:
            stay = self._curve(staying, until, 1) / self._curve(staying, start, 1)
            new = self.level * (self._curve(arrived, until) - share)
            new_kept = self.level * self._curve(self.standing, until) - self.expected * stay
            return new, np.maximum(stands * (1 - stay) + new - new_kept, 0)

        self.additions, self.removals = (
            Flow(*(it[..., : last + 1] for it in parts))
            for parts in zip(flows(np.full_like(end, last)), flows(end), came, strict=True)
        )
        self.removes = bool(removed.any())

    @property
    def ages(self) -> Floats:
        """Of the origins, in days."""
        return np.asarray((self.origins[0] - self.origins) * self.releases.step)

    def _curve(self, values: Floats, delay: Ints, before: float = 0.0) -> Floats:
        """From origins × phases × delays. A negative delay has had no release yet."""
        origins = np.arange(len(delay))[:, None]
        return np.where(delay < 0, before, values[:, :, origins, self._phase, delay.clip(0)])

    def _count(self, totals: Floats, delay: Ints) -> Floats:
        """From dates × delays."""
        found = totals[:, :, self._date.clip(0), delay.clip(0)]
        return np.asarray(found * ((delay >= 0) & (self._date >= 0)))

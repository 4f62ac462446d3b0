"""Days without a release: weekdays that never have one, and gaps whose reports come late."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.model.delay_priors import DAYS_IN_WEEKLY_STEP
from groud.model.triangle import WEEK, Triangle

_RECENT_WEEKS = 4
_ROUNDS = 10


@dataclass(frozen=True)
class Releases:
    open: Bools  # by date modulo the cycle, which is a week of days or else one period
    gap: Bools  # by date: a release was due, and there was none

    @classmethod
    def of(cls, triangle: Triangle) -> "Releases":
        dates, cycle = np.arange(triangle.dates), 1 if triangle.weekday is None else WEEK
        # The schedule is that of the weeks before the last release: an outage is no new schedule.
        recent = dates[: dates[triangle.released].max(initial=0) + 1][-_RECENT_WEEKS * WEEK :]
        times, released = (
            np.bincount(it % cycle, minlength=cycle)
            for it in (recent, recent[triangle.released[recent]])
        )
        open = (released > 0) | (times < 2)
        return cls(open, ~triangle.released & open[dates % cycle])

    @property
    def cycle(self) -> int:
        return len(self.open)

    @property
    def step(self) -> float:
        """The length of a period, in the days that priors are stated in."""
        return 1.0 if self.cycle > 1 else DAYS_IN_WEEKLY_STEP

    def reached(self, dates: Ints) -> Ints:
        """For each date, the last one whose reports were out by then; -1 if none."""
        every = np.arange(len(self.gap))
        out = ~self.gap & self.open[every % self.cycle]
        return np.asarray(np.maximum.accumulate(np.where(out, every, -1))[dates])

    def known(self, triangle: Triangle) -> Bools:
        """Dates × delays: the cells that were open for reports, and whose reports are in."""
        report = report_dates(triangle)
        last = self.reached(np.minimum(report[:, -1], triangle.dates - 1))
        return np.asarray((report <= last[:, None]) & self.open[report % self.cycle])

    def spread(self, triangle: Triangle, counts: Floats) -> Floats:
        """Deal each release after a gap back over the gap, by the usual delays (EM)."""
        if not self.gap.any():
            return counts
        report, known = report_dates(triangle), self.known(triangle)
        late = known & self.gap[np.minimum(report, triangle.dates - 1)]
        width = report.shape[1]
        cells = np.arange(report.size).reshape(report.shape)
        catch_up = np.where(known & ~late, cells, report.size)[:, ::-1]
        target = np.where(late, np.minimum.accumulate(catch_up, axis=1)[:, ::-1], cells).ravel()
        total, usual = counts.sum(axis=(0, 1)).ravel()[target], np.ones(width)
        for _ in range(_ROUNDS):
            weight = np.tile(usual, triangle.dates)
            share = weight / np.bincount(target, weight)[target]
            dealt = (share * total).reshape(report.shape)
            usual = dealt.sum(axis=0) / np.maximum(known.sum(axis=0), 1) + 1e-9
        flat = counts.reshape(*counts.shape[:2], -1)
        return np.asarray((flat[:, :, target] * share).reshape(counts.shape))


def report_dates(triangle: Triangle) -> Ints:
    """Dates × delays."""
    return np.add.outer(np.arange(triangle.dates), np.arange(triangle.max_delay + 1))

"""Which cells of a triangle had a release, and which of those tell of the usual delays."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.model.delay_priors import DAYS_IN_WEEKLY_STEP
from groud.model.triangle import WEEK, Triangle, unbroken

_RECENT_WEEKS = 4
_ROUNDS = 100


@dataclass(frozen=True)
class Releases:
    open: Bools  # by date modulo the cycle, which is a week of days or else one period
    gap: Bools  # by date: a release was due, and there was none
    # Dates × delays.
    out: Bools  # a release covered the date
    unbroken: Bools  # no long pause lies between the date and its report

    @classmethod
    def of(cls, triangle: Triangle) -> "Releases":
        released, daily = triangle.coverage.released, triangle.weekday is not None
        dates, cycle = np.arange(triangle.dates), WEEK if daily else 1
        # The schedule is that of the weeks before the last release: an outage is no new schedule.
        recent = dates[(dates <= dates[released].max(initial=0)) & ~triangle.coverage.paused]
        recent = recent[-_RECENT_WEEKS * WEEK :]
        times, releases = (
            np.bincount(it % cycle, minlength=cycle) for it in (recent, recent[released[recent]])
        )
        open = (releases > 0) | (times < 2)
        report = report_dates(triangle)
        out = np.append(released, False)[np.minimum(report, triangle.dates)]
        out &= report >= triangle.coverage.first[:, None]
        gap = ~released & open[dates % cycle]
        return cls(open, gap, out, unbroken(triangle.coverage.paused, triangle.max_delay))

    @property
    def cycle(self) -> int:
        return len(self.open)

    @property
    def step(self) -> float:
        """The length of a period, in the days that priors are stated in."""
        return 1.0 if self.cycle > 1 else DAYS_IN_WEEKLY_STEP

    def known(self, triangle: Triangle) -> Bools:
        """Dates × delays: the cells that were open for reports, and whose reports are in."""
        inside = np.arange(triangle.max_delay + 1) <= last_true(self.out)[:, -1:]
        return np.asarray(inside & self.open[report_dates(triangle) % self.cycle])

    def spread(self, triangle: Triangle, counts: Floats) -> Floats:
        """Allocate each release after a gap back over the gap, by the usual delays (EM)."""
        known = self.known(triangle)
        late = known & ~self.out
        if not late.any():
            return counts
        cells = np.arange(late.size).reshape(late.shape)
        catch_up = np.where(self.out, cells, late.size)[:, ::-1]
        target = np.where(late, np.minimum.accumulate(catch_up, axis=1)[:, ::-1], cells).ravel()
        flat, held = counts.reshape(*counts.shape[:2], -1).copy(), np.flatnonzero(late)
        np.add.at(flat.T, target[held], flat.T[held])  # what a thin release did bring
        total, usual = flat.sum(axis=(0, 1))[target], np.ones(late.shape[1])
        telling = known & self.unbroken
        for _ in range(_ROUNDS):
            weight = np.tile(usual, triangle.dates)
            share = weight / np.bincount(target, weight)[target]
            allocated = (share * total).reshape(late.shape) * telling
            usual = allocated.sum(axis=0) / np.maximum(telling.sum(axis=0), 1) + 1e-9
        return np.asarray((flat[:, :, target] * share).reshape(counts.shape))


def last_true(flags: Bools) -> Ints:
    """Along the last axis, the last place up to each that is true, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(flags.shape[-1]), -1), axis=-1)


def report_dates(triangle: Triangle) -> Ints:
    """Dates × delays."""
    return np.add.outer(np.arange(triangle.dates), np.arange(triangle.max_delay + 1))

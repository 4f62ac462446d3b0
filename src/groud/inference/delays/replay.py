"""The expected additions and removals still to come, on the as-of date and on earlier *origins*."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Floats, Ints
from groud.inference.delays.hazards import log_growth
from groud.inference.delays.levels import expected_counts
from groud.inference.delays.releases import Releases
from groud.model import delay_priors as priors
from groud.model.icar import Icar
from groud.model.triangle import Triangle

_LEAST_LAGS = 42


@dataclass(frozen=True)
class Flow:
    """Additions or removals, as areas × strata × origins × lags. The as-of date is origin 0."""

    to_come: Floats  # expected, up to the longest delay
    due: Floats  # the part of it that can be checked by now
    came: Floats  # what came in that time


class Replay:
    def __init__(self, triangle: Triangle, size: Floats, icar: Icar) -> None:
        releases, last = Releases.of(triangle), triangle.max_delay
        self.releases, now, cycle = releases, triangle.dates - 1, releases.cycle
        self.origins = origins = np.arange(
            now, max(now - int(priors.TUNE["origins"]), min(cycle, now) - 1), -1
        )
        self.step = priors.DAYS_IN_WEEKLY_STEP if triangle.weekday is None else 1.0
        known = releases.known(triangle)
        added, removed = (
            releases.spread(triangle, np.maximum(sign * triangle.increments, 0, dtype=float))
            for sign in (1, -1)
        )
        gained, lost = np.cumsum(added, axis=3), np.cumsum(removed, axis=3)
        growth = log_growth(added, gained - added, known, releases, origins, icar)
        arrived = np.exp(growth - growth[..., -1:])
        staying = np.ones_like(arrived)
        if removed.any():
            kept = np.maximum(gained - lost, 0)
            staying = np.exp(-log_growth(removed, kept, known, releases, origins, icar))
        # Of the cases that will ever be added, the share that stands at each delay.
        self.standing = staying * np.cumsum(np.diff(arrived, prepend=0) / staying, axis=-1)

        lags = np.arange(max(last + 1, triangle.estimated, min(_LEAST_LAGS, triangle.dates)))
        date = origins[:, None] - lags
        start = np.minimum(releases.reached(origins)[:, None] - date, last)
        start = np.where(lags >= last, last, start)
        # An origin is not tested on delays longer than any that it had seen.
        end = np.minimum(
            releases.reached(np.minimum(date + last, now).clip(0)) - date, origins[:, None]
        )
        end = np.where(date < 0, start, np.maximum(end, start))

        def curve(values: Floats, delay: Ints, before: float = 0.0) -> Floats:
            found = values[
                :, :, np.arange(len(origins))[:, None], lags % cycle, delay.clip(0, last)
            ]
            return np.where(delay < 0, before, found)

        def count(values: Floats, delay: Ints) -> Floats:
            return np.asarray(
                values[:, :, date.clip(0), delay.clip(0, last)] * ((delay >= 0) & (date >= 0))
            )

        seen, share = count(gained, start), curve(arrived, start)
        self.level = level = expected_counts(seen, share * (date >= 0), size, cycle, icar)
        stands, so_far = np.maximum(seen - count(lost, start), 0), curve(self.standing, start)
        self.expected = level * so_far

        def flows(until: Ints) -> tuple[Floats, Floats]:
            stay = curve(staying, until, 1) / curve(staying, start, 1)
            new = level * (curve(arrived, until) - share)
            new_kept = level * (curve(self.standing, until) - so_far * stay)
            return new, np.maximum(stands * (1 - stay) + new - new_kept, 0)

        self.additions, self.removals = (
            Flow(
                *(
                    it[..., : last + 1]
                    for it in (whole, due, count(total, end) - count(total, start))
                )
            )
            for whole, due, total in zip(
                flows(np.full_like(end, last)), flows(end), (gained, lost), strict=True
            )
        )

    @property
    def series(self) -> float:
        """How many series of one size would make the total as steady as it is."""
        sizes = self.level[:, :, 0].sum(axis=2)
        return float(sizes.sum() ** 2 / (sizes**2).sum())

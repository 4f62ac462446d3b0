"""How far one fit's answer lies from another's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from groud.arrays import Bools, Floats
from groud.results.result import Result

_DRAW_NOISE = 0.02  # rates that differ by less have no order to compare


@dataclass(frozen=True)
class Answer:
    """The little of a fit that a comparison needs."""

    total: dict[str, float]  # total, lower, upper and rate; NaN without a level
    counts: Floats
    ranks: Floats  # of the count per unit of exposure, from the top
    rate_ranks: Floats  # from the worst: the highest for over-reporting, and else the lowest
    converged: bool

    @classmethod
    def of(cls, result: Result, rows: Bools, *, with_level: bool) -> "Answer":
        """Without a level, `counts` share out the reports of `rows` by the relative rates."""
        found, exposure = result.outcome, result.problem.exposure
        counts, filled, relative = (
            found.estimate[rows],
            found.filled[rows],
            found.relative_rate[rows],
        )
        if not with_level:
            counts = filled / relative
            counts = counts * filled.sum() / counts.sum()
        total = result.totals().iloc[0].rename({"estimate": "total"})
        per_head = counts
        if exposure is not None:
            exposure = exposure[rows]
            per_head = np.divide(counts, exposure, out=np.zeros(len(counts)), where=exposure > 0)
        rates_differ = np.log(relative).std() > _DRAW_NOISE
        badness = relative * (1 if result.direction == "over" else -1)
        return cls(
            {name: float(total[name]) for name in ("total", "lower", "upper", "rate")},
            counts,
            _ranks(per_head),
            _ranks(badness if rates_differ else np.ones(len(counts))),
            result.converged,
        )

    def movement_from(self, base: "Answer") -> dict[str, float]:
        change = relative_change(self.counts, base.counts)[base.counts > 0]
        return {
            "total_change": self.total["total"] / base.total["total"] - 1,
            "area_change": float(np.median(change)),
            "largest_change": float(change.max()),
            "rank_corr": _correlation(self.ranks, base.ranks),
            "top_kept": _top_kept(self.ranks, base.ranks),
            "rate_corr": _correlation(self.rate_ranks, base.rate_ranks),
            "worst_kept": _top_kept(self.rate_ranks, base.rate_ranks),
        }


def relative_change(counts: Floats, base: Floats) -> Floats:
    ratio: Floats = np.divide(counts, base, out=np.ones_like(counts), where=base > 0)
    return np.asarray(np.abs(ratio - 1))


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank(ascending=False))


def _top_kept(first: Floats, second: Floats) -> float:
    if min(np.ptp(first), np.ptp(second)) == 0:
        return math.nan
    top = math.ceil(len(first) / 10)
    ours, theirs = (np.argsort(ranks, kind="stable")[:top] for ranks in (first, second))
    return len(np.intersect1d(ours, theirs)) / top


def _correlation(first: Floats, second: Floats) -> float:
    if min(np.ptp(first), np.ptp(second)) == 0:
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])

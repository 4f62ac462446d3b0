"""The terms and priors of the nowcast, with their reasons. The same ones serve all data.

Times are in days. Where the periods are weeks, each counts as `DAYS_IN_WEEKLY_STEP`.
"""

from dataclasses import dataclass
from typing import Literal

Over = Literal["all", "stratum", "neighbours", "area", "series"]


@dataclass(frozen=True)
class Factor:
    """A multiplier with a gamma prior about 1, learned from data that fade with their distance."""

    over: Over  # what shares one value
    weight: float  # of the prior, in cases: 1 / variance
    half_life: float
    delays: Literal["all", "broad", "band"] = "all"  # which delays share one value
    by_weekday: bool = False


DAYS_IN_WEEKLY_STEP = 3.5

HAZARD = {
    "delay": Factor("all", 0.1, 28, "band"),
    "weekday": Factor("all", 10, 42, "broad", by_weekday=True),
    "weekday by delay": Factor("all", 20, 42, "band", by_weekday=True),
    "drift": Factor("all", 100, 7, "broad"),
    "stratum": Factor("stratum", 10, 28, "broad"),
    "neighbours": Factor("neighbours", 20, 28),
    "area": Factor("area", 10, 28),
    "area by delay": Factor("area", 10, 28, "broad"),
    "area by weekday": Factor("area", 20, 56, "broad", by_weekday=True),
    "series": Factor("series", 50, 14, "band"),
}
LEVEL = {
    "stratum": Factor("stratum", 1, 14),
    "area": Factor("area", 2, 28),
    "series": Factor("series", 10, 28),
    "weekday": Factor("area", 50, 56, by_weekday=True),
    "neighbours": Factor("neighbours", 20, 5),
    "drift": Factor("area", 20, 4),
}
TUNE = {
    "step": 0.03,
    "slope": 0.007,
    "week": 0.3,
    "day": 0.04,
    "late": 0.02,
    "noise": 0.02,
    "lumps": 0.02,
    "own": 0.0,
    "origins": 56,
    "forget": 28.0,
    "tail": 14.0,
    "damp": 20.0,
}
TUNE.update(c0=0.1, a0=0.3, lim=4.0, pc=3.0, g0=0.15, pg=4.0, rho0=0.8, df=6.0)

"""A panel's reports as one series over time, whichever areas each period happens to have."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from groud.arrays import Floats, Ints
from groud.diagnostics.baseline import middle
from groud.errors import name_some
from groud.prepare.problem import Problem

_SWEEPS = 5


@dataclass(frozen=True)
class Series:
    """The rows with a count. `due` is what each would hold in an average period."""

    period: Ints
    low: Floats
    high: Floats
    due: Floats
    periods: int

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.period, values, self.periods).astype(float)


def series_of(problem: Problem, rows: Ints) -> Series:
    """Fits count = exposure × the series' level × the period's, by proportional fitting."""
    node, period = problem.series[rows], problem.period[rows]
    low, high = problem.low[rows], problem.high[rows]
    counts = middle(low, high)
    exposure = np.ones(len(rows)) if problem.exposure is None else problem.exposure[rows]
    of_area, of_period = np.bincount(node, counts)[node], np.bincount(period, counts)[period]
    level = np.ones(len(rows))
    for _ in range(_SWEEPS):
        # An area seen only in empty periods tells nothing of its size, and gets next to none.
        due = exposure * (of_area + 1e-6) / np.bincount(node, exposure * (level + 1e-3))[node]
        level = of_period / np.bincount(period, due)[period]
    return Series(period, low, high, due, len(problem.periods))


def name_periods(problem: Problem, periods: Iterable[int]) -> str:
    """Such as "year 2012, 2016 to 2019"; "" for none."""
    places = np.array(sorted(periods), dtype=int)
    if not len(places):
        return ""
    names = []
    for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
        labels = [problem.periods[at] for at in run]
        names += [f"{labels[0]} to {labels[-1]}"] if len(run) > 2 else labels
    return f"{problem.time_column} {name_some(names, 8)}"


def about_shortfall(problem: Problem) -> str:
    """What the fit makes of periods whose reports fall short."""
    if problem.settings.method == "paper":
        return "The paper method has no interval to show that doubt: leave those periods out."
    if problem.settings.real_steps:
        return "As you stated with --real-steps, the fall is taken as real."
    return (
        "Their estimates lean on the other periods, and their intervals reach down to a real "
        "fall. If you know that all reports are in, pass --real-steps."
    )

"""The reporting triangle: what had arrived by the as-of date, by the date of the event and delay.

Dates and delays count periods, which are days or weeks. The last date is the as-of date.
"""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints

WEEK = 7
_SETTLED_DAYS, _SETTLED_WEEKS = (
    84,
    26,
)  # complete dates to learn from; older ones add next to nothing


def history_wanted(max_delay: int, daily: bool) -> int:
    """How many dates the model can use, up to and with the as-of date. It makes do with fewer."""
    return max_delay + (_SETTLED_DAYS if daily else _SETTLED_WEEKS)


@dataclass(frozen=True)
class Triangle:
    """Areas are in the order of the graph's nodes, and strata in that of `stratum_of_row`."""

    increments: (
        Floats  # areas × strata × dates × delays from 0; removals are negative, the future 0
    )
    released: Bools  # by date: whether anything at all was published on it
    weekday: Ints | None  # by date, with Monday as 0; None where the periods are weeks
    estimated: int  # how many of the last dates the result covers

    @property
    def dates(self) -> int:
        return int(self.increments.shape[2])

    @property
    def max_delay(self) -> int:
        return int(self.increments.shape[3]) - 1

    @property
    def reported(self) -> Floats:
        """Areas × strata × dates: the counts as they stand."""
        return np.asarray(self.increments.sum(axis=3, dtype=float))


@dataclass(frozen=True)
class Delays:
    """What a nowcast learned besides the counts."""

    # Estimate, lower and upper × delays: the share of a date's final count that is known by then.
    # Removals can take it past 1.
    now: Floats
    earlier: Floats
    earlier_by: int  # periods before the as-of date
    window: int  # how many of the last dates the figures below are about
    completeness: Floats  # by area: the expected share that is reported by now
    rising: Floats  # by area: the probability of a higher final count than in the window before
    rising_overall: float
    weekday: Floats | None  # from Monday: what is published on it, against an average day

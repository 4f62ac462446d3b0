"""Dates far from all others in a log, which would add a run of periods with false zeros."""

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.errors import InputError, counted
from groud.io.table import Table
from groud.prepare.calendar import Span
from groud.prepare.periods import Periods

# A gap is a break if it is this many times the longest among the central incidents, within
# limits in days that allow for a slip of one year and for very rare events.
_TIMES_LONGEST, _LIMITS = 10, (300, 25 * 365)
# So is a run of this many empty periods, with this many incidents due and this share beyond it.
_EMPTY_PERIODS, _DUE, _FEW_BEYOND = 3, 20, 0.02
_ADVICE = "Mend any that is mistyped, or name the time that the log covers with --incident-range"


def far_from_the_rest(days: Floats, of_row: Ints, wide: Bools | bool = True) -> tuple[Bools, Bools]:
    """Which of the distinct `days` are strays, and which of the `wide` gaps between part them."""
    ordered = np.sort(of_row)
    middle, trim = (len(ordered) - 1) // 2, max(len(ordered) // 5, 1)
    central = ordered[min(trim, middle) : max(len(ordered) - trim, middle + 1)]
    longest = np.nanmax(np.diff(days[central]), initial=0)
    breaks = (np.diff(days) > np.clip(_TIMES_LONGEST * longest, *_LIMITS)) & wide
    stretch = np.cumsum([False, *breaks])
    return stretch != stretch[ordered[middle]], breaks


def refuse_strays(events: Table, column: str, dates: Periods, spans: list[Span]) -> None:
    """`spans` has the period around each of the distinct `dates`."""
    days = np.array([span.first.toordinal() if span.first else np.nan for span in dates.spans])
    skipped = np.diff([span.position for span in spans]) - 1
    stray, breaks = far_from_the_rest(days, dates.of_row[dates.of_row >= 0], skipped > 1)
    if stray.any():
        first, last = (dates.labels[at] for at in np.flatnonzero(~stray)[[0, -1]])
        raise InputError(
            f"Column {column!r} has dates far from the others, which run from {first} to {last}: "
            f"{events.quote(_rows(dates, stray), column)}. They would add "
            f"{counted(int(skipped[breaks].sum()), 'period')} with no incident. {_ADVICE}, as in "
            f"{first}:{last}."
        )


def refuse_near_strays(
    events: Table, column: str, dates: Periods, spans: list[Span], every: list[Span]
) -> None:
    place = np.searchsorted([span.position for span in every], [span.position for span in spans])
    periods = place[dates.of_row[dates.of_row >= 0]]
    used, counts = np.unique(periods, return_counts=True)
    if len(used) < 2:
        return
    at = int(np.diff(used).argmax())
    empty = int(used[at + 1] - used[at]) - 1
    before = place <= used[at]
    fewer = before if 2 * counts[: at + 1].sum() < len(periods) else ~before
    usual = place[~fewer]
    due = empty * np.isin(periods, usual).sum() / (np.ptp(usual) + 1)
    days = [span.first.toordinal() for span in every[used[at] + 1 : used[at + 1] + 1] if span.first]
    is_long = empty >= _EMPTY_PERIODS and np.ptp(days) >= 7  # and so no weekend
    if is_long and due >= _DUE and fewer[dates.of_row[dates.of_row >= 0]].mean() <= _FEW_BEYOND:
        raise InputError(
            f"{events.name} has no incident from {every[used[at] + 1].label} to "
            f"{every[used[at + 1] - 1].label}. Beyond those {empty:,} periods lie only "
            f"{events.quote(_rows(dates, fewer), column)}. {_ADVICE}."
        )


def _rows(dates: Periods, which: Bools) -> Ints:
    return np.flatnonzero(np.append(which, False)[dates.of_row])

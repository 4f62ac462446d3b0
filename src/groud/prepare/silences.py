"""Stretches in which a busy log has no incident: it was not kept then, so they are no zeros."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from groud.arrays import Bools, Floats
from groud.prepare.calendar import Span

# A period may lack this share of its time, as a month does a holiday.
_SLIGHT = 0.04
# With so many incidents due, none comes by chance in under 1% of logs, even of their estimate.
_DUE_AT_AN_END = 7
# Within a log there are many gaps to choose from, so the longest must have more on either side.
_DUE_WITHIN = 15
_WEEK, _YEAR = 7, 364  # days; a shift by either keeps the weekdays


@dataclass(frozen=True)
class Moments:
    """When the incidents happened, in order. Times are in days, as `date.toordinal` counts."""

    starts: Floats
    precision: float  # the length of the hour, the day or the month that dates each

    def between(self, start: Floats | float, end: Floats | float) -> Floats:
        ends = np.searchsorted(self.starts, np.array([start, end]) - self.precision / 2)
        return np.asarray(ends[1] - ends[0], dtype=float)


def extents(periods: tuple[Span, ...]) -> Floats:
    """The starts and the ends, stacked; NaN for periods outside the calendar."""
    days = [(span.first, span.last) for span in periods]
    return np.array(
        [(a.toordinal(), b.toordinal() + 1) if a and b else (np.nan, np.nan) for a, b in days]
    ).T


def cut_by(periods: Floats, start: float, end: float) -> Bools:
    """The periods that lose more than a slight part to this stretch."""
    lost = np.minimum(periods[1], end) - np.maximum(periods[0], start)
    return np.asarray(lost > _SLIGHT * (periods[1] - periods[0]))


def beyond_range(periods: Floats, first: date, last: date) -> Bools:
    before = cut_by(periods, -np.inf, first.toordinal())
    return before | cut_by(periods, last.toordinal() + 1, np.inf)


def beyond_log(periods: Floats, log: Moments) -> Bools:
    """The periods that start before the log does, or end after it."""
    backwards = Moments(-(log.starts + log.precision)[::-1], log.precision)
    return _before_log(periods, log) | _before_log(-periods[::-1, ::-1], backwards)[::-1]


def _before_log(periods: Floats, log: Moments) -> Bools:
    """A first incident can merely fall late, or after a weekend, or when its season opens."""
    start, first = periods[0, 0], log.starts[0]
    lead, length = first - start, periods[1, 0] - start
    if not (cut := cut_by(periods, start, first)).any():
        return cut
    step = _WEEK if length > 1 else 1
    shifts = [np.array([step * np.ceil(lead / step)])]
    if lead < length:
        shifts.append(periods[0, 1:] - start)
    shifts.append(np.array([_YEAR]))
    due = np.inf
    for nth, shift in enumerate(shifts):
        if len(shift := shift[first + shift <= log.starts[-1]] if nth else shift):
            due = min(due, float(np.median(log.between(start + shift, first + shift))))
    return cut & (due >= _DUE_AT_AN_END)


def outages(log: Moments) -> Floats:
    """The start and the end of each abrupt silence that the next or last year does not share."""
    times = np.unique(log.starts)
    start, end = times[:-1] + log.precision, times[1:]
    usual = np.median(np.diff(times)) if len(times) > 1 else 0
    long = end - start >= max(_WEEK, 1.5 * usual - log.precision)
    start, end = start[long], end[long]
    margin = np.maximum(np.maximum((end - start) / 3, _WEEK), usual)
    due = np.minimum(log.between(start - margin, start), log.between(end, end + margin))
    for shift in (-_YEAR, _YEAR):
        inside = (start + shift >= times[0]) & (end + shift <= times[-1])
        due = np.where(inside, np.minimum(due, log.between(start + shift, end + shift)), due)
    return np.column_stack([start, end])[due >= _DUE_WITHIN]

"""A time column as ordered periods, and finding a period by any of its spellings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from groud.arrays import Bools, Floats, Ints
from groud.errors import InputError
from groud.io.cells import as_text, matches
from groud.io.numbers import MISSING
from groud.io.table import Table
from groud.prepare.calendar import FIRST_WEEKDAY, MONDAY, SUNDAY, Span, span_around
from groud.prepare.period_words import unit_of_column
from groud.prepare.spellings import Reading, read_spans, year_and_part

_MOST_PERIODS = 100_000
_FEW_UNREAD = 0.1  # of the rows; more are a way of writing dates, not slips
_SERIAL_DATES = (30_000, 60_000)  # 1982 to 2064
NO_PERIOD = MISSING + "|unknown"


@dataclass(frozen=True)
class Periods:
    of_row: Ints  # -1 for a row without one
    spans: tuple[Span, ...]  # in order of time
    reading: Reading = field(default_factory=Reading)
    parts: tuple[str, ...] = ()  # the columns that were joined to make them

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(span.label for span in self.spans)

    @property
    def kind(self) -> str:
        return self.spans[0].kind if self.spans else ""

    @property
    def times(self) -> Floats:
        """Each period's distance from the first, in units of the typical step."""
        positions = np.array([span.position for span in _calendar_units(self.spans)], dtype=float)
        if self.kind.endswith("in a year"):  # whose length only the greatest number shows
            year, part = np.divmod(np.round(1000 * positions), 1000)
            positions = year if len(set(year)) == len(year) else year * (np.ptp(part) + 1) + part
        step = np.quantile(np.diff(positions), 0.5, method="lower") if len(positions) > 1 else 1
        return np.asarray((positions - positions[0]) / step)

    def take(self, rows: Ints | Bools) -> "Periods":
        """These rows, and only the periods that they have."""
        of_row = self.of_row[rows]
        used = np.unique(of_row[of_row >= 0])
        renumbered = np.where(of_row >= 0, np.searchsorted(used, of_row), -1)
        return replace(self, of_row=renumbered, spans=tuple(self.spans[at] for at in used))

    def find(self, values: Any, date_order: str | None = None) -> Ints:
        """The place of each value among these periods, or -1."""
        return find_periods(values, self.labels, date_order, self.reading)


def read_periods(
    table: Table,
    column: str,
    date_order: str | None,
    period_format: str | None = None,
    weeks: str | None = None,
    lenient: bool = False,
) -> Periods:
    """If `lenient`, a few cells that cannot be read count as blank, for the caller to name."""
    cells = table.text(column)
    codes, distinct = pd.factorize(cells.mask(matches(cells, NO_PERIOD)))
    if len(distinct) > _MOST_PERIODS:
        raise InputError(
            f"Column {column!r} has {len(distinct):,} different periods, past the limit of "
            f"{_MOST_PERIODS:,}. If each row is an incident, pass the file as --incidents."
        )
    texts = list(distinct)
    reading = _reading_of(texts, column, period_format, weeks)
    readings = _best_readings(texts, date_order, reading)
    spans = readings[0]
    if weeks is None and _fit_mmwr(spans):
        reading = replace(reading, weekday=SUNDAY)
        spans = read_spans(texts, reading)
    kind = table.frame[column].dtype
    if None in spans and isinstance(kind, pd.CategoricalDtype) and kind.ordered:
        order = list(as_text(kind.categories))
        spans = [Span("category", text, order.index(text)) for text in texts]

    if lenient and None in spans:
        unread = np.isin(codes, [at for at, span in enumerate(spans) if span is None])
        if unread.mean() <= _FEW_UNREAD:
            rest = table.with_column(column, cells.mask(unread, ""))
            return read_periods(rest, column, date_order, period_format, weeks)

    def quote(odd: Sequence[bool]) -> str:
        return table.quote(np.isin(codes, np.flatnonzero(odd)), column)

    if None in spans or _hides_years(texts, spans):
        odd = [span is None or None not in spans for span in spans]
        raise InputError(
            f"Column {column!r} has periods that cannot be put in order: {quote(odd)}. Write them "
            "like 2019, 2019-03, 2019-Q1, 2019-W09, 2019/20 or 2019-03-31, or number them; or say "
            "how they are written, as in --period-format week or --period-format %d%m%Y."
        )
    if len(readings) > 1:
        raise _day_or_month(quote([a != b for a, b in zip(*readings, strict=True)]))
    known = _one_kind([span for span in spans if span], period_format)
    kinds = Counter(span.kind for span in known)
    if len(kinds) > 1:
        usual = kinds.most_common(1)[0][0]
        raise InputError(
            f"Column {column!r} mixes kinds of period: most are of the kind {usual!r}, but not "
            f"{quote([span.kind != usual for span in known])}. Keep one kind."
        )
    _, first, place = np.unique([span.position for span in known], True, True)
    ordered = tuple(replace(known[at], label=known[at].label or texts[at]) for at in first)
    if "week" in kinds and (dated := [span.first for span in ordered if span.first]):
        reading = replace(reading, weekday=dated[0].weekday())
    return Periods(np.append(place, -1)[codes], ordered, reading)


def first_weekday(column: str, weeks: str | None) -> int:
    return FIRST_WEEKDAY[weeks or ("mmwr" if "mmwr" in column.casefold() else "iso")]


def find_period(value: Any, periods: Sequence[str]) -> int | None:
    """The place of `value` among the labels `periods`, however it is spelled."""
    place = int(find_periods([value], periods)[0])
    return None if place < 0 else place


def find_periods(
    values: Any,
    periods: Sequence[str],
    date_order: str | None = None,
    reading: Reading | None = None,
) -> Ints:
    """The place of each value among the labels `periods`, or -1."""
    codes, distinct = pd.factorize(as_text(values))
    texts, labels, reading = list(distinct), list(periods), reading or Reading()
    known = read_spans(labels, Reading(pairs=_kind_of_pairs(labels), weekday=reading.weekday))
    places: dict[object, int] = {label.casefold(): at for at, label in enumerate(periods)}
    for key, at in _keys(known).items():
        places.setdefault(key, at)

    def place(text: str, span: Span | None) -> int:
        names = [span.label.casefold(), (span.kind, span.position)] if span else []
        return next((places[name] for name in [text.casefold(), *names] if name in places), -1)

    kind = known[0].kind if known and known[0] else ""
    pairs = kind if kind in ("season", "week", "quarter", "half", "number") else "month"
    if kind != "number" and _kind_of_pairs(texts) == "serial":
        pairs = "serial"
    tries = [
        np.array(list(map(place, texts, read_spans(texts, own))), dtype=np.int64)
        for own in _orders(texts, date_order, replace(reading, pairs=pairs))
    ]
    most = max(int((found >= 0).sum()) for found in tries)
    best = [found for found in tries if (found >= 0).sum() == most]
    if (best[0] != best[-1]).any():
        raise _day_or_month(repr(distinct[np.argmax(best[0] != best[-1])]))
    return np.asarray(best[0][codes])


def years_spanned(periods: Sequence[str]) -> float | None:
    """From the first of these labels to the last; None unless they are of the calendar."""
    spans = read_spans(list(periods), Reading(pairs=_kind_of_pairs(list(periods))))
    days = [span.first for span in spans if span and span.first]
    return (days[-1] - days[0]).days / 365.25 if len(days) > 1 else None


def _keys(known: list[Span | None]) -> dict[object, int]:
    """Each period by its kind and position, and by those of its other names."""
    keys: dict[object, int] = {}
    for at, span in enumerate(known):
        if span is not None:
            keys[span.kind, span.position] = at
            keys.setdefault(("number", span.position), at)
            # A spreadsheet turns 2019-03 into the first of March.
            for day in (span.first, span.last):
                if day is not None and span.kind != "day":
                    keys["day", day.toordinal()] = at
    spans = [span for span in known if span]
    if len(spans) == len(known):
        for at, span in enumerate(_calendar_units(spans)):
            keys[span.kind, span.position] = at
    return keys


def _calendar_units(spans: Sequence[Span]) -> Sequence[Span]:
    """Dates that stand for years, quarters or months, as those, which are evenly spaced."""
    days = [span.first for span in spans if span.kind == "day" and span.first]
    if len(days) < max(2, len(spans)):
        return spans
    months = [span_around(day, "month") for day in days]
    at_end = all(day == month.last for day, month in zip(days, months, strict=True))
    if at_end or len({day.day for day in days}) == 1:
        for kind, length in [("year", 12), ("quarter", 3), ("month", 1)]:
            units = [span_around(day, kind) for day in days]
            if len({day.month % length for day in days}) == 1 and len(set(units)) == len(days):
                return units
    return spans


def _one_kind(spans: list[Span], period_format: str | None) -> list[Span]:
    """Plain numbers that happen to pass 1000 are not years."""
    if {span.kind for span in spans} == {"year", "number"}:
        years = [1900 <= span.position <= 2100 for span in spans]
        if 2 * sum(years) <= len(years) or period_format == "number":
            return [Span("number", span.label, span.position) for span in spans]
    return spans


def _hides_years(texts: list[str], spans: list[Span | None]) -> bool:
    """Labels such as P12/22 go by their first number, so their second must not say otherwise."""
    pairs = {
        (span.position, int(second[1]))
        for text, span in zip(texts, spans, strict=True)
        if span and span.kind.endswith(" number") and (second := re.search(r"\d\D+(\d+)$", text))
    }
    return any(a[0] == b[0] or a[1] > b[1] for a, b in pairwise(sorted(pairs)))


def _fit_mmwr(spans: list[Span | None]) -> bool:
    """Whether weeks that were read as ISO's have their week 53 where MMWR's have it."""
    weeks = {span.label: span for span in spans if span and span.kind == "week"}
    if any(span.first and span.first.weekday() != MONDAY for span in weeks.values()):
        return False

    def misfit(spans: Sequence[Span | None]) -> tuple[int, int]:
        """How many weeks the calendar lacks, and how many of its weeks 53 are skipped."""
        place = {span.label: span.position for span in spans if span}
        steps = [
            place.get(f"{int(label[:4]) + 1}-W01", 0) - place[label]
            for label in place
            if label.endswith("W52") and f"{label[:4]}-W53" not in place
        ]
        return sum(not (span and span.first) for span in spans), steps.count(2)

    return misfit(read_spans(list(weeks), Reading(weekday=SUNDAY))) < misfit([*weeks.values()])


def _reading_of(texts: list[str], column: str, told: str | None, weeks: str | None) -> Reading:
    weekday = first_weekday(column, weeks)
    if told and "%" not in told:
        return Reading(pairs=told, weekday=weekday)
    pairs, named = _kind_of_pairs(texts), unit_of_column(column)
    parts = [pair[1] for pair in map(year_and_part, texts) if pair]
    most = {"week": 53, "month": 12, "quarter": 4, "half": 2}.get(named or "", 0)
    if named and len(parts) == len(texts) and all(1 <= part <= most for part in parts):
        # As a number, 2024.10 has lost its last digit.
        pairs = pairs if any(re.fullmatch(r"\d{4}\.\d", t) and most > 9 for t in texts) else named
    return Reading(pairs=pairs, weekday=weekday, format=told)


def _best_readings(
    texts: list[str], date_order: str | None, reading: Reading
) -> list[list[Span | None]]:
    """The reading that understands most values; two if day and month could be swapped."""
    tries = [read_spans(texts, own) for own in _orders(texts, date_order, reading)]
    fewest = min(spans.count(None) for spans in tries)
    best = [spans for spans in tries if spans.count(None) == fewest]
    return best[:1] if best[0] == best[-1] else best


def _kind_of_pairs(texts: list[str]) -> str:
    """Whether values such as 2011-12 are seasons, months or weeks, judged by all of them."""
    numbers = [int(found[1]) for text in texts if (found := re.fullmatch(r"(\d+)([.,]\d+)?", text))]
    if numbers and _SERIAL_DATES[0] <= min(numbers) and max(numbers) <= _SERIAL_DATES[1]:
        return "serial"
    paired = {text: pair for text in texts if (pair := year_and_part(text))}
    parts = [part for _, part in paired.values()]
    if not paired:
        return "month"
    if len(numbers) >= len(paired):  # 201112, or 2011.12
        dotted = any("." in text for text in paired)
        # Without its zero, 20119 is a pair only beside the likes of 201110.
        padded = {bool(re.fullmatch(r"\d{4}\.?\d\d|\d\d?\.\d{4}", text)) for text in paired}
        whole = len(paired) == len(texts) and (all(padded) or (any(padded) and not dotted))
        if not whole or min(parts) < 1 or max(parts) > (12 if dotted else 53):
            return "number"
    elif len(reaches := {(part - year) % 100 for year, part in paired.values()}) == 1:
        reach = reaches.pop()
        alone_among_months = len(paired) == 1 < len(texts) and parts[0] <= 12
        year_first = all(text[:4].isdigit() for text in paired)
        if year_first and not alone_among_months and (reach == 1 or (reach < 10 and parts[1:])):
            return "season"
    # One 13 among months is a slip, not a sign of weeks.
    return "week" if len({part for part in parts if part > 12}) > 1 or 52 in parts else "month"


def _orders(texts: list[str], date_order: str | None, reading: Reading) -> list[Reading]:
    """The reading with the day first, with the month first, or with each in turn."""
    could_swap = date_order is None and any(re.search(r"\b\d\d?\W\d\d?\W\d", t) for t in texts)
    firsts = [True, False] if could_swap else [date_order != "mdy"]
    return [replace(reading, day_first=day_first) for day_first in firsts]


def _day_or_month(shown: str) -> InputError:
    return InputError(
        f"These dates could have the day or the month first: {shown}. "
        "Pass --date-order dmy or --date-order mdy."
    )

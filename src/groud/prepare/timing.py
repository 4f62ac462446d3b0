"""The periods of a table, from one column or several, and what to doubt about them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from groud.errors import InputError, name_some
from groud.io.cells import matches, substitute
from groud.io.table import Table
from groud.prepare.calendar import SUNDAY
from groud.prepare.log import Log
from groud.prepare.new_year import across_new_year
from groud.prepare.period_words import unit_of_column
from groud.prepare.periods import NO_PERIOD, Periods, read_periods
from groud.prepare.spellings import REMARK
from groud.settings import Settings
from groud.settings.option import names

_YEAR = r"([12]\d{3})(?:[.,]0+)?(?: *[(*].*)?"
_LABEL = r"|\d{4}(?:-\d\d(?:-\d\d)?|-[WQH]\d+)?"


def time_names(time: str | None) -> list[str]:
    """The names that `--time` may stand for: itself, or each of year,week."""
    return list(dict.fromkeys([time, *names(time)])) if time else []


def time_columns(table: Table, time: str | None) -> list[str]:
    """The columns of the table that hold the time; none unless it has them all."""
    if own := time and table.find(time):
        return [own]
    found = [table.find(name) for name in names(time or "")]
    return [name for name in found if name] if all(found) else []


def joined_name(time: str) -> str:
    """What the column is called that joins those of `--time year,week`."""
    return "_".join(names(time))


def has_time(table: Table, time: str) -> bool:
    return bool(time_columns(table, time) or table.find(joined_name(time)))


def with_time(table: Table, time: str, purpose: str = "for --time") -> tuple[Table, str]:
    """The table with one column for the time, and that column."""
    if table.find(time) or len(names(time)) < 2:
        return table, table.column(time, purpose)
    if not time_columns(table, time) and (own := table.find(joined_name(time))):
        return table, own  # as counting incidents has made it
    columns = [table.column(name, purpose) for name in names(time)]
    parts = [table.text(column) for column in columns]
    absent = np.any([matches(cells, NO_PERIOD) for cells in parts], axis=0)
    years = [at for at, cells in enumerate(parts) if 2 * matches(cells, _YEAR).sum() > len(cells)]
    if len(years) != 1 or len(parts) > 3:
        raise InputError(
            f"--time {time} must name a column of years such as 2024, and one of weeks, months or "
            f"quarters, or two of months and days. {table.name} has "
            f"{name_some(repr(cells[0]) for cells in parts)}."
        )
    joined = substitute(parts.pop(years[0]), f"^{_YEAR}$", r"\1")
    if len(parts) == 2 and unit_of_column([c for c in columns if c != columns[years[0]]][1]):
        parts.reverse()  # the month was named after the day
    for cells in parts:
        joined += "-" + substitute(cells, r"^(\d+)[.,]0+$", r"\1")
    name = joined_name(time)
    return table.with_column(name, joined.mask(absent, "")), name


def own_periods(table: Table, column: str, settings: Settings) -> Periods:
    """Those of the data. A layout that describes the incidents' dates is not that of their bins."""
    told = settings.period_format
    of_dates = settings.incidents is not None and told and (told == "serial" or "%" in told)
    if of_dates and matches(table.text(column), _LABEL).all():
        told = None
    return read_periods(table, column, settings.date_order, told, settings.weeks)


def table_periods(
    table: Table, column: str, ids: pd.Series, settings: Settings, log: Log
) -> Periods:
    periods = own_periods(table, column, settings)
    if settings.time and column == joined_name(settings.time) and len(names(settings.time)) > 1:
        periods = replace(periods, parts=names(settings.time))
    doubt_reading(periods, table, column, settings, log)
    if settings.period_format == "number" and settings.first_period is None:
        return periods
    return across_new_year(periods, table, column, ids, settings.first_period, log)


def doubt_reading(
    periods: Periods, table: Table, column: str, settings: Settings, log: Log
) -> None:
    """Say where another reading of the column was possible."""
    if not periods.spans:
        return
    cells = pd.Series(table.text(column)[periods.of_row >= 0].unique())
    example, label = cells[0], periods.labels[periods.of_row[periods.of_row >= 0][0]]
    guessed = settings.period_format is None
    if guessed and periods.reading.pairs == "serial":
        log.note(
            "period-assumed",
            f"Took the numbers in column {column!r} for a spreadsheet's dates, such as {example} "
            f"for {label}. If they are not, pass --period-format number.",
        )
    unnamed = guessed and periods.kind == "month" and unit_of_column(column) is None
    bare = matches(cells, r"\d{4}-\d\d?" if periods.parts else r"\d{5,6}").all()
    if unnamed and bare and not _passes_new_year(periods):
        log.note(
            "period-assumed",
            f"In column {column!r}, {example} may be a week or a month, and was taken for the "
            f"month {label}. Say which with --period-format week, month or quarter.",
        )
    if remarked := [cell for cell in cells if re.search(REMARK, cell)]:
        log.warn(
            "period-remark",
            f"Column {column!r} has a remark on {name_some(map(repr, remarked))}. Counts that are "
            "provisional or cover part of a period will look like a fall.",
        )
    if periods.kind == "week":
        _doubt_weeks(periods, column, settings.weeks, log)


def _passes_new_year(periods: Periods) -> bool:
    """Whether a December is followed by a January, as week 12 is not by week 1."""
    places = {span.position for span in periods.spans}
    return any(place % 12 == 11 and place + 1 in places for place in places)


def _doubt_weeks(periods: Periods, column: str, weeks: str | None, log: Log) -> None:
    is_mmwr = periods.reading.weekday == SUNDAY
    if weeks is None and is_mmwr:
        log.note(
            "period-assumed",
            f"Took the weeks in column {column!r} for MMWR weeks, which start on Sunday, by their "
            "names or by the years that have a week 53. --weeks overrides that.",
        )
    if lacking := [span.label for span in periods.spans if span.first is None]:
        log.warn(
            "no-such-week",
            f"Column {column!r} has {name_some(lacking)}, which {'MMWR' if is_mmwr else 'ISO'} "
            "weeks do not. It was put between week 52 and week 1. Check --weeks, and that the "
            "first days of January carry their week's year and not their own.",
        )

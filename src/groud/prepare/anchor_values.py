"""What each row of an anchors table claims."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.errors import InputError, name_some
from groud.io.table import Table
from groud.prepare.log import Log

_ENDS = ("lower", "upper", "shared_lower", "shared_upper")
VALUE_COLUMNS = ("true_count", "rate", *_ENDS, "sampled", "found")
TRUE_COUNT, RATE, SAMPLE = range(3)
# Reports seldom exceed the truth so many times over, even false alarms; these may be percentages.
_PERCENT_LIKE = {"under": 10, "both": 10, "over": 50}
# Nor do most exceed it by half, where cases are missed; those are likely multipliers.
_MULTIPLIER_LIKE = 1.5


@dataclass(frozen=True)
class Claims:
    kind: Ints  # -1 for a row that claims nothing
    value: Floats
    lower: Floats  # NaN without an interval
    upper: Floats
    sampled: Floats
    shared: Floats  # rows × 2: the ends that a study's error alone would give, or NaN


def read_claims(table: Table, direction: str, log: Log) -> Claims:
    columns = {name: table.find(name) for name in VALUE_COLUMNS}
    if not (columns["true_count"] or columns["rate"] or (columns["sampled"] and columns["found"])):
        raise InputError(
            f"{table.name} needs a column true_count or rate, or the two columns sampled and "
            f"found. It has: {name_some(table.frame.columns, 12)}."
        )

    def read(name: str) -> Floats:
        if (column := columns[name]) is None:
            return np.full(len(table), np.nan)
        is_count = name != "rate" and not (name in _ENDS and columns["rate"])
        if is_count and (percent := table.parse(column, whole=True).percent).any():
            raise InputError(
                f"{name} is a count, not a percentage: {table.quote(percent, column)}."
            )
        values = table.numbers(column, whole=is_count, fractions=True)
        _refuse(table, values < 0, f"{name} cannot be negative")
        return values

    count, rate, lower, upper, least, most, sampled, found = map(read, VALUE_COLUMNS)
    has_count, has_rate, has_sampled, has_found = ~np.isnan([count, rate, sampled, found])
    _refuse(table, has_sampled != has_found, "A sample needs both sampled and found")
    _refuse(table, rate == 0, "A rate must be above 0. If none was found, give sampled and found")
    _refuse(
        table,
        (direction == "under") & (found > sampled),
        "found cannot exceed sampled: of so many true incidents sampled, so many were found",
    )
    has_sample = sampled > 0
    _refuse(
        table,
        has_count.astype(int) + has_rate + has_sample > 1,
        "Give each row only one of true_count, rate, or sampled and found",
    )
    kind = np.select([has_count, has_rate, has_sample], [TRUE_COUNT, RATE, SAMPLE], -1)
    value = np.select([has_count, has_rate, has_sample], [count, rate, found], np.nan)
    bounded = ~np.isnan(lower) | ~np.isnan(upper)
    _refuse(
        table,
        bounded & ~has_count & ~has_rate,
        "lower and upper need a true_count or a rate beside them",
    )
    if column := columns["rate"]:
        _refuse_percentages(table, np.where(table.parse(column).percent, np.nan, rate), direction)
    lower, upper = _intervals(table, value, lower, upper, log)
    within = (lower <= least) & (least <= value) & (value <= most) & (most <= upper)
    _refuse(
        table,
        ~np.isnan([least, most]).all(axis=0) & ~within,
        "shared_lower and shared_upper go together, around the value and within lower and upper",
    )
    return Claims(kind, value, lower, upper, sampled, np.column_stack([least, most]))


def _refuse_percentages(table: Table, rate: Floats, direction: str) -> None:
    """`rate` is NaN unless it is written without a percent sign."""
    odd, large = rate >= _PERCENT_LIKE[direction], rate > _MULTIPLIER_LIKE
    if direction == "under" and 2 * large.sum() > np.count_nonzero(rate > 0):
        odd = large
    if odd.any():
        first = rate[odd][0]
        raise InputError(
            f"A rate is reported / true, such as 0.6, but {table.place(odd)} has {first:g}. Write "
            f"a percentage as {first:g}%, in lower and upper too, and a multiplier as its inverse. "
            f"If reports really are {first:g} times the truth, write {100 * first:g}%."
        )


def _intervals(
    table: Table, value: Floats, lower: Floats, upper: Floats, log: Log
) -> tuple[Floats, Floats]:
    if (reversed_ := lower > upper).any():
        lower, upper = np.where(reversed_, upper, lower), np.where(reversed_, lower, upper)
        log.warn(
            "anchor-interval-reversed",
            f"lower was above upper, so the two were swapped ({table.place(reversed_)}).",
        )
    _refuse(
        table,
        (lower > value) | (upper < value),
        "The value must lie between lower and upper, and be in the same units",
    )
    _refuse(table, np.isnan(lower) != np.isnan(upper), "Give both lower and upper, or neither")
    return lower, upper


def _refuse(table: Table, rows: Bools, rule: str) -> None:
    if rows.any():
        raise InputError(f"{rule} ({table.place(rows)}).")

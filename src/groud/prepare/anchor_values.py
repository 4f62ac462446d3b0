"""What each row of an anchors table claims."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.errors import InputError, counted, name_some
from groud.io.table import Table
from groud.prepare.log import Log

_ENDS = ("lower", "upper", "shared_lower", "shared_upper")
VALUE_COLUMNS = ("true_count", "rate", *_ENDS, "sampled", "found")
TRUE_COUNT, RATE, SAMPLE = range(3)
# No reports exceed the truth so many times over; such a rate is likely a percentage.
_PERCENT_LIKE = 10


@dataclass(frozen=True)
class Claims:
    kind: Ints  # -1 for a row that claims nothing
    value: Floats
    lower: Floats  # NaN without an interval
    upper: Floats
    sampled: Floats
    shared: Floats  # rows × 2: the ends that a study's error alone would give, or NaN


def read_claims(table: Table, under: bool, log: Log) -> Claims:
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
        under & (found > sampled),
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
    if (percent_like := rate >= _PERCENT_LIKE).any():
        log.warn(
            "anchor-rate-large",
            f"A rate is reported / true, such as 0.6 or 60%, but {table.place(percent_like)} has "
            f"{_PERCENT_LIKE} or more. If these are percentages, add the % sign.",
        )
    lower, upper = _intervals(table, value, lower, upper, log)
    within = (lower <= least) & (least <= value) & (value <= most) & (most <= upper)
    _refuse(
        table,
        ~np.isnan([least, most]).all(axis=0) & ~within,
        "shared_lower and shared_upper go together, around the value and within lower and upper",
    )
    return Claims(kind, value, lower, upper, sampled, np.column_stack([least, most]))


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
    if (one_sided := np.isnan(lower) != np.isnan(upper)).any():
        given = np.fmin(lower, upper)
        # The same ratio on both sides; a limit of zero has no ratio, so the same distance.
        other = np.divide(value**2, given, out=2 * value, where=given > 0)
        lower = np.where(one_sided & np.isnan(lower), other, lower)
        upper = np.where(one_sided & np.isnan(upper), other, upper)
        log.warn(
            "anchor-interval-one-sided",
            f"Only one of lower and upper is given for {counted(int(one_sided.sum()), 'anchor')} "
            f"({table.place(one_sided)}). The other was put at the same ratio to the value.",
        )
    return lower, upper


def _refuse(table: Table, rows: Bools, rule: str) -> None:
    if rows.any():
        raise InputError(f"{rule} ({table.place(rows)}).")

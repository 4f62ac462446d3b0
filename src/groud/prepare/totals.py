"""Checking a table's total rows against the rows that they should add up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from groud.arrays import Bools
from groud.errors import InputError, counted, name_some
from groud.io.cells import is_blank, matches
from groud.io.ids import match_ids
from groud.io.table import TOTAL, Table
from groud.prepare.counts import read_counts
from groud.prepare.log import Log
from groud.prepare.rows import refuse_many_unplaced
from groud.settings import Settings

TOTAL_TOLERANCE = 0.001  # published totals are often rounded
_ROUNDED_ROWS = 0.02  # what rounding every row, as for privacy, may add to their sum


def check_totals(
    table: Table,
    total: Bools,
    count: str,
    keys: list[str],
    areas: Sequence[str],
    settings: Settings,
    log: Log,
) -> None:
    """`keys` are the id and time columns, and `areas` the ids of the graph."""
    try:
        low, high = read_counts(table, count, settings.suppressed or {}, settings.flags, Log())
    except InputError:
        return  # which the check of the counts will report, if the cell is not a total's
    high = np.where(np.isnan(high), np.inf, high)
    codes = _key_codes(table, total, [c for c in table.frame.columns if c != count], keys)
    least, most = np.full((2, len(table)), np.nan)
    # Rows that give the same keys add up over the same others, so one grouping serves them all.
    for pattern in np.unique(codes[total] >= 0, axis=0):
        group = np.unique(codes[:, pattern], axis=0, return_inverse=True)[1].ravel()
        these = total & ((codes >= 0) == pattern).all(axis=1)
        for sums, values in [(least, np.nan_to_num(low)), (most, high)]:
            sums[these] = np.bincount(group, np.where(total, 0, values))[group[these]]
    slack = np.maximum(TOTAL_TOLERANCE * low, 0.5)
    excess = np.where(low - most > slack, low - most, 0)
    if excess.any():
        row = int(excess.argmax())
        place, ids = table.place(np.array([row])), table.text(keys[0])[~total].unique()
        absent = np.array(areas, dtype=object)[match_ids(areas, ids) < 0]
        cause = "The source may have hidden small counts, and then the estimates are too low."
        if len(absent):
            cause = (
                f"The graph has {counted(len(absent), 'area')} without a row: {name_some(absent)}. "
                "If the source hid their small counts, add rows for them, with a range such as 1-9."
            )
        elif settings.unmatched is None:
            fact = f"they are in the total on {place}, but in no row"
            log.attempt(refuse_many_unplaced, excess[row], low[row], fact)
        log.warn(
            "total-mismatch",
            f"The total on {place} says {low[row]:,.10g}, so {excess[row]:,.10g} cases "
            f"({excess[row] / low[row]:.0%}) are in no row, and in no estimate. {cause}",
            f"The total on {place} is more than the sum of its rows. {cause}",
        )
    elif total.sum() == 1 and (least - high > slack).any():
        place, cause = table.place(total), "Check that no row is a subtotal or comes twice."
        fact = (
            f"The total on {place} says {high[total][0]:,.10g}, but its rows add up to "
            f"{least[total][0]:,.10g}. {cause}"
        )
        if least[total][0] > (1 + _ROUNDED_ROWS) * high[total][0]:
            log.fail(f"{fact} If the rows are right, remove the total.")
        else:
            brief = f"The total on {place} is less than the sum of its rows. {cause}"
            log.warn("total-mismatch", fact, brief)


def _key_codes(table: Table, total: Bools, columns: list[str], keys: list[str]) -> np.ndarray:
    """A code for each row and key, or -1 where a total is over all values of that key."""
    found = [np.zeros(len(table), dtype=np.int64)]
    for column in columns:
        cells = table.text(column)
        given = ~is_blank(cells) & ~(total & matches(cells, TOTAL))
        named = cells[total & given]
        is_key = len(named) and (column in keys or not table.is_numeric(column))
        if is_key and named.isin(cells[~total]).all():
            found.append(np.where(given, pd.factorize(cells)[0], -1))
    return np.column_stack(found)

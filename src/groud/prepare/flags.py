"""Flags that say what a count means, in a column of their own or after the number."""

import math
import re

import numpy as np
import pandas as pd

from groud.arrays import Bools
from groud.errors import name_some
from groud.io.cells import is_blank, matches, substitute
from groud.io.numbers import MISSING
from groud.io.table import Table, fold
from groud.prepare.log import Log

ATTACHED = "attached"
FLAGGED = r"^(\d(?:[\d.,' ]*\d)?|:) *[(\[]?([\pL*†‡]{1,3}(?: \pL)*)[)\]]?$"
# The legend of the CDC's NNDSS tables, whose flag columns are named as in "Current week, flag".
_NNDSS = {"-": (0.0, 0.0), **dict.fromkeys(["u", "n", "nn", "np", "nc"], (0.0, math.inf))}
_FLAG = r"(?:flags?|status|symbols?)"


def without_attached_flags(table: Table, column: str, log: Log) -> Table:
    cells = table.text(column)
    flagged = matches(cells, FLAGGED)
    if flagged.any():
        flags = name_some(substitute(cells[flagged], FLAGGED, r"\2").unique(), 12)
        log.note("flags-read", f"Passed over the flags after counts in {column!r}: {flags}.")
    return table.with_column(column, substitute(cells, FLAGGED, r"\1"))


def flag_column(table: Table, count: str, given: str | None) -> str | None:
    """The column that the user names, or else the one whose name says that it flags the count."""
    if given is not None:
        return table.column(given, f"for --flags (or write --flags {ATTACHED})")
    own = re.escape(fold(count))
    for pattern in (rf"{own},? ?\(?{_FLAG}\)?|{_FLAG} {own}", r"(?:obs )?flags?|obs status"):
        found = [name for name in table.frame.columns if re.fullmatch(pattern, fold(name))]
        if found and found != [count] and not table.is_numeric(found[0]):
            return str(found[0])
    return None


def read_flags(
    table: Table,
    column: str,
    count: str,
    meanings: dict[str, tuple[float, float]],
    is_named: bool,
    log: Log,
) -> tuple[Bools, np.ndarray]:
    """The rows whose flag stands in for a blank or a zero, and the range that it gives each."""
    flags, cells = table.text(column), table.text(count)
    blank = matches(cells, MISSING)
    rows = np.flatnonzero(~is_blank(flags) & (blank | matches(cells, r"0(?:[.,]0*)?")))
    legend = _NNDSS if fold(column).endswith(", flag") else {}
    codes, words = pd.factorize(flags.iloc[rows])
    read = [(legend | meanings).get(" ".join(word.casefold().split())) for word in words]
    ranges = np.array([meaning or (0, math.inf) for meaning in read]).reshape(-1, 2)[codes]
    explained = np.array([meaning is not None for meaning in read], dtype=bool)[codes]
    if explained.any():
        told = (f"{w!r} as {_spelled(m)}" for w, m in zip(words, read, strict=True) if m)
        log.note("flags-read", f"Took the flags in column {column!r}: {name_some(told, 12)}.")
    # A flag that also stands beside other counts is a remark on the zero, not its cause.
    remarks = flags.drop(rows).unique()
    doubtful = rows[~explained & (blank[rows] | ~flags.iloc[rows].isin(remarks).to_numpy())]
    if len(doubtful):
        message = (
            f"Column {column!r} flags counts that are blank or zero: "
            f"{table.quote(doubtful, column)}. Say what each flag means, as in "
            f'--suppressed "{flags[doubtful[0]][:40]}=missing" (or =0, or =1:9).'
        )
        if is_named or "" in meanings or not blank[doubtful].all():
            log.fail(message)
        else:
            effect = "Meanwhile these counts are unknown, and estimated."
            brief = f"Column {column!r} has flags that --suppressed does not explain. {effect}"
            log.warn("flags-unexplained", f"{message} {effect}", brief)
    replaced = np.zeros(len(table), dtype=bool)
    replaced[rows[explained]] = True
    return replaced, ranges[explained]


def _spelled(meaning: tuple[float, float]) -> str:
    low, high = meaning
    if (low, high) == (0, math.inf):
        return "unknown"
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"

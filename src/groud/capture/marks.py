"""Which lists each row is on, and whether those lists can tell anything."""

from itertools import permutations

import numpy as np

from groud.arrays import Bools, Floats
from groud.errors import InputError, counted, name_some
from groud.io.cells import matches
from groud.io.numbers import MISSING
from groud.io.table import Table
from groud.prepare.log import Log

_ZEROS = r"(?:[.,]0+)?(?:e\+?0+)?"
_YES = rf"1{_ZEROS}|true|t|yes|y|[✓✔☑]\x{{fe0f}}?|s[ií]|sim|s|ja|j|oui|wahr|vrai|verdade[ri]+o"
_NO = rf"0{_ZEROS}|false|f|no|n|n[aã]o|nein|nee|non|falsch|faux|falso"
_CROSS, _DASH = r"[x×]", r"[-–—]"
_FEW_OVERLAPS = 10
_UNLIKELY = 1e-4  # that one list lies within another by chance


def read_marks(table: Table, column: str, log: Log) -> Bools:
    """A blank means no, and x means yes, only where nothing else in the column does."""
    cells = table.text(column)
    yes, no, cross, blank = (matches(cells, it) for it in (_YES, _NO, _CROSS, f"{MISSING}|{_DASH}"))
    if (odd := ~(yes | no | cross | blank)).any():
        raise InputError(
            f"The list {column!r} must say yes or no, but has {table.quote(odd, column)}. Write 1 "
            "and 0, TRUE and FALSE, yes and no, or x and a blank."
            f"{table.first_row_hint(np.flatnonzero(odd))}"
        )
    if cross.any() and yes.any():
        raise InputError(
            f"The list {column!r} has {table.quote(cross, column)} beside {cells[yes].iloc[0]!r}, "
            "so the cross could mean yes or no. Write all of its cells in one way."
        )
    if blank.any() and no.any():
        raise InputError(
            f"The list {column!r} writes no as {cells[no].iloc[0]!r}, but has "
            f"{table.quote(blank, column)} too, which could mean no or unknown. Fill them in."
        )
    if blank.any():
        log.note("list-blanks", f"A blank in {column!r} was read as not on that list.")
    return np.asarray(yes | cross)


def check_overlaps(names: tuple[str, ...], on: Floats, people: Floats, log: Log) -> None:
    """`on` is patterns × lists, and `people` the number with each pattern."""
    both = (on.T * people) @ on
    sizes, total = np.diag(both), people.sum()
    if not sizes.all():
        empty = name_some(repr(name) for name, size in zip(names, sizes, strict=True) if not size)
        raise InputError(f"Nobody is on {empty}. Leave that out of --lists.")
    repeats = people * (on.sum(axis=1) > 1)
    if not repeats.any():
        raise InputError(
            f"The lists {name_some(map(repr, names), 10)} do not overlap: nobody is on more than "
            "one, so they cannot tell how many were missed. Link the records first, so that a "
            "person has one row, with a mark for each of their lists."
        )
    for inner, outer in permutations(range(len(names)), 2):
        if both[inner, outer] < sizes[inner]:
            continue
        if sizes[outer] == sizes[inner] > 1:
            raise InputError(
                f"The lists {names[inner]!r} and {names[outer]!r} are identical, so the second "
                "adds nothing. Use one of them, with a list that was gathered apart from it."
            )
        if (sizes[outer] / total) ** sizes[inner] < _UNLIKELY or sizes[outer] == total:
            raise InputError(
                f"Everyone on {names[inner]!r} is also on {names[outer]!r}. Where one list is "
                "nested in another, as when it feeds it, their overlap says nothing of who was "
                f"missed. Leave {names[inner]!r} out, or mark on {names[outer]!r} only those whom "
                "it found by itself."
            )
    if lone := [repr(name) for name, met in zip(names, repeats @ on, strict=True) if not met]:
        log.warn(
            "list-without-overlap",
            f"Nobody on {name_some(lone)} is on any other list. If its records were not linked, or "
            "it covers other people, the estimate is too high.",
        )
    if repeats.sum() < _FEW_OVERLAPS:
        effect = (
            "on more than one list, so the estimate is rough, and one wrong link would move it."
        )
        few = counted(int(repeats.sum()), "person is", "people are")
        log.warn("few-overlaps", f"Only {few} {effect}", f"Few people are {effect}")

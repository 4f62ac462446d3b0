"""A worksheet as the grid that saving it as CSV would give."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from groud.errors import InputError, Notice, did_you_mean, name_some, note
from groud.io.cells import spell, trim
from groud.io.formatted import formatted_cells
from groud.io.grid import Grid, gather
from groud.io.limits import check_shape
from groud.io.table import Origin, fold

_SAMPLE_ROWS = 300


def read_sheet(file: Path, sheet: str | None, expect: Iterable[str]) -> Grid:
    """The sheet of that name or number, or else the first visible one with the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        # From an open file, the format is told by the content, which the ending often belies.
        with file.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            names = book.sheet_names
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if sheet:
                chosen = named_part(names, sheet, f"{file.name} has no sheet")
            else:
                chosen = _likely_sheet(book, shown or names, expect)
            page = book.get_sheet_by_name(chosen)
            check_shape(file.name, page.total_height + 1, page.total_width + 1)
            rows = page.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook: {error}. Save it again, with no password; "
            "or if it is text, give it the ending .csv."
        ) from None
    formatted = formatted_cells(file, chosen)
    for row, column, error_text in formatted or ():
        if row < len(rows) and column < len(rows[row]):
            value = rows[row][column]
            is_number = type(value) in (int, float)
            rows[row][column] = error_text or (_percent(value) if is_number else value)
    cells, widths = gather(([_text(cell) for cell in row] for row in rows), file.name)
    name = file.name if len(names) == 1 else f"{file.name} sheet {chosen!r}"
    notices = []
    if formatted is None:
        message = (
            f"The formats in {name} could not be read, so any error such as #REF! is taken for a "
            "blank, and 9% for 0.09. If it has such cells, save it again or as CSV."
        )
        notices.append(Notice("formats-unread", message))
    if len(names) > 1 and not sheet:
        others = (f"{n!r}{', hidden' * (n not in shown)}" for n in names if n != chosen)
        advice = f"To read another ({name_some(others)}), write {file.name}#SHEET."
        notices.append(note("format-assumed", f"Read {name}. {advice}"))
    origin = Origin(name, "row", np.arange(1, len(widths) + 1))
    return Grid(trim(cells), widths, origin, tuple(notices))


def named_part(names: list[str], wanted: str, lack: str) -> str:
    """The one of `names` with that name or number. `lack` starts the message if there is none."""
    for name in names:
        if fold(name) == fold(wanted):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"{lack} {wanted!r}.{did_you_mean(wanted, names)}")


def _text(cell: Any) -> str:
    text = spell(cell)
    # A fourth decimal keeps a typed 1.234 from being taken for grouped thousands.
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." else text


def _percent(share: Any) -> str:
    return _text(float(f"{100 * share:.15g}")) + "%"


def _likely_sheet(book: Any, names: list[str], expect: Iterable[str]) -> str:
    wanted = {fold(name) for name in expect}

    def promise(name: str) -> tuple[int, bool]:
        page = book.get_sheet_by_name(name)
        top = page.to_python(nrows=_SAMPLE_ROWS)
        found = max((len(wanted.intersection(map(fold, row))) for row in top), default=0)
        return found, page.width > 1 and page.height > 1

    return max(names, key=promise) if len(names) > 1 else names[0]

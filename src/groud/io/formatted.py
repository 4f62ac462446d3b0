"""What calamine does not tell of a worksheet: which cells are errors, and which percentages."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

# A row and a column, both from 0, and the error's text or "" for a percentage.
Cells = Iterator[tuple[int, int, str]]

_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def formatted_cells(file: Path, sheet: str) -> list[tuple[int, int, str]] | None:
    """None if the formats cannot be read, which leaves the values as good as they were."""
    read = _in_xls
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if "xl/workbook.bin" in archive.namelist():  # .xlsb
                return None
            read = _in_ods if "content.xml" in archive.namelist() else _in_xlsx
    try:
        with warnings.catch_warnings(action="ignore"):  # of features that are not cells
            return list(read(file, sheet))
    except Exception:  # these readers are stricter than calamine, and raise any kind
        return None


def _is_percentage(number_format: str) -> bool:
    """A quoted or escaped sign is only shown, and does not multiply by 100."""
    return "%" in re.sub(r'"[^"]*"|[\\_].', "", number_format)


def _in_xlsx(file: Path, sheet: str) -> Cells:
    # openpyxl is ten times slower than calamine, so it runs only where it may find something.
    signs = {"xl/styles": rb'numFmtId="(?:9|10)"|%', "xl/worksheets/": rb't="e"'}
    with zipfile.ZipFile(file) as archive:
        parts = [name for name in archive.namelist() if name.endswith(".xml")]
        if not any(
            name.startswith(start) and re.search(sign, archive.read(name))
            for name, (start, sign) in product(parts, signs.items())
        ):
            return
    import openpyxl

    with file.open("rb") as content:
        page = openpyxl.load_workbook(content, read_only=True, data_only=True)[sheet]
        page.reset_dimensions()  # some programs write false ones
        for cell in (cell for row in page.iter_rows() for cell in row if cell.value is not None):
            if cell.data_type == "e":
                yield cell.row - 1, cell.column - 1, cell.value
            elif _is_percentage(cell.number_format):
                yield cell.row - 1, cell.column - 1, ""


def _in_xls(file: Path, sheet: str) -> Cells:
    import xlrd

    with xlrd.open_workbook(
        file, io.StringIO(), formatting_info=True, ignore_workbook_corruption=True
    ) as book:
        page = book.sheet_by_name(sheet)
        formats = {key: _is_percentage(f.format_str or "") for key, f in book.format_map.items()}
        for row, column in product(range(page.nrows), range(page.ncols)):
            cell = page.cell(row, column)
            if cell.ctype == xlrd.XL_CELL_ERROR:
                yield row, column, xlrd.error_text_from_code[cell.value]
            elif cell.value != "" and formats.get(book.xf_list[cell.xf_index].format_key):
                yield row, column, ""


def _in_ods(file: Path, sheet: str) -> Cells:
    with zipfile.ZipFile(file) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS_TABLE}table")
    page = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == sheet)
    for rows, row in _repeats(page.iter(f"{_ODS_TABLE}table-row"), "rows"):
        for columns, cell in _repeats(iter(row), "columns"):
            kinds = {value for key, value in cell.items() if key.endswith("}value-type")}
            if kinds & {"error", "percentage"}:
                text = "".join(cell.itertext()).strip() if "error" in kinds else ""
                yield from product(rows, columns, [text])


def _repeats(
    elements: Iterator[ElementTree.Element], of: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    end = 0
    for element in elements:
        start, end = end, end + int(element.get(f"{_ODS_TABLE}number-{of}-repeated", 1))
        yield range(start, end), element

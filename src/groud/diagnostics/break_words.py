"""The sentence that names breaks, from their table, which withholding may have shortened."""

import csv
import io
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from groud.diagnostics.check import break_fields
from groud.errors import counted, name_some
from groud.io.cells import as_text
from groud.prepare.problem import Problem

_NAMED = 5


def describe_breaks(problem: Problem, table: pd.DataFrame) -> str:
    """`table` is that of `breaks.csv`. A break without a factor is named without its size."""
    fields, phrases = break_fields(table), []
    ids, numbers = fields["id"], fields["number"]
    for number in numbers.unique()[:_NAMED]:
        lines = (numbers == number).to_numpy()
        period, label, factor = fields[lines].iloc[0][["period", "label", "factor"]]
        where = name_some(problem.area_names(problem.first_rows(ids[lines])), 3)
        phrase = f"{f'{label} [{where}]' if label else where} from {period}"
        if not math.isnan(factor):
            size = np.format_float_positional(factor, 2, fractional=False, trim="-")
            change = "rise" if factor > 1 else "fall"
            phrase += f", where reports {change} to {size} times the level before"
        phrases.append(phrase)
    if numbers.nunique() > _NAMED:
        phrases.append(f"and {counted(numbers.nunique() - _NAMED, 'smaller break')}")
    header, *first = map(_quoted, _declaration(problem, table[numbers == numbers.iloc[0]]))
    return (
        f"Against the common trend, reporting appears to break in {'; '.join(phrases)}. In a file "
        f"for --breaks headed {header}, {'the first' if len(phrases) > 1 else 'it'} would be the "
        f"line{'s' * (len(first) > 1)} {name_some(first)}."
    )


def _declaration(problem: Problem, lines: pd.DataFrame) -> list[tuple[object, ...]]:
    """The header and the lines that declare one break: by its group if a column has that."""
    fields = break_fields(lines)
    period, number, label = fields.iloc[0][["period", "number", "label"]]
    for column in problem.table:
        value = label.removeprefix(f"{column} ")
        if value != label and (as_text(problem.table[column]) == value).any():
            return [(column, problem.time_column), (value, period)]
    width = 3 if len(lines) > 1 else 2
    return [
        tuple(lines.columns[:width]),
        *((id, period, number)[:width] for id in fields["id"]),
    ]


def _quoted(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return f"[{line.getvalue()}]"

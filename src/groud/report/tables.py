"""The report's fixed tables, as text ready for a template."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from groud.publication import Publication
from groud.report.numbers import ABSENT, STYLES, interval_name, plain, span
from groud.report.prose import period_names

MOST_ROWS = 2_000
LONG = 25  # rows on show at once, past which a table scrolls


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    omitted: int = 0
    periods: list[int] | None = None  # each row's period, where the time control filters rows

    @property
    def is_long(self) -> bool:
        return len(self.columns[0].cells) > LONG * len(set(self.periods or [0]))

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def totals_table(publication: Publication, by: str) -> Table:
    whole, time = publication.totals[by], publication.time_column
    frame = whole.head(MOST_ROWS)
    if by == time and publication.about_latest:
        frame = whole[::-1].head(MOST_ROWS)
    columns = [_text(frame, by), _numbers(frame, "Reported", "reported", "count")]
    if publication.has_level:
        columns += [
            _numbers(frame, "Corrected", "estimate", "count"),
            *_interval(publication, frame, "lower", "upper", "count"),
            *_per_head(publication, frame),
            _numbers(frame, "Share reported", "rate", "percent"),
            *_interval(publication, frame, "rate_lower", "rate_upper", "percent"),
        ]
    else:
        columns.append(_numbers(frame, "Relative share", "relative_rate", "times"))
    if publication.left_out:
        columns.append(_numbers(frame, "Withheld and left out", "left_out", "count"))
        for row in np.flatnonzero(frame["relative_rate"].isna()):
            columns[1].cells[row] = "withheld"
    periods = None
    if time is not None and by != time:
        columns.insert(1, _text(frame, time))
        periods = publication.lines[by].period[:MOST_ROWS].tolist()
    return Table(f"Totals by {by}", columns, len(whole) - len(frame), periods)


def _rates(publication: Publication) -> dict[str, str]:
    """The rates per head that the tables have, with their headings."""
    if publication.per is None:
        return {}
    unit = f"per {publication.per:,.12g}"
    standardised = {"standardised": f"Standardised {unit}"} if publication.standard else {}
    return {"incidence": f"Corrected {unit}", **standardised}


def _per_head(publication: Publication, frame: pd.DataFrame) -> list[Column]:
    """There is room for one interval: that of the last rate."""
    rates = _rates(publication)
    if publication.standard and np.allclose(
        frame["incidence"], frame["standardised"], equal_nan=True
    ):
        del rates["standardised"]  # as within one age
    columns = [_numbers(frame, heading, name, "plain") for name, heading in rates.items()]
    for name in list(rates)[-1:]:
        columns += _interval(publication, frame, f"{name}_lower", f"{name}_upper", "plain")
    return columns


def change_table(publication: Publication, by: str) -> Table:
    whole = publication.changes[by]
    frame = whole.head(MOST_ROWS)
    first, *_, last = period_names(publication)
    columns = [
        _text(frame, by),
        _numbers(frame, f"Corrected, {first}", "start", "count"),
        _numbers(frame, f"Corrected, {last}", "end", "count"),
        _numbers(frame, "Change", "change", "count"),
        *_interval(publication, frame, "lower", "upper", "count"),
        _numbers(frame, "Reported change", "reported_change", "count"),
    ]
    for name, heading in list(_rates(publication).items())[-1:]:
        ends = (f"{name}_change_lower", f"{name}_change_upper")
        columns.append(_numbers(frame, f"{heading}, change", f"{name}_change", "plain"))
        columns += _interval(publication, frame, *ends, "plain")
    if "left_out" in frame:
        columns.append(_numbers(frame, "Withheld and left out", "left_out", "count"))
        for row in np.flatnonzero(frame["change"].isna()):
            columns[3].cells[row] = "withheld"
    return Table(f"Change from {first} to {last}, by {by}", columns, len(whole) - len(frame))


def coefficients_table(publication: Publication) -> Table:
    frame = publication.coefficients.head(MOST_ROWS)
    parts = {"count": "True count", "reporting": "Share reported"}
    columns = [
        Column("Term", [str(term) for term in frame["term"]], numeric=False),
        Column("Acts on", [parts.get(part, part) for part in frame["part"]], numeric=False),
        _numbers(frame, "Estimate", "estimate", "plain"),
        *_interval(publication, frame, "lower", "upper", "plain"),
    ]
    return Table("", columns, len(publication.coefficients) - len(frame))


def frame_table(caption: str, whole: pd.DataFrame, most: int = MOST_ROWS) -> Table:
    """Any frame, under its own column names."""
    frame = whole.head(most)
    columns = [
        Column(
            str(name).replace("_", " "),
            _cells(frame[name]),
            numeric=frame[name].dtype.kind in "iuf",
        )
        for name in frame.columns
    ]
    return Table(caption, columns, len(whole) - len(frame))


def _cells(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        return [plain(value) for value in column.astype(float)]
    return [_cell(value) for value in column.tolist()]


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ABSENT
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return plain(value) if abs(value) >= 100 else f"{value:z.3f}".replace("-", "−")
    return f"{value:,}" if isinstance(value, int) else str(value)


def group_names(frame: pd.DataFrame, by: str) -> list[str]:
    return list(frame[by].astype("string").fillna("").replace("", "(blank)").tolist())


def _text(frame: pd.DataFrame, name: str) -> Column:
    return Column(name, group_names(frame, name), numeric=False)


def _numbers(frame: pd.DataFrame, heading: str, name: str, style: str) -> Column:
    return Column(heading, [STYLES[style](value) for value in frame[name]])


def _interval(
    publication: Publication, frame: pd.DataFrame, lower: str, upper: str, style: str
) -> list[Column]:
    if frame[lower].isna().all():
        return []
    cells = [span(low, high, style) for low, high in zip(frame[lower], frame[upper], strict=True)]
    return [Column(interval_name(publication.confidence), cells)]

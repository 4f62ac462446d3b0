"""Figures for a paper: `result.plot`, and the files of `--figures`."""

from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from groud.arrays import Ints
from groud.errors import InputError, did_you_mean
from groud.io.ids import match_ids
from groud.prepare.periods import find_period
from groud.prepare.roster import titled
from groud.publication import Publication
from groud.report.layers import build_layers
from groud.report.layers import per_head as per_head_of
from groud.report.plots import draw_intervals, draw_map, draw_scatter, draw_time
from groud.report.prose import period_names
from groud.report.views import view_of, whole_areas

KINDS = ("map", "intervals", "scatter", "time")
DPI = 300
# Without dates, the same result gives the same bytes.
UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class NotebookFigure(Figure):
    """Shows itself in Jupyter even where pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        return _to_bytes(self, "png", dpi=110)


def plot(publication: Publication, kind: str, **options: Any) -> Figure:
    """`draw`, for options as a user typed them."""
    known = (
        "layer",
        "period",
        "stratum",
        "per_head",
        "marks",
        "shared_scale",
        "title",
        "ax",
        "area",
    )
    for name in options:
        if name not in known:
            raise InputError(f"plot has no option {name!r}.{did_you_mean(name, known)}")
    return draw(publication, kind, **options)


def draw(
    publication: Publication,
    kind: str,
    *,
    layer: str | None = None,
    period: Any = None,
    stratum: Any = None,
    area: Any = None,
    per_head: bool = True,
    marks: bool = True,
    shared_scale: bool = False,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one period, by default the last, and one stratum or their sum, on `ax` or afresh."""
    if kind not in KINDS:
        raise InputError(f"There is no plot {kind!r}.{did_you_mean(str(kind), KINDS)}")
    if kind == "scatter" and not publication.has_level:
        raise InputError("Corrected counts need a level. Fit again with `rate` or `anchors`.")
    if area is not None and kind != "time":
        raise InputError('Only plot("time") shows one area. Leave `area` out.')
    publication, part = view_of(publication, stratum)
    layers = build_layers(publication, per_head_of(publication, per_head and kind != "scatter"))
    layer = layer or ("corrected" if kind == "map" and publication.has_level else "rate")
    if layer not in layers:
        raise InputError(f"This fit has no layer {layer!r}.{did_you_mean(layer, layers)}")
    at = _period(publication, period)
    rows = np.flatnonzero(publication.rows.period == at)
    axes = ax or NotebookFigure(layout="compressed").add_subplot()
    if kind == "map":
        shown = layers[layer]
        if shared_scale and shown.shared:
            shown = replace(shown, scale=shown.shared)
        size, heading = draw_map(axes, publication, shown, rows, marks), shown.title
    elif kind == "intervals":
        size, heading = draw_intervals(axes, publication, layers[layer], rows), layers[layer].name
    elif kind == "time":
        heading, counts, periods = _series(publication, area, part)
        size = draw_time(axes, publication, counts, periods)
    else:
        size, heading = draw_scatter(axes, layers, rows), "Reported against corrected"
    heading += f", {part}" if part else ""
    if publication.periods and kind != "time":
        heading += f", {period_names(publication)[at]}"
    axes.set_title(heading if title is None else title, loc="left", size=10, parse_math=False)
    figure = axes.figure.figure
    if ax is None:
        figure.set_size_inches(size)
    return figure


def figure_files(publication: Publication, formats: Iterable[str]) -> dict[str, bytes]:
    """Every figure that the fit can give, by file name."""
    formats = list(formats)
    if not formats:
        return {}
    publication = whole_areas(publication)
    wanted: dict[str, tuple[str, str | None]] = {"intervals": ("intervals", None)}
    if publication.about_latest:
        wanted["time"] = ("time", None)
    elif publication.has_level:
        wanted["scatter"] = ("scatter", None)
    if publication.places.polygons is not None or publication.places.points is not None:
        layers = build_layers(publication, per_head_of(publication))
        wanted |= {f"map-{layer}": ("map", layer) for layer in layers}
    files: dict[str, bytes] = {}
    for name, (kind, layer) in wanted.items():
        figure = draw(publication, kind, layer=layer)
        files |= {f"{name}.{format}": _to_bytes(figure, format, DPI) for format in formats}
    return files


def _series(publication: Publication, area: Any, stratum: str) -> tuple[str, pd.DataFrame, Ints]:
    """The heading, the counts and their periods: of one area, or of all."""
    time, places = publication.time_column, publication.places
    if time is None or len(publication.periods) < 2:
        raise InputError('plot("time") needs several periods. Fit with `time`.')
    if area is None and stratum:
        raise InputError("A stratum is drawn over time for one area. Give its id as `area`.")
    if area is None:
        heading = "All areas" + ", without some withheld counts" * bool(publication.left_out)
        return heading, publication.totals[time], publication.lines[time].period
    if (place := int(match_ids([area], places.ids)[0])) < 0:
        raise InputError(f"There is no area {area!r}.{did_you_mean(str(area), places.ids)}")
    rows, name = publication.rows.place == place, places.names[place] if places.names else ""
    return titled(name, places.ids[place]), publication.areas[rows], publication.rows.period[rows]


def _period(publication: Publication, period: Any) -> int:
    if period is None:
        return max(len(publication.periods) - 1, 0)
    if not publication.periods:
        raise InputError("This fit has no periods. Leave `period` out, or fit with `time`.")
    found = find_period(period, publication.periods)
    if found is None:
        hint = did_you_mean(str(period), publication.periods)
        raise InputError(f"The data have no period {period!r}.{hint}")
    return found


def _to_bytes(figure: Figure, format: str, dpi: int) -> bytes:
    buffer = BytesIO()
    # Journals refuse Type 3 fonts, and a fixed salt keeps the ids in an SVG the same.
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "groud"}):
        figure.savefig(buffer, format=format, dpi=dpi, metadata=UNDATED.get(format))
    return buffer.getvalue()

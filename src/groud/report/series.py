"""What the view over time draws: the whole and each group by period, and the breaks."""

from typing import Any

import numpy as np
import pandas as pd

from groud.arrays import Ints
from groud.diagnostics.check import break_fields
from groud.publication import Publication
from groud.report.numbers import listed
from groud.report.tables import group_names

MOST_POINTS = 50_000  # of each grouping; later groups are left to the CSV file
MOST_BREAKS = 2_000


def place_groups(publication: Publication, by: str) -> tuple[list[str], Ints]:
    """A column's groups, and each area's: that of its latest row on show, or -1."""
    group_of_line, names = pd.factorize(np.array(group_names(publication.totals[by], by)))
    lines, rows = publication.lines[by].of_row, publication.rows
    order = np.flatnonzero(lines >= 0)
    order = order[np.argsort(-rows.period[order], kind="stable")]
    places, latest = np.unique(rows.place[order], return_index=True)
    group = np.full(len(publication.places.ids), -1)
    group[places] = group_of_line[lines[order[latest]]]
    if by in publication.strata_columns:  # every area has all of these
        group[:] = -1
    return names.tolist(), group


def list_breaks(publication: Publication) -> list[tuple[int, Ints]]:
    """The first period of each break, and its areas."""
    table = publication.findings.get("breaks")
    if table is None or table.empty:
        return []
    fields = break_fields(table)
    places = pd.Index(publication.places.ids).get_indexer(fields["id"])
    periods = pd.Index(publication.periods).get_indexer(fields["period"])
    lines = list(fields.groupby("number", sort=False).indices.values())
    return [(int(periods[these[0]]), places[these]) for these in lines[:MOST_BREAKS]]


def build_series(publication: Publication) -> list[dict[str, Any]]:
    """The whole first. `breaks` counts, for each period, the areas whose break starts there."""
    time, count = publication.time_column, len(publication.periods)
    if time is None or count < 2:
        return []
    broken = np.zeros((len(publication.places.ids), count), dtype=bool)
    for period, places in list_breaks(publication):
        broken[places, period] = True
    series = []
    for by, totals in publication.totals.items():
        if by != time and by not in publication.groupings:
            continue
        names = ["All areas"]
        group: Ints = np.zeros(len(broken), dtype=np.int64)
        line_group = np.zeros(len(totals), dtype=np.int64)
        if by != time:
            names, group = place_groups(publication, by)
            line_group = pd.Index(names).get_indexer(group_names(totals, by))
            names = [f"{by} {name}" for name in names]
        cell = line_group, publication.lines[by].period
        sizes = publication.lines[by].size
        values = {name: totals[name] for name in ("reported", "estimate", "lower", "upper")}
        values["areas"] = sizes - totals.get("left_out", 0)  # with strata, rows
        grids = {name: np.full((len(names), count), np.nan) for name in values}
        for name, grid in grids.items():
            grid[cell] = values[name]
        size = pd.Series(sizes).groupby(line_group).max()
        series += [
            {name: listed(grid[at], "count") for name, grid in grids.items()}
            | {"name": name, "size": int(size[at]), "breaks": broken[group == at].sum(0).tolist()}
            for at, name in enumerate(names[: max(MOST_POINTS // count, 1)])
        ]
    return series

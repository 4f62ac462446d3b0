"""Graphs from the columns of a table: coordinates, or features to compare."""

import numpy as np
import pandas as pd

from groud.arrays import Floats, Ints
from groud.errors import InputError, Notice, counted, name_some, note
from groud.graph.coordinates import by_column_names, in_space, settle_crs
from groud.graph.links import undirected
from groud.graph.nearest import nearest_links
from groud.graph.network import Network
from groud.graph.similarity import Feature, similarity
from groud.io.cells import is_blank
from groud.io.table import Table
from groud.settings.graphs import GraphOptions

DEFAULT_NEIGHBOURS = 6


def coordinates_of(
    table: Table, id_column: str, options: GraphOptions
) -> tuple[list[str], Floats, str | None, list[Notice]]:
    """The areas in order of id, their points (NaN where unknown) and the points' system."""
    table, area, ids = _areas(table, id_column)
    columns = [table.column(name, "for --points") for name in options.points or ()]
    values = pd.DataFrame(np.column_stack([table.numbers(column) for column in columns]))
    points, crs = by_column_names(values.groupby(area).mean().to_numpy(), columns, options.crs)
    origin = f"The pair of columns {' and '.join(columns)} in {table.name}"
    crs, notices = settle_crs(points, crs, origin)
    return ids, points, crs, notices


def nearest_graph(
    ids: list[str], points: Floats, crs: str | None, neighbours: int | None, origin: str
) -> Network:
    known = np.asarray(np.isfinite(points).all(axis=1))
    if not known.any():
        raise InputError(f"No area in {origin} has both coordinates.")
    # In order of id, so that the order of the rows cannot break ties.
    rows = np.asarray(pd.array(ids, dtype="string[pyarrow]").argsort())
    rows = rows[known[rows]]
    source, target, _ = nearest_links(in_space(points[rows], crs), neighbours or DEFAULT_NEIGHBOURS)
    notices = []
    if not known.all():
        message = (
            f"No coordinates, and so no neighbours, for {counted((~known).sum(), 'area')} in "
            f"{origin}: {name_some(np.array(ids, dtype=object)[~known])}."
        )
        notices.append(Notice("areas-as-islands", message, without_counts=message))
    adjacency = undirected(len(ids), rows[source], rows[target])
    return Network(tuple(ids), adjacency, origin, tuple(notices), points=points, crs=crs)


def points_graph(table: Table, id_column: str, options: GraphOptions) -> Network:
    ids, points, crs, notices = coordinates_of(table, id_column, options)
    origin = f"the coordinates in {table.name}"
    return nearest_graph(ids, points, crs, options.neighbours, origin).with_notices(notices)


def features_graph(table: Table, id_column: str, options: GraphOptions) -> Network:
    """In a long table, an area has its mean amount and its most frequent category."""
    table, area, ids = _areas(table, id_column)
    coded = {table.column(name, "for --categorical") for name in options.categorical}
    features, notices, constant = {}, [], []
    for name, weight in (options.features or {}).items():
        column = table.column(name, "for --features")
        categorical = column in coded or not table.is_numeric(column)
        if categorical:
            values = _categories(table.text(column), area, len(ids))
        else:
            values = pd.Series(table.numbers(column)).groupby(area).mean().to_numpy()
        if np.isnan(values).all():
            raise InputError(f"Column {column!r} of {table.name} is empty. Leave it out.")
        if np.nanmin(values) == np.nanmax(values):
            constant.append(column)
        if weight:
            features[column] = Feature(values, weight, categorical)
    if constant:
        message = f"These features are the same in every area: {name_some(constant)}."
        notices.append(note("input-unused", message))
    gaps = np.isnan([feature.values for feature in features.values()])
    if gaps.any():
        message = (
            f"There are gaps in {name_some(np.array(list(features))[gaps.any(axis=1)])} for "
            f"{counted(gaps.any(axis=0).sum(), 'area')} "
            f"({name_some(np.array(ids, dtype=object)[gaps.any(axis=0)])}). Each pair of areas "
            "was compared on the features that both have."
        )
        notices.append(Notice("feature-gaps", message))
    adjacency = similarity(
        list(features.values()),
        gaussian=options.similarity == "gaussian",
        bandwidth=options.bandwidth,
        neighbours=options.neighbours,
    )
    return Network(tuple(ids), adjacency, f"the features in {table.name}", tuple(notices))


def _areas(table: Table, id_column: str) -> tuple[Table, Ints, list[str]]:
    """The rows that have an id, each one's place among the sorted ids, and those ids."""
    table = table.take(~is_blank(table.text(id_column)))
    if not len(table):
        raise InputError(f"{table.name} has no row with an id in column {id_column!r}.")
    area, ids = pd.factorize(table.text(id_column), sort=True)
    return table, area, ids.tolist()


def _categories(cells: pd.Series, area: Ints, size: int) -> Floats:
    given = ~is_blank(cells)
    codes = pd.factorize(cells[given], sort=True)[0]
    levels = codes.max(initial=0) + 1
    pairs, times = np.unique(area[given] * levels + codes, return_counts=True)
    owner, code = np.divmod(pairs[np.argsort(-times, kind="stable")], levels)
    owner, first = np.unique(owner, return_index=True)
    values = np.full(size, np.nan)
    values[owner] = code[first]
    return values

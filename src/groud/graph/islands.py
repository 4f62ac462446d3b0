"""Areas without a neighbour: link them to the nearest, or say that they are there."""

from dataclasses import replace
from typing import Any

import numpy as np

from groud.arrays import Floats
from groud.errors import InputError, Notice, counted, name_some, note
from groud.graph.links import undirected
from groud.graph.nearest import nearest_other
from groud.graph.network import Network


def link_to_nearest(graph: Network, points: Floats, polygons: Any, crs: str | None) -> Network:
    """`points` and `polygons` follow `graph.ids`. A new link has the median weight."""
    ids = np.array(graph.ids, dtype=object)
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    placed = placed[np.argsort(ids[placed])]  # so that the order of the rows cannot break ties
    alone = np.flatnonzero(graph.degrees[placed] == 0)
    if len(placed) < 2:
        raise InputError(
            "--islands nearest needs to know where the areas are. Give --map, or --points with "
            "two coordinate columns."
        )
    if not len(alone):
        return graph
    shapes = None if polygons is None else polygons[placed]
    source, target = placed[alone], placed[nearest_other(alone, points[placed], shapes, crs)]
    weight = np.median(graph.adjacency.data) if graph.adjacency.nnz else 1.0
    added = undirected(len(ids), source, target, np.full(len(source), weight))
    pairs = name_some(ids[source] + " to " + ids[target])
    message = f"Linked {counted(len(source), 'island')} to the nearest area: {pairs}."
    linked = replace(graph, adjacency=graph.adjacency + added)
    return linked.with_notices([note("islands", message)])


def gaps_in(graph: Network) -> list[Notice]:
    """Notices of islands, and of parts that no link joins."""
    islands, notices = graph.islands, []
    if len(graph.ids) > 1 and 2 * len(islands) > len(graph.ids):
        message = (
            f"{len(islands):,} of {len(graph.ids):,} areas have no neighbour in {graph.origin}, "
            "so the graph can tell little. If the polygons have gaps between them, raise "
            "--tolerance; if they do not touch, pass --neighbours 6."
        )
        notices.append(Notice("mostly-islands", message))
    elif islands:
        message = (
            f"No neighbour for {counted(len(islands), 'area')}: {name_some(islands)}. "
            "--islands nearest links each to the nearest area."
        )
        notices.append(note("islands", message))
    sizes = np.sort(np.bincount(graph.components))[::-1]
    if len(parts := sizes[sizes > 1]) > 1:
        message = (
            f"The graph falls into {len(parts):,} parts with no link between them, of "
            f"{name_some(map('{:,}'.format, parts))} areas. Each is smoothed on its own."
        )
        notices.append(note("islands", message))
    return notices

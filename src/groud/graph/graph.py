"""The public graph: which areas are neighbours, and how strongly."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from groud.errors import emit
from groud.graph.builders import graph_from_features, graph_from_points, graph_from_polygons
from groud.graph.files import read_graph
from groud.graph.network import Network, as_html, as_text
from groud.graph.objects import graph_from_edges, graph_from_matrix
from groud.io.writing import write_csv
from groud.settings.graphs import GraphCommandOptions, GraphOptions
from groud.settings.option import names


class Graph(Network):
    """An undirected, weighted graph of areas. Make one with `read` or a `from_` method.

    Attributes:
        ids: the areas, as text.
        adjacency: a symmetric SciPy CSR array of weights in the order of `ids`, with a zero
            diagonal.
        notices: what was assumed or mended on the way in.
    """

    @staticmethod
    def of(network: Network) -> Graph:
        """What the readers and builders made, as the class that users are handed."""
        if isinstance(network, Graph):
            return network
        return Graph(**{item.name: getattr(network, item.name) for item in fields(network)})

    @staticmethod
    def read(
        path: str | os.PathLike[str],
        *,
        values: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> Graph:
        """Read an edge list, a labelled matrix, or a GAL, GWT, INLA or Census adjacency file.

        `values` says what the file's numbers are: "weights", "distances" or "ignore".
        """
        values = GraphOptions(graph_values=values).graph_values
        return _announced(read_graph(path, values, encoding, decimal))

    @staticmethod
    def from_edges(
        edges: pd.DataFrame, *, ids: Iterable[Any] = (), values: str | None = None
    ) -> Graph:
        """Take a frame with `source`, `target` and optionally `weight`.

        A row with an empty `target` is an area without neighbours, as is any of `ids` that no
        row names.
        """
        return _announced(
            graph_from_edges(edges, ids, GraphOptions(graph_values=values).graph_values)
        )

    @staticmethod
    def from_matrix(
        W: Any, ids: Iterable[Any] | None = None, *, values: str | None = None
    ) -> Graph:
        """Take a square matrix, dense or sparse. A DataFrame's labels serve as its `ids`."""
        return _announced(graph_from_matrix(W, ids, GraphOptions(graph_values=values).graph_values))

    @staticmethod
    def from_polygons(
        polygons: Any,
        id: str | None = None,
        *,
        contiguity: str = "queen",
        tolerance: float | None = None,
        layer: str | None = None,
        crs: str | None = None,
        islands: str = "keep",
        encoding: str | None = None,
    ) -> Graph:
        """Link the polygons that meet, in a GeoDataFrame or a map file.

        Args:
            id: the id column; by default a frame's index.
            contiguity: "queen", or "rook" to ask for a shared edge and not only a corner.
            tolerance: the widest gap that still counts, in metres (0.1).
            islands: "nearest" links each polygon that meets none to the nearest one.
            encoding: of a shapefile that states none.
        """
        options = GraphCommandOptions(
            map=polygons,
            map_layer=layer,
            crs=crs,
            contiguity=contiguity,
            tolerance=tolerance,
            islands=islands,
            encoding=encoding,
        )
        return _announced(graph_from_polygons(id, options))

    @staticmethod
    def from_points(
        data: Any,
        columns: Sequence[str] | None = None,
        *,
        id: str | None = None,
        ids: Iterable[Any] | None = None,
        k: int = 6,
        crs: str | None = None,
    ) -> Graph:
        """Link each area to its `k` nearest, over the globe for longitude and latitude.

        Args:
            data: a table with two coordinate `columns` (east, north), an array of such pairs, or
                a GeoDataFrame or map file, whose centres are used.
            id: the id column. Otherwise `ids`, or a frame's index.
            crs: "EPSG:4326" for longitude and latitude, or "planar". By default the shapes' own,
                or what the columns' names and values show.
        """
        options = GraphOptions(
            points=None if columns is None else names(columns), neighbours=k, crs=crs
        )
        return _announced(graph_from_points(data, id, ids, options))

    @staticmethod
    def from_features(
        data: Any,
        columns: Sequence[str] | Mapping[str, float] | None = None,
        *,
        id: str | None = None,
        ids: Iterable[Any] | None = None,
        weights: Sequence[float] | Mapping[str, float] | None = None,
        similarity: str = "gower",
        categorical: Sequence[str] = (),
        bandwidth: float | None = None,
        k: int | None = None,
    ) -> Graph:
        """Weigh each pair of areas by how alike they are.

        Args:
            data: a table, or its path, with numeric and categorical columns.
            columns: the columns to compare, or a mapping from each to its weight. By default all.
            id: the id column. Otherwise `ids`, or a frame's index.
            weights: another way to give the columns' weights.
            similarity: "gower" or "gaussian".
            categorical: numeric columns that hold codes.
            bandwidth: of the Gaussian kernel, in standard deviations.
            k: keep only each area's `k` most similar. Large tables need it.
        """
        options = GraphOptions(
            similarity=similarity, categorical=names(categorical), bandwidth=bandwidth, neighbours=k
        )
        return _announced(graph_from_features(data, columns, weights, id, ids, options))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an edge list as CSV, which `Graph.read` and `--graph` read back whole."""
        write_csv(self.edges(), Path(path))
        return Path(path)

    def summary(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html(self)


def _announced(graph: Network) -> Graph:
    emit(graph.notices)
    return Graph.of(graph)

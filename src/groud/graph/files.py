"""Graphs from neighbour files."""

import os
import re

import numpy as np
import pandas as pd

from groud.errors import InputError, note
from groud.graph import formats, tabular
from groud.graph.links import checked_adjacency
from groud.graph.network import Network
from groud.io.limits import check_file
from groud.io.shapes import is_shapes
from groud.io.table import Table
from groud.io.tables import NOT_TEXT, read_table, split_sheet
from groud.io.text import read_text


def read_graph(
    source: str | os.PathLike[str], values: str | None, encoding: str | None, decimal: str | None
) -> Network:
    """Tell the format by the suffix or else by the first line, and read it."""
    path = check_file(split_sheet(source)[0])
    if is_shapes(path):
        raise InputError(
            f"{path.name} is a map, not a neighbour file. Give it as --map, or to "
            "Graph.from_polygons."
        )
    suffix = path.suffix.lower()
    if suffix not in (*NOT_TEXT, ".zip"):
        if (numbers := formats.binary_as_text(path)) is not None:
            return _from_listing(formats.parse_lists(numbers, path.name), path.name, values)
        text = re.sub(r"\r\n?", "\n", read_text(path, encoding)).rstrip("\x1a")
        if suffix in formats.PAIR_SUFFIXES:
            return _from_listing(formats.parse_pairs(text, path.name), path.name, values)
        if suffix in formats.LIST_SUFFIXES:
            return _from_listing(formats.parse_lists(text, path.name), path.name, values)
        if suffix != ".csv" and (listing := formats.parse_unnamed(text, path.name)):
            return _from_listing(listing, path.name, values)
        if formats.is_census(text):
            return _from_listing(formats.parse_census(text, path.name), path.name, values)

    def read(header: bool) -> Table:
        return read_table(
            source, encoding=encoding, decimal=decimal, header=header, expect=tabular.HEADERS
        )

    table = read(header=True)
    if tabular.named_ends(table):
        return tabular.from_edge_table(table, values)
    if len(table) > 1 and tabular.is_matrix(table):  # two chained links look like a matrix of one
        return tabular.from_matrix_table(table, values)
    if table.frame.shape[1] <= 3 and not tabular.has_header(bare := read(header=False)):
        return tabular.from_edge_table(bare, values, headed=False)
    return tabular.from_edge_table(table, values)


def _from_listing(listing: formats.Listing, origin: str, values: str | None) -> Network:
    notices = list(listing.notices)
    if values is None and listing.weight is not None:
        values = "ignore"
        if len(np.unique(listing.weight)) > 1:
            message = (
                f"The values in {origin} were not used, because those of a GWT file are often "
                "distances, not weights. To use them, pass --graph-values weights or distances."
            )
            notices.append(note("weights-assumed", message))
    ids = listing.areas or sorted({*listing.source, *listing.target})
    if not ids:
        raise InputError(f"{origin} lists no areas. Check that the file is whole.")
    index = pd.Index(ids, dtype=object)
    source, target = (index.get_indexer(names) for names in (listing.source, listing.target))
    adjacency, mended = checked_adjacency(
        ids, source, target, listing.weight, origin, values=values
    )
    is_edge_list = not listing.lists_islands
    return Network(tuple(ids), adjacency, origin, (*notices, *mended), is_edge_list=is_edge_list)

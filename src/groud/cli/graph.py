"""`groud graph`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from groud.cli.flags import flags_for, given, usual
from groud.cli.messages import say, show_notices
from groud.errors import InputError
from groud.settings.graphs import GraphCommandOptions

if TYPE_CHECKING:
    Flags = Any
else:
    Flags = flags_for({"Graph and map": GraphCommandOptions}, ["id", "islands"])


def command(
    source: Annotated[
        str | None,
        usual("A map, a neighbour file, or a table for --points or --features."),
    ] = None,
    /,
    *,
    out: Annotated[str | None, usual("CSV file for the edge list.", "FILE")] = None,
    flags: Flags = None,
) -> int:
    """Build a graph of neighbours, and save it for you to edit.

    For example:
      groud graph counties.zip --id fips --out edges.csv
    """
    options = GraphCommandOptions(**given(flags))
    if source is None and options.graph is None and options.map is None:
        raise InputError(
            "Give a map, a neighbour file or a table, as in: "
            "groud graph counties.zip --id GEOID --out edges.csv"
        )

    from groud.graph.builders import build_graph
    from groud.graph.graph import Graph
    from groud.io.shapes import is_shapes
    from groud.io.tables import read_table
    from groud.io.writing import refuse_overwrite

    target = None if out is None else _target(out)
    if target is not None:
        refuse_overwrite([target], [source, options.graph, options.map])
    table = None
    if source is not None:
        uses_columns = options.points or options.features
        if is_shapes(source) and options.map is None and not uses_columns:
            options = replace(options, map=source)
        elif uses_columns or options.graph or options.map:
            table = read_table(source, encoding=options.encoding, decimal=options.decimal)
        else:
            options = replace(options, graph=source)
    graph = Graph.of(build_graph(options, table, options.id))
    show_notices(graph.notices)
    print(graph.summary())
    if target is None:
        say("Nothing was saved: add --out edges.csv.")
    else:
        say(f"Wrote the edge list to {graph.save(target)}")
    return 0


def _target(out: str) -> Path:
    path = Path(out)
    if path.is_dir() or not path.suffix:
        return path / "edges.csv"
    if path.suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"The edge list is written as CSV, so --out cannot end in {path.suffix}.")
    return path

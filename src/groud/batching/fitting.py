"""One group's job: check its rows, fit them, and give back only what may be published."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from groud.batching.anchors import widened
from groud.batching.groups import Group, join_to
from groud.batching.records import to_record
from groud.errors import InputError
from groud.graph.maps import AreaMap
from groud.graph.network import Network
from groud.io.ids import match_ids
from groud.methods import method_of
from groud.prepare.incidents import count_incidents
from groud.prepare.inputs import Inputs
from groud.prepare.log import Log
from groud.progress import silent
from groud.results.publish import publish
from groud.saving.tables import unused_name
from groud.settings import Settings


@dataclass(frozen=True)
class Shared:
    """What is sent to each worker once."""

    settings: Settings
    graph: Network | None
    area_map: AreaMap | None
    covers_graph: bool


def fit_group(shared: Shared, group: Group) -> dict[str, Any]:
    settings = shared.settings
    method, log = method_of(settings), Log()
    inputs = _assemble(shared, group, log)
    # Rows may be left out, so each carries its place in the group through the checks.
    frame = inputs.table.frame
    place = unused_name("place in group", list(frame.columns))
    numbered = replace(inputs.table, frame=frame.assign(**{place: np.arange(len(frame))}))
    checked = method.accept(replace(inputs, table=numbered), log)
    if settings.method != "paper":  # which has no intervals
        checked = replace(checked, problem=widened(checked.problem, group.spanning))
    result = method.fit(checked, silent)
    publication = publish(result, result.findings, {}, settings)
    # An added row has the place of the row that it was copied from, and so comes after that.
    return to_record(publication, result.problem.table[place].tolist())


def _assemble(shared: Shared, group: Group, log: Log) -> Inputs:
    inputs = replace(group.inputs, area_map=shared.area_map)
    if group.incidents and inputs.count_column:
        areas = replace(inputs.table, frame=inputs.table.frame.drop(columns=inputs.count_column))
        names = (inputs.id_column, inputs.count_column)
        table = count_incidents(
            areas, group.incidents, shared.area_map, names, shared.settings, log, is_whole_log=False
        )
        if not (known := inputs.table.frame[inputs.count_column].notna()).all():
            counts = table.frame[inputs.count_column].where(known)
            table = table.with_column(inputs.count_column, counts)
        inputs = replace(inputs, table=table)
    for extra in group.covariates:
        if not len(extra):
            raise InputError(f"{extra.name} has no row for this group.")
        inputs = join_to(inputs, extra, shared.settings, log)
    return replace(inputs, graph=_own_graph(shared, inputs))


def _own_graph(shared: Shared, inputs: Inputs) -> Network | None:
    """The other groups' areas are not this one's missing rows, and must not look like them."""
    graph = shared.graph
    if graph is None or not shared.covers_graph:
        return graph
    ids = inputs.table.text(inputs.id_column).unique()
    places = np.setdiff1d(match_ids(ids, graph.ids), [-1])
    if len(places):
        return graph.subgraph(np.asarray(graph.ids, dtype=object)[places])
    if graph.is_edge_list and shared.settings.unmatched != "drop":
        return graph.with_islands(ids).subgraph(ids)  # a group of islands alone
    return graph

"""Read a batch's files once, and split them into groups."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from groud.arrays import Ints
from groud.batching.anchors import anchors_by_group
from groud.batching.breaks import breaks_by_group
from groud.batching.splitting import rows_by_group, split_rows
from groud.errors import InputError, Notice, counted, name_some
from groud.io.ids import loosen, match_ids
from groud.io.shapes import Shapes
from groud.io.table import Table, fold
from groud.io.tables import read_table, split_sheet
from groud.methods import method_of
from groud.prepare.inputs import Inputs, key_names, read_with_shapes
from groud.prepare.joins import join_covariates
from groud.prepare.keys import has_no_id
from groud.prepare.log import Log
from groud.prepare.problem import InputFile
from groud.results.tallies import VALUE_COLUMNS
from groud.saving.run_file import sha256
from groud.settings import Settings


@dataclass(frozen=True)
class Group:
    """One group's own rows of every table. It holds neither the graph nor the map."""

    name: str
    inputs: Inputs
    covariates: tuple[Table, ...]  # still to be joined
    incidents: tuple[Table, Shapes | None] | None  # still to be counted
    spanning: frozenset[int]  # the lines of the anchors that cover other groups too


@dataclass(frozen=True)
class Split:
    by: str  # as the table spells it
    whole: Inputs
    groups: list[Group]
    rows: dict[str, Ints]  # where each group's rows stand in the output
    covers_graph: bool  # every area of the graph has a row in some group
    failures: dict[str, str]
    notices: list[Notice]


def split_inputs(settings: Settings, by: str) -> Split:
    log = Log()
    whole = method_of(replace(settings, covariates=())).read(log)
    if whole is None or log.errors:
        raise log.error()
    whole, grouped = _join_shared_covariates(whole, settings, by, log)
    table = whole.table
    incidents = _incidents_with_groups(whole, settings, by)
    source = incidents[0] if incidents and not table.find(by) else table
    column = _group_column(source, by, whole)
    rows = rows_by_group(_respelled(source, column, whole if source is table else None, log))
    failures = _without_group(source, column, rows.pop("", None), whole.id_column, log)
    if not rows:
        raise InputError(f"Column {column!r} of {source.name} is blank. Give --by another column.")
    names = list(rows)
    if source is not table:  # each kind of incident gets every area
        rows = {name: np.arange(len(table)) + at * len(table) for at, name in enumerate(names)}
    members = {name: own % len(table) for name, own in rows.items()}

    anchors, spanning = anchors_by_group(whole, by, members, settings, log)
    breaks = breaks_by_group(whole, by, members, settings, log)
    extras = [(extra, split_rows(extra, by, names)) for extra in grouped]
    events = split_rows(incidents[0], by, names) if incidents else {}
    if incidents:
        _warn_stray_incidents(incidents[0], by, events, source is table, log)
    bare = replace(whole, graph=None, area_map=None, files=(), group_column=column)
    groups = [
        Group(
            name,
            replace(bare.take(members[name]), anchors=anchors.get(name), breaks=breaks.get(name)),
            tuple(extra.take(own[name]) for extra, own in extras),
            _take_incidents(*incidents, events[name]) if incidents else None,
            spanning,
        )
        for name in names
    ]
    ids = table.text(whole.id_column).unique()
    met = set() if whole.graph is None else set(match_ids(ids, whole.graph.ids)) - {-1}
    covers_graph = whole.graph is not None and len(met) == len(whole.graph.ids)
    return Split(column, whole, groups, rows, covers_graph, failures, log.notices)


def join_to(inputs: Inputs, extra: Table, settings: Settings, log: Log) -> Inputs:
    time = (inputs.time_column, inputs.periods) if inputs.time_column and inputs.periods else None
    joined = join_covariates(inputs.table, extra, inputs.id_column, time, settings, log)
    return replace(inputs, table=joined, covariates=(*inputs.covariates, extra))


def _join_shared_covariates(
    whole: Inputs, settings: Settings, by: str, log: Log
) -> tuple[Inputs, list[Table]]:
    """Join the tables that all groups share, and give the others back.

    The column `by` may itself come from such a table, such as one of each county's state.
    """
    grouped, files = [], list(whole.files)
    expect = key_names(settings)
    for number, source in enumerate(settings.covariates, start=1):
        extra = read_table(
            source,
            name=f"covariate table {number}",
            encoding=settings.encoding,
            decimal=settings.decimal,
            expect=expect,
        )
        if isinstance(source, str):
            path = split_sheet(source)[0].expanduser().absolute()
            files.append(InputFile("covariates", str(path), sha256(path)))
        if extra.find(by) and (whole.table.find(by) or _repeats_areas(extra, whole)):
            grouped.append(extra)
        else:
            whole = join_to(whole, extra, settings, log)
    return replace(whole, files=tuple(files)), grouped


def _repeats_areas(table: Table, whole: Inputs) -> bool:
    parts = whole.periods.parts if whole.periods else ()
    keys = [
        table.find(name)
        for name in (whole.id_column, whole.time_column, *parts, *whole.strata)
        if name
    ]
    cells = {key: table.text(key) for key in keys if key}
    return bool(cells) and bool(pd.DataFrame(cells).duplicated().any())


def _incidents_with_groups(
    whole: Inputs, settings: Settings, by: str
) -> tuple[Table, Shapes | None] | None:
    """The incidents, if their area alone does not tell their group."""
    table = whole.table
    if settings.incidents is None or (table.find(by) and not _repeats_areas(table, whole)):
        return None
    events, shapes = read_with_shapes(settings.incidents, "the incidents", settings, [by])
    events.column(by, "for --by, to tell which group each incident belongs to")
    return events, shapes


def _take_incidents(
    events: Table, shapes: Shapes | None, rows: Ints
) -> tuple[Table, Shapes | None]:
    own = events.take(rows)
    if shapes is not None:
        shapes = replace(shapes, attributes=own.frame, geometry=shapes.geometry[rows])
    return own, shapes


def _warn_stray_incidents(
    events: Table, by: str, rows: dict[str, Ints], groups_are_given: bool, log: Log
) -> None:
    stray = np.setdiff1d(np.arange(len(events)), np.concatenate(list(rows.values())))
    if len(stray) and groups_are_given:
        log.warn(
            "cases-left-out",
            f"Left out {counted(len(stray), 'incident')} in groups that the data lack: "
            f"{events.quote(stray, events.column(by))}.",
            "Left out some incidents in groups that the data lack.",
        )


def _group_column(table: Table, by: str, whole: Inputs) -> str:
    column = table.column(by, "for --by")
    if column in (whole.id_column, whole.time_column, whole.count_column):
        raise InputError("--by must be another column than the count, --id and --time.")
    if column in whole.strata:
        raise InputError(
            f"--strata fits the levels of {column!r} together, and --by apart. Name it in only one."
        )
    if fold(column) in map(fold, VALUE_COLUMNS):
        raise InputError(
            f"The results have a column {column!r} of their own, so that name cannot serve for "
            f"--by. Rename the column in {table.name}."
        )
    return column


def _without_group(
    table: Table, column: str, rows: Ints | None, id_column: str, log: Log
) -> dict[str, str]:
    """Rows with a blank group fail together, unless they name no area either, like a footer."""
    if rows is None:
        return {}
    if table.find(id_column) and has_no_id(table.text(id_column).iloc[rows]).all():
        log.note("empty-rows", f"Left out {table.place(rows)}, with no id and no {column}.")
        return {}
    return {"": f"Column {column!r} is blank in {table.place(rows)}. Fill it in."}


def _respelled(table: Table, column: str, whole: Inputs | None, log: Log) -> pd.Series:
    """Each row's group, in its first spelling. Spellings that both have one area's row are two."""
    cells = table.text(column)
    of_row, names = pd.factorize(cells)
    kind = pd.factorize(loosen(pd.Series(names, dtype="string[pyarrow]")))[0]
    if len(set(kind)) == len(kind):
        return cells
    apart = np.zeros(len(names), dtype=bool)
    if whole:
        keys = [whole.id_column, *filter(None, [whole.time_column]), *whole.strata]
        rows = pd.DataFrame({key: table.text(key).to_numpy() for key in keys})
        rows = rows.set_axis(range(len(keys)), axis=1).assign(kind=kind[of_row], name=of_row)
        rows = rows.drop_duplicates().drop(columns="name")
        apart = np.isin(kind, rows["kind"][rows.duplicated()])
    first = np.where(apart, np.arange(len(kind)), np.unique(kind, return_index=True)[1][kind])
    alike = np.bincount(kind)[kind] > 1
    for these, fate in [(~apart, "as one group"), (apart, "apart, since they have the same areas")]:
        if (these := these & alike).any():
            spellings = name_some(map(repr, names[these]))
            log.note(
                "groups-alike", f"Column {column!r} has {spellings}, which were fitted {fate}."
            )
    return pd.Series(names[first[of_row]])

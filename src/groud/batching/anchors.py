"""Dealing a batch's anchors out to its groups."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import sparse

from groud.arrays import Ints
from groud.batching.splitting import split_rows
from groud.errors import InputError, counted
from groud.io.cells import is_blank, matches
from groud.io.numbers import MISSING
from groud.io.table import Table
from groud.prepare.anchor_values import TRUE_COUNT, VALUE_COLUMNS, read_claims
from groud.prepare.anchors import Rows, anchor_members, key_columns
from groud.prepare.inputs import Inputs
from groud.prepare.log import Log
from groud.settings import Settings


def anchors_by_group(
    whole: Inputs, by: str, members: dict[str, Ints], settings: Settings, log: Log
) -> dict[str, Table]:
    """An anchor goes to the group that it names, or else to those whose rows it covers."""
    if whole.anchors is None:
        return {}
    anchors, column = _with_values(whole.anchors, log), whole.anchors.find(by)
    unnamed = np.ones(len(anchors), dtype=bool) if not column else is_blank(anchors.text(column))
    dealt: dict[str, list[int]] = defaultdict(list)
    if column:
        dealt.update({name: list(own) for name, own in split_rows(anchors, by, [*members]).items()})
        # The group's rows need no such key, and incidents bring none into the data.
        keyless = anchors.frame.drop(columns=column)
        anchors = replace(anchors, frame=keyless)
    loose = np.flatnonzero(unnamed)
    covered = _groups_covered(anchors.take(loose), whole, members, settings)
    for at, names in zip(loose.tolist(), covered, strict=True):
        for name in names:
            dealt[name].append(at)
    _check_spanning(anchors.take(loose[[len(names) > 1 for names in covered]]), by, settings, log)
    lost = np.setdiff1d(np.arange(len(anchors)), [at for own in dealt.values() for at in own])
    if len(lost):
        fact = f"{counted(len(lost), 'anchor')} ({anchors.place(lost)})"
        if settings.unmatched is None:
            raise InputError(
                f"No group of the data matches {fact}. Mend the keys, or pass --unmatched drop to "
                "go on without."
            )
        log.warn("anchors-unmatched", f"Left out, as no group matches, {fact}.")
    return {name: anchors.take(np.sort(own)) for name, own in dealt.items() if own}


def _with_values(anchors: Table, log: Log) -> Table:
    values = [column for name in VALUE_COLUMNS if (column := anchors.find(name))]
    anchors = anchors.without_totals([key for key in anchors.frame.columns if key not in values])
    empty = np.all([matches(anchors.text(column), MISSING) for column in values], axis=0)
    if not values or empty.all():
        raise InputError(
            f"{anchors.name} has no values. It needs true_count, rate, or sampled and found."
        )
    log.notices += anchors.notices
    if empty.any():
        log.note("anchors-blank", f"Left out anchors with no value ({anchors.place(empty)}).")
    return replace(anchors.take(~empty), notices=())


def _groups_covered(
    anchors: Table, whole: Inputs, members: dict[str, Ints], settings: Settings
) -> list[list[str]]:
    if not len(anchors):
        return []
    table = whole.table
    time = (whole.time_column, whole.periods) if whole.time_column and whole.periods else None
    rows = Rows(table, whole.id_column, time, np.ones(len(table), dtype=bool), whole.strata)
    keys = key_columns(anchors, rows)
    given = np.array([~is_blank(anchors.text(key)) for key in keys], dtype=bool)
    given = given.reshape(len(keys), len(anchors)).T
    names = np.array(list(members), dtype=object)
    groups = np.repeat(np.arange(len(names)), [len(own) for own in members.values()])
    entries = (np.ones(len(groups)), (np.concatenate(list(members.values())), groups))
    groups_of = sparse.csr_array(entries, shape=(len(table), len(names)))
    return [
        list(names[np.unique(groups_of[covered].indices)])
        for covered in anchor_members(anchors, keys, given, rows, settings.date_order, Log())
    ]


def _check_spanning(anchors: Table, by: str, settings: Settings, log: Log) -> None:
    if not len(anchors):
        return
    counts = read_claims(anchors, settings.direction, Log()).kind == TRUE_COUNT
    if counts.any():
        raise InputError(
            f"A true_count cannot be shared between separate fits, but some cover several groups "
            f"({anchors.place(counts)}). Give each one a {by}, or state it as a rate."
        )
    log.warn(
        "anchors-shared",
        f"Anchors that cover several groups were taken to hold in each of them "
        f"({anchors.place(np.arange(len(anchors)))}). Give them a {by} to tell the groups apart.",
    )

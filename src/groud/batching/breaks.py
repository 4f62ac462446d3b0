"""Dealing a batch's declared breaks out to its groups."""

from dataclasses import replace

import numpy as np

from groud.arrays import Ints
from groud.batching.groups import split_rows
from groud.io.cells import is_blank
from groud.io.table import Table
from groud.prepare.anchors import Rows
from groud.prepare.breaks import match_lines, refuse_odd_periods, usable_lines
from groud.prepare.inputs import Inputs
from groud.prepare.log import Log
from groud.settings import Settings


def breaks_by_group(
    whole: Inputs, by: str, members: dict[str, Ints], settings: Settings, log: Log
) -> dict[str, Table]:
    """A line goes to the group that it names, or else to those that have rows on both sides."""
    breaks, periods = whole.breaks, whole.periods
    if breaks is None or periods is None or whole.time_column is None:
        return {}
    log.notices += breaks.notices
    column = breaks.find(by)
    if column == "group" and tuple(breaks.frame.columns[-3:]) == ("break", "group", "factor"):
        column = None  # the label in the breaks.csv of a single fit
    named = split_rows(breaks, by, [*members]) if column else {}
    loose = is_blank(breaks.text(column)) if column else np.ones(len(breaks), dtype=bool)
    # The group's rows need no such key, and incidents bring none into the data.
    keyless = replace(breaks, frame=breaks.frame.drop(columns=column or []), notices=())
    every = np.ones(len(whole.table), dtype=bool)
    rows = Rows(whole.table, whole.id_column, (whole.time_column, periods), every, whole.strata)
    lines = match_lines(keyless, rows, settings, Log())
    refuse_odd_periods(lines, periods.labels)

    dealt = {}
    reached: list[Ints] = [np.zeros(0, dtype=np.int64)] * len(breaks)
    for name, own in members.items():
        inside, taken = np.zeros_like(every), []
        inside[own] = True
        for at in np.union1d(np.flatnonzero(loose), named.get(name, [])).astype(int).tolist():
            covered = lines.members[at][inside[lines.members[at]]]
            after = periods.of_row[covered] >= lines.period[at]
            # An area of a numbered break may lack one side, where the others have both.
            if len(covered) and (not loose[at] or lines.numbers[at] or 0 < after.mean() < 1):
                taken.append(at)
                reached[at] = covered
        if taken:
            dealt[name] = keyless.take(np.array(taken))
    names = lines.names
    if column:
        groups = breaks.text(column)
        names = [
            f"{by}={it}, {name}" if it else name for it, name in zip(groups, names, strict=True)
        ]
    usable_lines(replace(lines, names=names, members=reached), every, settings.unmatched, log)
    return dealt

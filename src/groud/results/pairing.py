"""The rows that a change compares: all of a group's at both ends, on the end's boundaries."""

import numpy as np

from groud.errors import Notice, name_some, note
from groud.prepare.problem import Problem
from groud.results.groups import Groups


def regrouped(problem: Problem, groups: Groups, last: int) -> Groups:
    """Each area in its group of the `last` period, if it still exists then.

    Otherwise a redrawn border would show as a fall on one side and a rise on the other.
    """
    after, series = problem.period == last, np.unique(problem.series, return_inverse=True)[1]
    final = np.full(series.max() + 1, -1)
    final[series[after]] = groups.member_of[after]
    return Groups(groups.keys, np.where(final[series] >= 0, final[series], groups.member_of))


def at_both_ends(problem: Problem, groups: Groups, first: int, last: int) -> Groups:
    """The two periods' rows, of the groups that exist in both."""
    before, after = problem.period == first, problem.period == last
    groups = regrouped(problem, groups, last).only(before | after)
    exists = (groups.sum(before * 1.0) > 0) & (groups.sum(after * 1.0) > 0)
    return groups.take(np.flatnonzero(exists))


def about_boundaries(
    problem: Problem, groupings: list[Groups], first: int, last: int
) -> list[Notice]:
    """Which areas exist at one end only, and which moved from one of these groups to another."""
    before, after = problem.period == first, problem.period == last
    start, end, series = problem.periods[first], problem.periods[last], problem.series
    moved = np.zeros(len(series), dtype=bool)
    for groups in groupings:
        moved |= before & (regrouped(problem, groups, last).member_of != groups.member_of)
    gone, new = before & ~np.isin(series, series[after]), after & ~np.isin(series, series[before])
    notices = []
    if gone.any() or new.any():
        named = " ".join(
            f"Only in {period}: {name_some(problem.series_names(np.flatnonzero(rows)))}."
            for period, rows in [(start, gone), (end, new)]
            if rows.any()
        )
        message = (
            f"The change from {start} to {end} counts every area at each end, as is right for "
            f"areas that were split or merged. {named} If they existed at both ends and only "
            "lack a row, give --absent missing."
        )
        redrawn = gone.any() and new.any()
        notices.append(Notice("change-areas-differ", message, "note" if redrawn else "warning"))
    if moved.any():
        message = (
            f"In the change from {start}, these count in their group of {end} at both ends: "
            f"{name_some(problem.series_names(np.flatnonzero(moved)))}."
        )
        notices.append(note("change-regrouped", message))
    return notices

"""The published change from the first period to the last."""

from collections.abc import Sequence

import pandas as pd

from groud.errors import Notice
from groud.results.groups import group_rows
from groud.results.pairing import about_boundaries, at_both_ends
from groud.results.tallies import Tallies


def published_changes(
    tallies: Tallies, groupings: Sequence[str]
) -> tuple[dict[str, pd.DataFrame], list[Notice]]:
    """By grouping column, with "" for overall."""
    problem, last = tallies.problem, len(tallies.problem.periods) - 1
    if last < 1 or tallies.outcome.level_from == "none":
        return {}, []
    every = [group_rows(problem, [by] if by else []) for by in ["", *groupings]]
    tables = tallies.changes([at_both_ends(problem, it, 0, last) for it in every], 0, last)
    changes = dict(zip(["", *groupings], tables, strict=True))
    return changes, about_boundaries(problem, every, 0, last)

"""The published totals, over the rows that may be counted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from groud.errors import Notice, name_some, note
from groud.prepare.problem import Problem, combined
from groud.publication import Lines, Profile
from groud.results.estimates import Estimates
from groud.results.groups import Groups, find_column, group_rows
from groud.results.heads import Heads
from groud.results.tallies import Tallies
from groud.results.withholding import Withholding, hidden_rows
from groud.settings import Settings


@dataclass(frozen=True)
class Sums:
    total: dict[str, float]
    totals: dict[str, pd.DataFrame]
    lines: dict[str, Lines]
    profile: Profile | None
    typical: float  # what the published relative rates are divided by
    notices: list[Notice]


def published_groupings(estimates: Estimates, settings: Settings) -> list[str]:
    """Those asked for; with strata the areas too and, if no count is withheld, the strata.

    Totals both by area and by stratum would leave each withheld count alone in its pool.
    """
    problem = estimates.problem
    names = [find_column(problem.table, by) for by in settings.totals_by]
    if problem.strata:
        hides = hidden_rows(estimates, settings.suppress_below).any()
        names += [problem.id_column, *([] if hides else problem.strata_columns)]
    return [by for by in dict.fromkeys(names) if by != problem.time_column]


def published_sums(
    tallies: Tallies, heads: Heads | None, rule: Withholding, groupings: list[str]
) -> Sums:
    problem, counted = tallies.problem, ~rule.left_out
    time = problem.time_columns
    named = {by: group_rows(problem, [by, *time]) for by in [*time, *groupings]}
    every = [group_rows(problem, []), *named.values()]
    has_profile = bool(problem.strata) and not rule.hidden.any()
    if has_profile:
        every.append(group_rows(problem, [*problem.strata_columns, *time]))
    typical = 1.0
    if counted.any() and not counted.all():
        # Relative rates multiply to 1, which would give away a lone withheld one.
        typical = np.exp(np.log(tallies.outcome.relative_rate[counted]).mean())
    tables = tallies.totals(every)
    total_columns = [name for name in tables[0] if name != "left_out"]
    for table in tables:
        table["relative_rate"] /= typical
    notices = heads.notices(list(named.values())) if heads else []
    return Sums(
        total={name: float(tables[0][name].iloc[0]) for name in total_columns},
        totals=dict(zip(named, tables[1:], strict=False)),
        lines={by: _lines(problem, groups, rule) for by, groups in named.items()},
        profile=Profile(tables[-1], _lines(problem, every[-1], rule)) if has_profile else None,
        typical=typical,
        notices=notices + _about_withheld(problem, heads, rule, groupings),
    )


def _lines(problem: Problem, groups: Groups, rule: Withholding) -> Lines:
    line = groups.member_of
    _, first_rows, sizes = np.unique(line, return_index=True, return_counts=True)
    exposure = None
    if problem.exposure is not None:
        people = tuple(stratum for stratum in problem.strata if not stratum.shares_exposure)
        same = {"people": combined(people, problem.node), "period": problem.period, "line": line}
        exposure = groups.sum(problem.exposure * ~pd.DataFrame(same).duplicated().to_numpy())
    return Lines(problem.period[first_rows], sizes, np.where(rule.hidden, -1, line), exposure)


def _about_withheld(
    problem: Problem, heads: Heads | None, rule: Withholding, groupings: list[str]
) -> list[Notice]:
    notices = []
    if absent := [column for column in problem.strata_columns if column not in groupings]:
        message = (
            f"There are no totals by {name_some(absent)}, since beside the areas' totals they "
            "could reveal withheld counts. --totals-by gives them, at the price of leaving more "
            "withheld counts out of every total."
        )
        notices.append(note("output-withheld", message))
    if heads and heads.standard and (rule.hidden & ~rule.left_out).any():
        message = (
            "So that standardised rates cannot be solved for withheld counts, the sum of an "
            "area's withheld counts enters them as if spread over its strata in the usual "
            "proportions. Their intervals are wider to allow for that."
        )
        notices.append(Notice("standardised-pooled", message))
    return notices

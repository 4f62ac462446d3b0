"""Which rows `suppress_below` hides, and which of them totals must leave out.

A hidden row could be recovered as a total minus the rows on show. So hidden rows are pooled by
every grouping that is published, all at once, and a pool joins the totals only if its sum rules
out no value of any member. Every total is then made of shown rows and whole pools, and no
arithmetic on totals can isolate less than a pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from groud.arrays import Bools, Floats, Ints
from groud.outcome import Outcome
from groud.prepare.problem import Problem
from groud.report.numbers import significant
from groud.results.estimates import Estimates
from groud.results.groups import Groups, group_rows
from groud.results.heads import Heads, Measure
from groud.results.pairing import regrouped
from groud.results.tallies import Measures

_FEWEST_POOLED = 3


@dataclass(frozen=True)
class Withholding:
    least: int | None  # set even with no row hidden: a message may quote a dropped row's count
    hidden: Bools  # rows whose numbers appear nowhere
    left_out: Bools  # hidden rows that are in no total either
    room: Floats  # what each row left out may add to a true total, as a reader could judge it
    pool: Ints | None = None  # of each hidden row


def hidden_rows(estimates: Estimates, least: int | None) -> Bools:
    return np.asarray(_smallest(estimates) < (least or -np.inf))


def censored(problem: Problem, hidden: Bools, least: int) -> Problem:
    """As a reader knows it: a withheld count is a range from 0, or unknown if it is not small."""
    unknown = np.where(problem.low < least, 0, np.nan)
    top = np.where(problem.low < problem.high, np.maximum(problem.high, least - 1), least - 1)
    low, high = (
        np.where(hidden, unknown, problem.low),
        np.where(hidden, unknown + top, problem.high),
    )
    return replace(problem, low=low, high=high)


def _smallest(estimates: Estimates) -> Floats:
    return np.asarray(np.fmin(estimates.problem.low, estimates.outcome.estimate))


def withhold(estimates: Estimates, least: int | None, groupings: Sequence[str]) -> Withholding:
    problem = estimates.problem
    smallest, hidden = _smallest(estimates), hidden_rows(estimates, least)
    if least is None or not hidden.any():
        return Withholding(least, hidden, hidden, np.zeros(len(hidden)))
    cells = _pools(problem, groupings)
    pools = cells.only(hidden)
    left_out = _exposed(pools, problem, smallest, least)
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = _low_rate(cells, problem, estimates.outcome, hidden)
        room = np.where(left_out, _most_reports(pools, problem, least) / rate, 0)
    return Withholding(least, hidden, left_out, room, pools.member_of)


def _exposed(pools: Groups, problem: Problem, smallest: Floats, least: int) -> Bools:
    """The members of those pools whose sum would rule out some value of a member."""
    inexact = np.isnan(problem.reported)
    exact = pools.only(~inexact)
    members = exact.sum(np.ones(len(smallest)))
    greatest = exact.sum(np.minimum(problem.low, least - 1))
    # The sum must leave room for any member to be least - 1, and for any to be 0.
    safe = (exact.sum(smallest) >= least) & (greatest <= (members - 1) * (least - 1))
    # Counts that the source has hidden as well cannot be given away, only their estimates.
    unknown = inexact & ~(problem.low > 1) & ~(problem.high < least - 1)
    crowd = unknown & (pools.sum(unknown * 1.0) >= _FEWEST_POOLED)[pools.member_of]
    return np.asarray((pools.member_of >= 0) & ~safe[pools.member_of] & ~crowd)


def _most_reports(pools: Groups, problem: Problem, least: int) -> Floats:
    """Each member's part of what its pool may hold, if that is left out.

    Its sum is then very low or very high. Which of them must not show, and the second is rare in
    a pool of more than a few.
    """
    exact = ~np.isnan(problem.reported)
    members = np.maximum(pools.sum(exact * 1.0), _FEWEST_POOLED)[pools.member_of]
    of_range = np.fmax(least - 1, np.where(np.isinf(problem.high), np.nan, problem.high))
    return np.where(exact, (least - 1) * _FEWEST_POOLED / members, of_range)


def _low_rate(cells: Groups, problem: Problem, outcome: Outcome, hidden: Bools) -> Floats:
    """Roughly the lower end of the typical rate, in the row's period or else beside its pool."""
    lower = pd.Series(np.fmin(outcome.rate_lower, outcome.rate))
    in_period = lower.groupby(problem.period).transform("median").to_numpy()
    beside = lower.mask(hidden).groupby(cells.member_of).transform("median").to_numpy()
    return np.minimum(significant(np.fmin(in_period, beside), 1), 1)


def _pools(problem: Problem, groupings: Sequence[str]) -> Groups:
    pool = group_rows(problem, [*groupings, *problem.time_columns]).member_of
    # A change counts an area that moved in its last group, so it pools apart from those that stay.
    for by in groupings:
        groups = regrouped(problem, group_rows(problem, [by]), int(problem.period.max()))
        final = np.where(problem.period == 0, groups.member_of, 0)
        pool = np.unique(pool * groups.count + final, return_inverse=True)[1]
    return Groups(pd.DataFrame(index=range(pool.max() + 1)), pool)


def pooled_measures(heads: Heads, outcome: Outcome, rule: Withholding) -> Measures:
    """Rates that tell no more of a pool than its sum does.

    A standardised rate weighs the members of a pool unequally, which beside their plain sum could
    be solved for them. So all get one weight: the average of theirs, in the proportions expected
    from exposures and rounded overall rates. What that may miss is added to the interval.
    """
    pooled = rule.hidden & ~rule.left_out
    if rule.pool is None or not pooled.any() or not heads.problem.strata:
        return heads.measures
    pool, expected = rule.pool, _expected_if_small(heads, outcome, rule.least or 1)

    def measures(groups: Groups) -> dict[str, Measure]:
        rows = np.flatnonzero(pooled & (groups.member_of >= 0))
        group = groups.member_of[rows]
        part = pd.factorize(pool[rows].astype(np.int64) * groups.count + group)[0]
        share = expected[rows] / np.bincount(part, expected[rows])[part]
        cases = np.bincount(part, np.nan_to_num(outcome.estimate[rows]))[part] * share
        found = {}
        for name, measure in heads.measures(groups).items():
            own, weight = measure.weight[rows], measure.weight.copy()
            weight[rows] = np.bincount(part, share * own)[part]
            doubt = np.sqrt(np.bincount(group, cases * (own - weight[rows]) ** 2, groups.count))
            differ = not np.allclose(own, weight[rows], atol=0)
            found[name] = Measure(weight, measure.defined, doubt) if differ else measure
        return found

    return measures


def _expected_if_small(heads: Heads, outcome: Outcome, least: int) -> Floats:
    """Each row's true count, by its stratum's overall rates, given a report below `least`."""
    stratum = pd.factorize(heads.problem.stratum_of_row)[0]
    true, reported = (
        heads.exposure
        * significant(
            np.bincount(stratum, np.nan_to_num(counts) + 1e-9)
            / np.bincount(stratum, heads.exposure),
            2,
        )[stratum]
        for counts in (outcome.estimate, outcome.filled)
    )
    mean = np.minimum(reported, 2 * least + 20)
    below = special.pdtr(least - 1, mean) + 1e-300
    small = np.where(below > 1e-200, mean * special.pdtr(max(least - 2, 0), mean) / below, least)
    return np.asarray(np.maximum(true - reported, 0) + small * np.minimum(true / reported, 1))

"""From a checked problem to the model's values, with the rows in `problem.order`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from groud.arrays import SIDES, Bools, Floats, Ints
from groud.diagnostics.periods import name_periods
from groud.errors import InputError, counted
from groud.inference.counts import CountsFit
from groud.inference.proxy import without_unrecorded
from groud.model import priors
from groud.model.counts import TIME, CountModel
from groud.model.covariates import Covariates, Effect, spline
from groud.model.evidence.base import Statements
from groud.model.evidence.collection import KINDS, OTHER_COLUMNS
from groud.model.evidence.ranges import Z_95
from groud.model.icar import Icar
from groud.model.index import Axis, Index, exchangeable, random_walk
from groud.model.proxy import Proxy
from groud.prepare.periods import years_spanned
from groud.prepare.problem import Anchor, Break, Problem
from groud.settings.model import with_centre

MOST_LEVELS, MOST_CELLS = 2000, 5000  # of one axis, and of all: what areas share is dense in them
MOST_PANEL_ROWS = 10_000_000
MOST_DESIGN_VALUES = 200_000_000  # rows × the coefficients of a panel's regressions
MOST_STEPS = 2000
PROXY_LEVEL = "the proxy with its ratio"
_DOMINANT = 0.5  # of the reports
_BROAD_AGES = 3  # the shapes of age profile in which neighbours may be alike
_BREAK_WINDOW = 3  # periods


def count_model(problem: Problem) -> CountModel:
    areas, order = len(problem.graph.ids), problem.order
    check_size(problem)
    design, reporting = problem.design, problem.reporting
    related = np.zeros((len(design.names), len(reporting.names)), dtype=bool)
    for column, variables in enumerate(reporting.variables):
        related[:, column] = [bool(variables & others) for others in design.variables]
    exposure = np.ones(len(order)) if problem.exposure is None else problem.exposure[order]
    breaks = [_misreported(problem, it) for it in problem.breaks]
    return CountModel(
        low=problem.low[order],
        high=problem.high[order],
        log_exposure=np.log(exposure),
        index=Index(problem.node[order], areas, tuple(_axes(problem))),
        icar=Icar(problem.graph.adjacency),
        covariates=Covariates(design.matrix[order], reporting.matrix[order], related),
        effects=tuple(_effects(problem)),
        breaks=tuple(breaks),
        shortfalls=tuple(_shortfalls(problem, np.concatenate([order[:0], *breaks]))),
        suspected=tuple(_misreported(problem, it) for it in problem.suspected_breaks),
        departures=tuple((np.argsort(order)[rows], size) for rows, size in problem.departures),
        dips=None if problem.dips is None else problem.dips[problem.period[order]],
        years=_years(problem),
    )


def check_shortfalls(problem: Problem) -> None:
    breaks = (_misreported(problem, it) for it in problem.breaks)
    _shortfalls(problem, np.concatenate([problem.order[:0], *breaks]))


def _shortfalls(problem: Problem, declared: Ints) -> list[Ints]:
    """The rows of each period that falls short, unless a declared break explains them all."""
    period = problem.period[problem.order]
    short = [it for it in problem.short_periods if np.delete(period == it, declared).any()]
    if short and problem.settings.direction == "over":
        raise InputError(
            f"The reports for {name_periods(problem, short)} fall far short of the other periods. "
            "If some have not arrived, over-reporting alone cannot describe them: leave those "
            "periods out, or pass --direction both. If all are in, pass --real-steps."
        )
    return [np.flatnonzero(period == it) for it in short]


def _years(problem: Problem) -> Floats | None:
    times = problem.period_times
    if len(times) < 2:
        return None
    span = years_spanned(problem.periods) or min(times[-1], priors.MOST_UNDATED_YEARS)
    return np.asarray((times / times[-1] - 0.5) * min(span, priors.MOST_YEARS))[
        problem.period[problem.order]
    ]


def check_size(problem: Problem) -> None:
    areas, periods = len(problem.graph.ids), len(problem.period_times)
    levels = [max(periods, 1), *(len(stratum.levels) for stratum in problem.strata)]
    cells, strata = math.prod(levels), math.prod(levels[1:])
    if cells > 1 and (
        max(levels) > MOST_LEVELS or cells > MOST_CELLS or areas * cells > MOST_PANEL_ROWS
    ):
        sizes = [counted(periods, "period")] * (periods > 1) + [f"{strata:,} strata"] * (strata > 1)
        raise InputError(
            f"{areas:,} areas over {' and '.join(sizes)} are too many for one fit: the limits are "
            f"{MOST_LEVELS:,} periods or levels of one column, {MOST_CELLS:,} for periods × "
            f"strata, and {MOST_PANEL_ROWS:,} for areas × that. Use longer periods or wider bands, "
            "or fit parts with `groud batch`."
        )
    steps = sum(len(np.unique(problem.node[it.rows])) + periods for it in problem.breaks)
    if steps > MOST_STEPS:
        raise InputError(
            f"The breaks have {steps:,} areas and periods between them, past the limit of "
            f"{MOST_STEPS:,}. Declare the largest only, or use --reporting (1|group:period)."
        )
    effects = {it.name: it for it in (*problem.design.effects, *problem.reporting.effects)}
    units = steps + sum(len(it.levels) for it in effects.values() if it.levels is not None)
    if cells > 1 and areas * cells * units > MOST_DESIGN_VALUES:
        raise InputError(
            f"The group effects and breaks have {units:,} levels between them, and with "
            f"{areas * cells:,} rows the limit is {MOST_DESIGN_VALUES // (areas * cells):,}. Use "
            "larger groups or longer periods, or fit parts with `groud batch`."
        )


def _axes(problem: Problem) -> Iterator[Axis]:
    if len(problem.period_times) > 1:
        yield random_walk(TIME, problem.period[problem.order], problem.period_times)
    for stratum in (it for it in problem.strata if len(it.levels) > 1):
        name, level = f"stratum {stratum.column}", stratum.of_row[problem.order]
        if stratum.positions is None:
            yield exchangeable(name, level, len(stratum.levels))
        else:
            yield random_walk(name, level, stratum.positions, _BROAD_AGES)


def _misreported(problem: Problem, declared: Break) -> Ints:
    """The model's rows on the worse side of a break: before it, if reporting improved."""
    inside = np.isin(np.arange(len(problem.low)), declared.rows)
    after = problem.period >= declared.period
    near = np.abs(problem.period - declared.period + 0.5) < _BREAK_WINDOW
    counts = np.nan_to_num(problem.low)

    def change(rows: Bools) -> float:
        sides = [rows & near & side for side in (after, ~after)]
        late, early = ((counts[side].sum() + 0.5) / (side.sum() + 0.5) for side in sides)
        return float(np.log(late / early))

    improved = SIDES[problem.settings.direction] * (change(inside) - change(~inside)) < 0
    return np.flatnonzero((inside & (after != improved))[problem.order])


def _effects(problem: Problem) -> list[Effect]:
    of_count, of_rate = (
        {column.name: column for column in design.effects}
        for design in (problem.design, problem.reporting)
    )
    effects = []
    for name, column in (of_count | of_rate).items():
        values, parts = column.values[problem.order], (name in of_count, name in of_rate)
        if column.levels is None:
            design, points, at_points = spline(values.astype(float))
            effects.append(Effect(name, design, design.shape[1], *parts, points, at_points))
        else:
            effects.append(Effect(name, values, len(column.levels), *parts))
    return effects


def proxy_of(problem: Problem, counts: CountsFit) -> Proxy | None:
    if problem.proxy is None or problem.settings.proxy is None:
        return None
    ratios = problem.settings.proxy_ratio, problem.settings.proxy_missed_ratio
    ratio, missed_ratio = (None if it is None else with_centre(it) for it in ratios)
    low, high = problem.proxy[:, problem.order]
    return without_unrecorded(Proxy(low, high, ratio, missed_ratio), counts)


def gather_anchors(
    problem: Problem,
    counts: CountsFit,
    proxy: Proxy | None = None,
    proxy_totals: Floats | None = None,
) -> list[Anchor]:
    """The user's anchors, the overall rate, a bare formula, a proxy, and then the level's prior.

    Their order does not depend on the order of any input.
    """
    place, everything, rate = np.argsort(problem.order), problem.order, problem.settings.rate
    all_in = problem.all_in
    anchors = sorted(
        (_without_shortfalls(anchor, all_in) for anchor in problem.anchors),
        key=lambda it: (place[it.rows].min(), len(it.rows), it.kind != "true_count", it.value),
    )
    if rate is not None:
        ends = (rate[0], rate[-1]) if isinstance(rate, tuple) else None
        value, parts = with_centre(rate)[1], _parts_of_overall(problem, counts)
        study = "\0overall" if len(parts) > 1 else None
        anchors += [
            Anchor("the overall rate", rows, "rate", value, ends, study=study) for rows in parts
        ]
    if counts.model.covariates.fixes_level:
        anchors.append(_level_of_formula(problem, counts))
    if proxy and proxy.ratio:
        side = SIDES[problem.settings.direction]
        value, lower, upper = proxy.overall_rate(proxy_totals, counts.reports, side)
        anchors.append(Anchor(PROXY_LEVEL, everything[proxy.seen], "rate", value, (lower, upper)))
    return [*anchors, Anchor("the prior", everything, "prior", 1.0)] if anchors else []


def _without_shortfalls(anchor: Anchor, all_in: Bools) -> Anchor:
    """A rate for several periods is that of the ones whose reports are all in."""
    rows = anchor.rows[all_in[anchor.rows]]
    return anchor if KINDS[anchor.kind].on_counts or not len(rows) else replace(anchor, rows=rows)


def _parts_of_overall(problem: Problem, counts: CountsFit) -> list[Ints]:
    """Where mistyped counts dominate, the overall rate would say nothing of the other rows."""
    model, filled = counts.model, counts.reports.filled
    rows = np.flatnonzero(problem.all_in[problem.order])
    gross = np.isin(rows, model.gross_rows)
    if not gross.any() or filled[rows[gross]].sum() < _DOMINANT * filled[rows].sum():
        return [problem.order[rows]]
    return [problem.order[rows[gross]], problem.order[rows[~gross]]]


def to_statements(anchors: Sequence[Anchor], order: Ints) -> Statements:
    rows = np.concatenate([np.zeros(0, int), *(anchor.rows for anchor in anchors)])
    starts = np.cumsum([0, *(len(anchor.rows) for anchor in anchors)])
    entries = (np.ones(len(rows)), np.argsort(order)[rows], starts)
    members = sparse.csr_array(entries, shape=(len(anchors), len(order)))
    members.sort_indices()
    intervals = np.array([it.interval or (np.nan, np.nan) for it in anchors], float).reshape(-1, 2)
    studies = np.unique(["", *(anchor.study or "" for anchor in anchors)], return_inverse=True)[1]
    return Statements(
        members=members,
        kind=np.array([anchor.kind for anchor in anchors], str),
        value=np.array([anchor.value for anchor in anchors], float),
        lower=intervals[:, 0],
        upper=intervals[:, 1],
        figures={
            name: np.array([it.figures.get(name) for it in anchors], float)
            for name in OTHER_COLUMNS
        },
        study=studies[1:] - 1,
        shared=np.array([it.shared or (np.nan, np.nan) for it in anchors], float).reshape(-1, 2),
    )


def _level_of_formula(problem: Problem, counts: CountsFit) -> Anchor:
    """Without an intercept the formula gives true counts, so what is left over is the log rate."""
    intercept = counts.model.covariates.intercept(counts.fixed)
    smooth, local = problem.settings.share or (priors.SHARE_MEAN, priors.SHARE_MEAN)
    varying = smooth * counts.smooth.mean + local * counts.local.mean
    if TIME in counts.regressions and problem.settings.share:
        varying += smooth * counts.regressions[TIME].mean_by_row()
    spread = np.average(np.exp(-varying), weights=counts.reports.expected)
    ends = intercept.mean() - np.log(spread) + Z_95 * intercept.std() * np.array([0, -1, 1])
    rate, lower, upper = np.exp(np.clip(ends, -19, 19))
    return Anchor("the formula without an intercept", problem.order, "rate", rate, (lower, upper))

"""From a fit to its `Publication`, with small counts withheld once for every output."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import numpy as np
import pandas as pd
from scipy import sparse

from groud.arrays import Bools
from groud.errors import Notice
from groud.findings import Findings, Study
from groud.prepare.problem import Problem
from groud.prepare.roster import names_in
from groud.publication import Places, Publication, Rows, published_inputs
from groud.results.estimates import Estimates, checked_heads
from groud.results.groups import find_column, group_rows
from groud.results.incomplete import PublishedTallies
from groud.results.keeping import screen_kept, with_kept
from groud.results.pairing import about_boundaries, at_both_ends
from groud.results.screening import (
    explain,
    only_declared,
    repeat_checks,
    screen_checks,
    screen_coefficients,
    screen_effects,
    screen_findings,
    screen_notices,
    screen_study,
)
from groud.results.sums import published_groupings, published_sums
from groud.results.tallies import Tallies, rate_columns
from groud.results.withholding import pooled_measures, withhold
from groud.settings import Settings
from groud.version import __version__


def publish(
    estimates: Estimates, findings: Findings, studies: Mapping[str, Study], settings: Settings
) -> Publication:
    """`settings` gives the output options, perhaps unlike the fit's."""
    problem, outcome, fitted = estimates.problem, estimates.outcome, estimates.settings
    heads = checked_heads(problem, settings)
    groupings = published_groupings(estimates, settings)
    rule = withhold(estimates, settings.suppress_below, groupings)
    measures = pooled_measures(heads, outcome, rule) if heads else None
    tallies = PublishedTallies(problem, outcome, measures, rule)
    sums = published_sums(tallies, heads, rule, groupings)
    total = sums.total
    lower, upper = (
        np.where(rule.hidden, np.nan, ends / sums.typical)
        for ends in (outcome.relative_lower, outcome.relative_upper)
    )
    areas = estimates.fresh_areas().assign(relative_rate=outcome.relative_rate / sums.typical)
    areas.loc[rule.hidden, areas.columns.drop(problem.keys)] = np.nan
    if heads:
        counts = areas[["estimate", "lower", "upper"]].to_numpy()
        areas[list(rate_columns(["incidence"]))] = counts * (heads.per / heads.exposure)[:, None]
    areas, about_kept = screen_kept(
        with_kept(areas, problem, settings), problem, settings, rule.hidden
    )
    changes, about_changes = published_changes(tallies, groupings)
    repeated = repeat_checks(findings, problem, rule)
    found = screen_findings(findings, problem, rule, repeated)
    publication = Publication(
        command=fitted.command,
        topic=estimates.topic,
        method=estimates.method,
        direction=fitted.direction,
        converged=outcome.converged,
        level_from=outcome.level_from,
        confidence=fitted.confidence,
        model={key: getattr(fitted, key) for key in fitted.model_keys},
        anchors=len(problem.anchors),
        suppress_below=settings.suppress_below,
        id_column=problem.id_column,
        time_column=problem.time_column,
        count_column=problem.count_column,
        periods=problem.periods,
        areas=areas,
        rows=Rows(
            place=problem.node,
            period=problem.period,
            exposure=problem.exposure,
            withheld=rule.hidden,
            suppressed=(problem.low < problem.high) & ~rule.hidden,
            relative_lower=lower,
            relative_upper=upper,
            like_overall=(lower <= total["relative_rate"]) & (total["relative_rate"] <= upper),
            audited=_audited(problem),
        ),
        places=_places(problem, settings.label),
        total=total,
        left_out=int(rule.left_out.sum()),
        totals=sums.totals,
        lines=sums.lines,
        strata=problem.strata,
        profile=sums.profile,
        per=heads.per if heads else None,
        standard=heads.standard.name if heads and heads.standard else None,
        changes=changes,
        coefficients=screen_coefficients(outcome.coefficients, problem, rule),
        effects=screen_effects(outcome.effects, problem, rule),
        checks=screen_checks(findings.checks, rule),
        findings=found,
        studies={name: screen_study(name, it, problem, rule) for name, it in studies.items()},
        notices=(
            *screen_notices(estimates.notices, problem, rule, found.get("breaks"), repeated),
            *explain(problem, rule),
            *about_kept,
            *sums.notices,
            *about_changes,
        ),
        sources=outcome.sources,
        details=outcome.details,
        versions={
            "groud": __version__,
            "Python": platform.python_version(),
            **{name: version(name.lower()) for name in ("NumPy", "SciPy", "pandas")},
        },
        inputs=published_inputs(problem.inputs, settings.suppress_below),
    )
    return only_declared(estimates.present(publication), problem.keys)


def _audited(problem: Problem) -> Bools:
    audited = np.zeros(len(problem.node), dtype=bool)
    for anchor in problem.anchors:
        if np.ptp(problem.node[anchor.rows]) == 0:
            audited[anchor.rows] = True
    return audited


def _places(problem: Problem, label: str | None) -> Places:
    first_rows = np.unique(problem.node, return_index=True)[1]
    label = label and find_column(problem.table, label)
    names = names_in(problem.table, problem.id_column, label, first_rows)
    links = sparse.triu(problem.graph.adjacency, k=1, format="coo")
    return Places(
        ids=np.asarray(problem.graph.ids).tolist(),
        names=names if any(names) else None,
        polygons=problem.polygons,
        crs=problem.graph.crs if problem.polygons is None else problem.crs,
        points=problem.points,
        links=np.column_stack([links.row, links.col]),
        dropped=problem.dropped,
    )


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

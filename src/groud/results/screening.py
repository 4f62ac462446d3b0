"""Messages, diagnostics, effects and studies without what they would tell of withheld counts."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from groud.arrays import Bools
from groud.diagnostics.baseline import counted_rows, from_covariates
from groud.diagnostics.break_words import describe_breaks
from groud.diagnostics.check import Check
from groud.diagnostics.run import GROUP_AND_PERIOD_CODES, group_and_period_checks
from groud.errors import Notice, counted, name_some, note
from groud.findings import Findings, Study
from groud.io.cells import as_text
from groud.io.table import fold
from groud.outcome import grouping_of
from groud.prepare.problem import Problem
from groud.report.numbers import significant
from groud.results.incomplete import MOST_LACKING
from groud.results.withholding import Withholding

# That some count is zero says too much when only a few rows could be meant.
_ABOUT_ZEROS = ("zero-counts", "predictive-zeros")
_CROWD = 10
# Shown counts outweigh withheld ones when they are this many times what those could be.
_OUTWEIGHS = 10


def screen_notices(
    notices: Iterable[Notice],
    problem: Problem,
    rule: Withholding,
    breaks: pd.DataFrame | None = None,
    repeated: Iterable[Check] = (),
) -> tuple[Notice, ...]:
    """`breaks` is the screened table, and `repeated` comes from `repeat_checks`."""
    if rule.least is None:
        return tuple(notices)

    def restated(notice: Notice) -> str:
        message = notice.without_counts or notice.message
        if notice.code == "reporting-break":
            named = breaks is not None and len(breaks)
            return f"{describe_breaks(problem, breaks)} {message}" if named else message
        if notice.code in GROUP_AND_PERIOD_CODES:
            if not rule.hidden.any():
                return notice.message
            return next((c.notice().message for c in repeated if c.code == notice.code), message)
        if not notice.areas:
            return message
        rows = problem.first_rows(notice.areas)
        names = problem.area_names(rows[_on_show(problem, rule)[problem.node[rows]]])
        return f"{message} Among the areas on show: {name_some(names)}." if names else message

    return tuple(
        Notice(notice.code, restated(notice), notice.level)
        for notice in notices
        if notice.code not in _telling_codes(rule)
    )


def repeat_checks(findings: Findings, problem: Problem, rule: Withholding) -> list[Check]:
    """Those findings about groups and periods that stand if withheld counts are only a range."""
    codes = {notice.code for notice in findings.notices}.intersection(GROUP_AND_PERIOD_CODES)
    if not codes or rule.least is None or not rule.hidden.any():
        return []
    low = np.where(rule.hidden & ~np.isnan(problem.low), 0, problem.low)
    high = np.where(rule.hidden & ~np.isnan(problem.low), rule.least - 1, problem.high)
    public = replace(problem, low=low, high=high)
    rows = counted_rows(public)
    if not low[rows].any():
        return []
    checks = group_and_period_checks(public, rows, from_covariates(public, rows))
    return [check for check in checks if check and check.flagged and check.code in codes]


def screen_findings(
    findings: Findings, problem: Problem, rule: Withholding, repeated: Iterable[Check] = ()
) -> dict[str, pd.DataFrame]:
    """Keep what rests on shown counts, less the figures that a withheld one went into."""
    screened = dict(findings.tables)
    for name, table in findings.tables.items():
        if not rule.hidden.any() or problem.id_column not in table or table.empty:
            continue
        if name == "breaks":
            screened[name] = _screen_breaks(table, problem, rule)
            continue
        if name == "departures":
            screened[name] = next((c.table for c in repeated if c.table is not None), table[:0])
            continue
        nodes = problem.node[problem.first_rows(table[problem.id_column])]
        mixed = np.isin(nodes, problem.node[rule.hidden])
        figures = {column: table[column].mask(mixed) for column in table.select_dtypes(float)}
        screened[name] = table.assign(**figures)[_on_show(problem, rule)[nodes]]
    return screened


def _on_show(problem: Problem, rule: Withholding) -> Bools:
    """By node: the area has no withheld count, or none that could matter beside its others."""
    shown = np.bincount(problem.node, np.where(rule.hidden, 0, np.nan_to_num(problem.low)))
    return np.asarray(
        shown >= _OUTWEIGHS * (rule.least or 0) * np.bincount(problem.node, rule.hidden)
    )


def _screen_breaks(table: pd.DataFrame, problem: Problem, rule: Withholding) -> pd.DataFrame:
    least = rule.least or 0
    shape = (len(problem.graph.ids), len(problem.periods))
    shown, hidden = np.zeros(shape), np.zeros(shape, dtype=bool)
    np.add.at(shown, (problem.node, problem.period), np.nan_to_num(problem.low) * ~rule.hidden)
    hidden[problem.node[rule.hidden], problem.period[rule.hidden]] = True
    nodes = problem.node[problem.first_rows(table.iloc[:, 0])]
    after = pd.Index(problem.periods).get_indexer(table.iloc[:, 1])
    sides = (nodes, np.array([after - 1, after]))
    # From twice the threshold, a fall to any withheld count is a step: that tells nothing of it.
    evident = ~hidden[sides].any(axis=0) | (shown[sides].max(axis=0) >= 2 * least)

    number, factor = pd.factorize(table.iloc[:, 2])[0], table.iloc[:, 4].to_numpy(dtype=float)
    mixed = np.bincount(number, hidden[nodes].any(axis=1)) > 0
    smaller_side = np.min([np.bincount(number, side) for side in shown[sides]], axis=0)
    rough = np.where((smaller_side >= _OUTWEIGHS * least)[number], significant(factor, 1), np.nan)
    screened = table.copy()
    screened.iloc[:, 4] = np.where(mixed[number], rough, factor)
    return screened[evident]


def screen_effects(effects: pd.DataFrame, problem: Problem, rule: Withholding) -> pd.DataFrame:
    """A level keeps its numbers only if it is found on some row that is shown."""
    screened = effects.copy()
    spellings = {fold(column): column for column in problem.table}
    for term in effects["term"].unique() if rule.hidden.any() else ():
        if (grouping := grouping_of(term)) is None:
            continue
        names = [grouping] if grouping in problem.table else grouping.split(":")
        columns = [spellings.get(fold(name.strip("` "))) for name in names]
        levels: set[str] = set()
        if None not in columns:
            shown = problem.table.loc[~rule.hidden, columns].drop_duplicates()
            cells = (as_text(shown.iloc[:, at]) for at in range(len(columns)))
            levels = {":".join(parts) for parts in zip(*cells, strict=True)}
        if columns == [problem.time_column]:  # the table has the user's spelling of each period
            levels |= {problem.periods[at] for at in np.unique(problem.period[~rule.hidden])}
        lines = (effects["term"] == term) & ~effects["at"].astype(str).isin(levels)
        screened.loc[lines, ["estimate", "lower", "upper"]] = np.nan
    return screened


def screen_checks(checks: pd.DataFrame, rule: Withholding) -> pd.DataFrame:
    """A statistic may be one area's score, or the number of zeros."""
    if not rule.hidden.any():
        return checks
    kept = checks[~checks["code"].isin(_telling_codes(rule))].reset_index(drop=True)
    return kept.assign(statistic=np.nan, p_value=np.nan)


def screen_study(study: Study, problem: Problem, rule: Withholding) -> Study:
    table, areas = study.table, study.areas
    if rule.left_out.any():  # a grand total here, less the published one, is the rows left out
        table = table.drop(columns=list(study.count_columns), errors="ignore")
    if problem.id_column in table and rule.hidden.any():  # a plan: its areas stay, without figures
        shown = np.asarray(problem.graph.ids)[_on_show(problem, rule)]
        figures = table.select_dtypes(float)
        table = table.assign(**figures.where(table[problem.id_column].isin(shown), axis=0))
    if areas is not None:
        areas = areas[~_about_hidden_rows(areas, problem, rule)]
    notices = screen_notices(study.notices, problem, rule)
    return replace(study, table=table, areas=areas, notices=notices, result=None)


def _about_hidden_rows(table: pd.DataFrame, problem: Problem, rule: Withholding) -> Bools:
    keys = [key for key in problem.keys if key in table.columns]
    if problem.id_column not in keys or not rule.hidden.any():
        return np.zeros(len(table), dtype=bool)
    hidden = pd.MultiIndex.from_frame(problem.table.loc[rule.hidden, keys].astype(str))
    return np.asarray(pd.MultiIndex.from_frame(table[keys].astype(str)).isin(hidden))


def explain(problem: Problem, rule: Withholding) -> list[Notice]:
    if not rule.hidden.any():
        return []
    noun = "row" if problem.periods or problem.strata else "area"
    message = (
        f"Counts below {rule.least:,} are withheld, with everything estimated from them: "
        f"{counted(int(rule.hidden.sum()), noun)}."
    )
    if rule.left_out.any():
        message += (
            f" Totals leave out {rule.left_out.sum():,} of these, which subtraction would "
            "otherwise reveal. Intervals allow for them, and a figure that they could raise by "
            f"over {MOST_LACKING:.0%} is withheld."
        )
    return [note("counts-withheld", message)]


def _telling_codes(rule: Withholding) -> tuple[str, ...]:
    return _ABOUT_ZEROS if rule.hidden.sum() < _CROWD else ()

"""A study's tables and verdict, as far as they are declared safe beside withheld counts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from groud.arrays import Bools
from groud.errors import Notice, name_some, note
from groud.findings import Study
from groud.prepare.problem import Problem
from groud.results import declared
from groud.results.screening import on_show, screen_notices, with_columns
from groud.results.withholding import Withholding


def screen_study(name: str, study: Study, problem: Problem, rule: Withholding) -> Study:
    study = replace(study, result=None)
    if rule.least is None:
        return study
    blind = not rule.hidden.any() or (study.blind_below or 0) >= rule.least
    columns = {*problem.keys, *declared.STUDY_COLUMNS.get(name, ())}
    columns |= declared.BLIND_COLUMNS.get(name, set()) if blind else set()
    # A grand total here, less the published one, would be the rows left out.
    totals = {*study.count_columns} if rule.left_out.any() else set()
    table = with_columns(study.table, columns - totals)
    table = table.round(dict.fromkeys(declared.ROUNDED_COLUMNS, 2))
    if problem.id_column in table:
        table = _without_figures_of_withheld(table, problem, rule)
    if table.select_dtypes("number").empty:
        table = pd.DataFrame()
    areas = study.areas
    if areas is not None:
        areas = with_columns(areas[~_about_hidden_rows(areas, problem, rule)], columns)
        areas = areas.round(dict.fromkeys(declared.ROUNDED_COLUMNS, 2))
    if name not in declared.STUDY_COLUMNS or (name in declared.BLIND_COLUMNS and not blind):
        study = _without_verdict(study, rule.least)
    verdicts = study.verdict.splitlines()  # a warning that repeats one is as safe as it is
    notices = (
        replace(it, without_counts=it.message) if it.message in verdicts else it
        for it in study.notices
    )
    return replace(study, table=table, areas=areas, notices=screen_notices(notices, problem, rule))


def _without_verdict(study: Study, least: int) -> Study:
    codes = name_some(dict.fromkeys([study.code, *study.codes.values()]), 9)
    message = (
        "This study saw counts that are now withheld, so most of its figures are withheld too. For "
        f"them, run it again with --suppress-below {least}."
    )
    others: list[Notice] = [it for it in study.notices if it.code != "study-withheld"]
    notices = (*others, note("study-withheld", message))
    return replace(study, verdict=f"Its verdict, in codes: {codes}.", notices=notices)


def _without_figures_of_withheld(
    table: pd.DataFrame, problem: Problem, rule: Withholding
) -> pd.DataFrame:
    """A plan keeps its areas. A cost may be the sum of an area's counts."""
    nodes = problem.node[problem.first_rows(table[problem.id_column])]
    shown, whole = on_show(problem, rule)[nodes], ~np.isin(nodes, problem.node[rule.hidden])
    figures = table.select_dtypes(float)
    return table.assign(**{it: table[it].where(whole if it == "cost" else shown) for it in figures})


def _about_hidden_rows(table: pd.DataFrame, problem: Problem, rule: Withholding) -> Bools:
    keys = [key for key in problem.keys if key in table.columns]
    if problem.id_column not in keys or not rule.hidden.any():
        return np.zeros(len(table), dtype=bool)
    hidden = pd.MultiIndex.from_frame(problem.table.loc[rule.hidden, keys].astype(str))
    return np.asarray(pd.MultiIndex.from_frame(table[keys].astype(str)).isin(hidden))

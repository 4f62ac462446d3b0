"""The studies' tables in the reader's words, for the report and the terminal. Files keep codes."""

import re

import pandas as pd

# A heading, and the style of the numbers where it is not a plain decimal.
COLUMNS = {
    "error": ("Typical error of an area (log scale)", None),
    "against_multiplier": ("Error against one multiplier", "times"),
    "relative_l1": ("Cases misplaced, as a share of the true total", "percent"),
    "coverage": ("Truths inside their interval", "percent"),
    "total": ("Corrected total", "count"),
    "lower": ("Its interval, from", "count"),
    "upper": ("to", "count"),
    "rate": ("Share reported", "percent"),
    "total_change": ("Total moves by", "signed"),
    "area_change": ("Typical area moves by", "percent"),
    "largest_change": ("Largest move of an area", "percent"),
    "rank_corr": ("Order of counts kept (of 1)", None),
    "top_kept": ("Top tenth of counts kept", "percent"),
    "rate_corr": ("Order of shares reported kept (of 1)", None),
    "worst_kept": ("Worst tenth of rates kept", "percent"),
    "cost": ("Cost", "plain"),
    "present_width": ("Width now", "count"),
    "expected_width": ("Width to expect", "count"),
    "relative_width": ("As a share of the estimate", "percent"),
    "narrowing": ("Narrower by", "percent"),
    "scope": ("Counts of", None),
    "score": ("Error (interval score)", None),
    "against_blended": ("Error against the blended ladder", "times"),
    "coverage_50": ("Inside their 50% interval", "percent"),
    "bias": ("Estimates high or low by", "signed"),
}
_ASSUMPTIONS = {
    "as fitted": "As fitted",
    "rate": "Overall share reported",
    "share": "Differences put down to reporting",
    "reporting": "Not reporting alone",
    "lambdas": "Strength of smoothing",
    "graph": "Neighbours",
}
_SETTING = re.compile(r"(\d[\d.e+-]*)(?::(\d[\d.e+-]*))?( \*)?")


def with_scenarios_named(table: pd.DataFrame) -> pd.DataFrame:
    """Without empty columns, and with one for `assumption` and `setting`."""
    if "horizon" in table:
        table = _backtest_in_brief(table)
    table = table.dropna(axis="columns", how="all")
    if not {"assumption", "setting"} <= set(table.columns):
        return table
    names = list(map(scenario_name, table["assumption"], table["setting"].fillna("")))
    table = table.assign(assumption=names).drop(columns="setting")
    return table.rename(columns={"assumption": "scenario"})


def _backtest_in_brief(table: pd.DataFrame) -> pd.DataFrame:
    """Every method overall, and the nowcast by horizon."""
    horizon = table["horizon"].map("{:.0f}".format).where(table["horizon"].notna(), "all")
    all_dates = table["as_of"].isna() | (table["as_of"] == "")  # as a saved table is read back
    shown = all_dates & ((horizon == "all") | (table["method"] == "groud"))
    brief = table.assign(horizon=horizon)[shown].sort_values("scope", kind="stable")
    return brief[["method", *brief.columns.drop(["method", "as_of"])]]


def scenario_name(assumption: str, setting: str) -> str:
    name = _ASSUMPTIONS.get(assumption, capitalised(assumption))
    return f"{name}: {spelled_out(assumption, setting)}" if setting else name


def spelled_out(assumption: str, setting: str) -> str:
    """A setting that is in the notation of its flag, in words."""
    if assumption == "lambdas" and setting == "auto":
        return "chosen from the data"
    if not (parts := _SETTING.fullmatch(setting)):
        return setting
    first, second, mark = float(parts[1]), float(parts[2] or parts[1]), parts[3] or ""
    spelled = {
        "rate": f"{100 * first:.4g}%",
        "share": f"{first:.0%} of the regional, {second:.0%} of the local",
        "lambdas": f"{first:g} over neighbours, {second:g} towards the covariates",
    }
    return spelled[assumption] + mark if assumption in spelled else setting


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

"""What survives the scenarios. Each function takes their rows of the sensitivity table."""

import numpy as np
import pandas as pd

from groud.study_words import spelled_out
from groud.validation.verdicts import Verdict

# A ranking is stable while every scenario reaches both.
_STABLE_CORRELATION, _STABLE_TENTH = 0.9, 0.7
_UNMOVED = 0.01
_CONDITIONS = {
    "rate": "if the overall reporting rate is {}",
    "share": "if reporting explains {} differences",
    "reporting": "if {}",
    "proxy": "with the proxy {}",
    "lambdas": "with other smoothing ({})",
    "graph": "with other neighbours ({})",
}


def about_size(table: pd.DataFrame, *, with_level: bool) -> Verdict:
    totals = table["total_change"]
    total = (
        "There is no total to publish, since this fit has no level. The rows for the overall rate "
        "show what an assumed one would give."
    )
    if with_level and totals.abs().max() < _UNMOVED:
        total = f"No assumption tried moves the total by as much as {_UNMOVED:.0%}."
    elif with_level:
        down, up = min(totals.min(), 0), max(totals.max(), 0)
        total = (
            f"With the total, say that other assumptions move it by {down:+z.0%} to {up:+z.0%}. "
            f"It moves most {_condition(_greatest(table, totals.abs()))}."
        )
    pattern = table[table["assumption"] != "rate"]
    moved = _greatest(table, (pattern if len(pattern) else table)["area_change"])
    areas = (
        f"Apart from the overall rate, single areas move most {_condition(moved)}: a typical one "
        f"by {moved['area_change']:.0%}, and one by {moved['largest_change']:,.0%}."
    )
    return Verdict("", f"{total} {areas}")


def about_counts(table: pd.DataFrame, *, per_head: bool) -> Verdict:
    ranking = "a ranking of areas by corrected count" + " per head" * per_head
    return _about_ranking(table, ranking, "rankings", ("rank_corr", "top_kept"), "top")


def about_rates(table: pd.DataFrame, *, differ: bool) -> Verdict:
    if not differ:
        text = "There is no ranking by reporting rate to publish: the fit's rates hardly differ."
        return Verdict("rates-alike", text)
    ranking = "a ranking of areas by reporting rate"
    return _about_ranking(table, ranking, "rate-rankings", ("rate_corr", "worst_kept"), "worst")


def _about_ranking(
    table: pd.DataFrame, ranking: str, code: str, columns: tuple[str, str], end: str
) -> Verdict:
    """A scenario in which all areas are alike has no figures, and keeps nothing of the order."""
    correlation, kept = (table[column].fillna(0) for column in columns)
    unstable = (correlation < _STABLE_CORRELATION) | (kept < _STABLE_TENTH)
    if not unstable.any():
        text = (
            f"You may publish {ranking}. In the worst case tried, the order is kept at "
            f"{correlation.min():.2f} of 1, and {kept.min():.0%} of the {end} tenth stay there."
        )
        return Verdict(f"{code}-stable", text)
    worst = _greatest(table, -correlation[unstable])
    change = "areas no longer differ"
    if not np.isnan(worst[columns[0]]):
        change = (
            f"the order is kept at {worst[columns[0]]:z.2f} of 1, and {worst[columns[1]]:.0%} of "
            f"the {end} tenth stay there"
        )
    text = (
        f"Do not publish {ranking}: it rests on assumptions. For example, {_condition(worst)}, "
        f"{change}."
    )
    return Verdict(f"{code}-sensitive", text, f"{code}-sensitive")


def _greatest(table: pd.DataFrame, values: pd.Series) -> pd.Series:
    return table.loc[values.fillna(-np.inf).idxmax()]


def _condition(row: pd.Series) -> str:
    setting = spelled_out(row["assumption"], row["setting"])
    if row["assumption"] == "share":
        setting = setting.replace(", ", " and ")
    return _CONDITIONS[row["assumption"]].format(setting)

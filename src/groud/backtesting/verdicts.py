"""What the replays say: is the nowcast better than its rivals, and do its intervals hold?

One date's errors hang together, so chance is judged by how the dates differ.
"""

import numpy as np
import pandas as pd
from scipy import special

from groud.backtesting.replay import GROUD, UNCORRECTED
from groud.errors import counted
from groud.validation.verdicts import Verdict

_FEWEST_DATES = 3
_SURE = 0.95  # one-sided
_WORTHWHILE = 0.03  # a smaller difference in score or coverage is not worth acting on


def about_scores(lines: pd.DataFrame, subject: str) -> Verdict:
    """`lines` has the sums of one scope by date, method and horizon."""
    scores = lines.pivot_table("score", "as_of", "method", "sum")
    own, rivals = scores[GROUD], scores.drop(columns=GROUD)
    best = min(rivals, key=lambda name: (rivals[name].sum(), name != UNCORRECTED))
    rival = "the reports as they stood" if best == UNCORRECTED else f"the {best}"
    if not rivals[UNCORRECTED].any():
        text = f"For {subject}, no report came late on these dates, so no nowcast was needed."
        return Verdict("nothing-late", text)
    ratio = own.sum() / max(rivals[best].sum(), 1e-9)
    figure = f"its error is {ratio:.2f} times that of {rival}"
    if best != UNCORRECTED:
        raw = own.sum() / rivals[UNCORRECTED].sum()
        figure += f", and {raw:.2f} times that of the reports as they stood"
    dates, gap = counted(len(own), "date"), own - rivals[best]
    if len(own) < _FEWEST_DATES:
        return Verdict("too-few-dates", f"For {subject}, {dates} can prove nothing: {figure}.")
    clear = abs(gap.mean()) > _margin(gap) and abs(ratio - 1) > _WORTHWHILE
    if clear and ratio < 1:
        text = f"For {subject}, the nowcast beats every simpler method: {figure}."
        return Verdict("nowcast-better", text)
    if clear:
        text = f"For {subject}, prefer a simpler method. The nowcast does clearly worse: {figure}."
        return Verdict("simpler-better", text, "backtest-lost")
    if ratio < 1 - 3 * _WORTHWHILE:
        text = f"For {subject}, the nowcast leads, but on {dates} that may be chance: {figure}."
        return Verdict("inconclusive", text)
    text = f"For {subject}, a simpler method does as well, as far as {dates} can tell: {figure}."
    return Verdict("simpler-as-good", text)


def about_coverage(lines: pd.DataFrame, subject: str, confidence: float) -> Verdict:
    dates = lines[lines["method"] == GROUD].groupby("as_of")[["covered", "counts"]].sum()
    share = dates["covered"].sum() / dates["counts"].sum()
    found = f"{100 * confidence:g}% intervals for {subject} held {share:.0%} of the final counts"
    if share >= confidence - _WORTHWHILE:
        return Verdict("intervals-hold", f"The {found}.")
    by_chance = special.ndtri(_SURE) * np.sqrt(
        confidence * (1 - confidence) / dates["counts"].sum()
    )
    if len(dates) > 1:
        by_chance = max(by_chance, _margin(dates["covered"] / dates["counts"]))
    if share + by_chance >= confidence:
        text = f"The {found}. That is too few, but may be chance: replay more dates."
        return Verdict("intervals-doubtful", text)
    text = f"The intervals are too narrow: {found}. Say so if you publish them."
    return Verdict("intervals-too-narrow", text, "intervals-too-narrow")


def _margin(by_date: pd.Series) -> float:
    """How far their mean may lie from the true one, by Student's t.

    Dates that are close together share their errors. So the sample size is the effective one, from
    the first autocorrelation.
    """
    size, centred = len(by_date), (by_date - by_date.mean()).to_numpy()
    alike = max(centred[1:] @ centred[:-1] / max(centred @ centred, 1e-300), 0)
    effective = max(size * (1 - alike) / (1 + alike), 2)
    return float(special.stdtrit(effective - 1, _SURE) * by_date.std() / np.sqrt(effective))

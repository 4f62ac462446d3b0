"""Periods that are blank, or hold a tiny part of what the periods beside them predict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from groud.arrays import Bools, Floats
from groud.diagnostics.check import Check
from groud.diagnostics.contrasts import ordinary_change, scores
from groud.diagnostics.series import Series, about_shortfall, name_periods
from groud.prepare.problem import Problem

_FALSE_ALARMS = 0.01  # per panel
_TINY = 0.1
_MANY_CASES = 30
_WINDOW = 3  # periods on each side


def empty_periods(problem: Problem, series: Series) -> tuple[Check, Bools]:
    """The check, and which periods it names."""
    cases, due = series.total(series.low), series.total(series.due)
    areas = series.total(np.ones(len(series.due)))
    blank = (areas <= _TINY * np.median(areas)) & (due <= _TINY * np.median(due))
    tiny, greatest = np.zeros(series.periods, dtype=bool), 0.0
    limit = -special.ndtri(_FALSE_ALARMS / series.periods)
    places = np.flatnonzero(~blank)
    sums = np.array([cases[places], due[places]])
    spread = _spread(sums)
    for start, end, level, beside in _troughs(sums):
        run = np.isin(series.period, places[start:end])
        # A suppressed range tells something only where far more than it was due.
        run &= (series.low == series.high) | (series.high <= _TINY * level * series.due)
        seen, predicted = series.high[run].sum(), level * series.due[run].sum()
        if predicted > 0 and seen <= _TINY * predicted:
            compared = np.array([beside, beside, seen, predicted])
            score = -float(scores(compared, spread)[1])
            greatest = max(greatest, score)
            tiny[places[start:end]] |= score > limit
    zero = tiny & (series.total(series.high) == 0)
    kinds = {
        "Every count is 0 in {}.": zero,
        "Reports in {} are under a tenth of what the periods beside predict.": tiny & ~zero,
        "There is no count for {}.": areas == 0,
        "Hardly any area has a count for {}.": blank & (areas > 0),
    }
    detail = " ".join(
        sentence.format(name_periods(problem, np.flatnonzero(which)))
        for sentence, which in kinds.items()
        if which.any()
    )
    advice = {
        "A period with next to no reports was more likely left unreported than free of cases. "
        + about_shortfall(problem): tiny.any(),
        "A period without counts is estimated from the other periods, so it cannot show a change. "
        "Leave its rows out, or publish it as a projection.": blank.any(),
    }
    message = " ".join(sentence for sentence, applies in advice.items() if applies)
    message = message or "No period is blank, or emptier than chance allows."
    p_value = 0.0 if blank.any() else min(1.0, series.periods * float(special.ndtr(-greatest)))
    check = Check("empty-period", "Empty periods", greatest, p_value, bool(detail), message, detail)
    return replace(check, periods=tuple(np.flatnonzero(tiny).tolist())), tiny | blank


def _troughs(sums: Floats) -> Iterator[tuple[int, int, float, float]]:
    """Runs of periods far below both sides: start, end, the level due, and the cases beside."""
    level = sums[0] / sums[1]
    size = len(level)
    drops = np.flatnonzero(level[1:] < _TINY * level[:-1]) + 1
    rises = np.flatnonzero(level[:-1] < _TINY * level[1:]) + 1
    for start in (0, *drops):
        highest = np.maximum.accumulate(level[start:])
        for end in (*rises[rises > start], size):
            peak = highest[end - start - 1]
            if start and peak > _TINY * level[start - 1]:
                break
            sides = [np.arange(start)[::-1][:_WINDOW], np.arange(end, size)[:_WINDOW]]
            sides = [side for side in sides if len(side)]
            # Most of a series is not the exception, unless it holds nothing at all.
            if not sides or (peak > 0 and end - start > size / 2):
                continue
            due = min(_standard(sums[:, side]) for side in sides)
            if peak > 0 and len(sides) == 1 and len(sides[0]) > 1:  # a steep trend may just go on
                nearest, second = level[sides[0][:2]]
                due *= nearest / max(nearest, second)
            if due > 0 and peak <= _TINY * due:
                yield start, end, due, due * sum(sums[1, side].sum() for side in sides)


def _standard(side: Floats) -> float:
    """The lesser level of the nearest and the typical period, so that one spike sets none."""
    level = side[0] / side[1]
    if side[0, 0] >= _MANY_CASES:  # a zero beside so many is another empty period
        level = level[level > 0]
    return float(min(level[0], np.sort(level)[(len(level) - 1) // 2]))


def _spread(sums: Floats) -> float:
    """Of the change from one period to the next, apart from the tenfold ones."""
    earlier, later = sums[0, :-1] / sums[1, :-1], sums[0, 1:] / sums[1, 1:]
    usual = np.minimum(earlier, later) >= _TINY * np.maximum(earlier, later)
    pairs = np.vstack([sums[:, :-1], sums[:, 1:]])[:, usual]
    return ordinary_change(pairs)[1] if pairs.size else 0.0

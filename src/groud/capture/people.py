"""The people behind the rows, and their odds of being missed, when some links may be lacking.

Linking changes no list's size. So unlinked records stand for as many people as that many records do
elsewhere, and their other rows are repeats.
"""

from dataclasses import replace

import numpy as np

from groud.arrays import Bools, Floats
from groud.capture.areas import Layout
from groud.capture.loglinear import LogLinear, patterns
from groud.capture.posterior import Capture, fit_capture
from groud.capture.reading import Lists

_SELDOM_NONE = 10  # records that a list would have in an area, by its share of them elsewhere


def draw_people(
    lists: Lists, layout: Layout, draws: int, rng: np.random.Generator
) -> tuple[Capture, Floats, Floats]:
    """The model of capture; then the people seen and their odds, as areas × draws."""
    faulty, on = lists.linkage.faulty, patterns(len(lists.names))[1:]
    doubted, linked = (faulty > 0) | lists.unlinked.any(axis=1), lists.counts - lists.unlinked
    at_work = _at_work(lists.counts @ on) & doubted[:, None]
    # An area's overlaps count for as much as they are likely to be sound.
    sound = linked * (1 - faulty[:, None])
    capture = others = fit_capture(LogLinear(sound), layout, draws, rng, at_work)
    logs = capture.log_odds_missed
    # Faults tend to have one cause, so the areas are faulty in the same draws.
    quantiles = (rng.permutation(draws) + 0.5) / draws
    if (partly := lists.linkage.outlying & doubted).any():
        # Missed links pass for unequal catchability, which would raise every area's estimate.
        others = fit_capture(LogLinear(sound * ~partly[:, None]), layout, draws, rng, at_work)
        mended = (quantiles < faulty[partly].mean()) & ~partly[:, None]
        logs = np.where(mended, others.log_odds_missed, logs)

    people, missed = [], []
    for counts, lacking in [
        (lists.unlinked, quantiles < 1),
        (linked, quantiles < faulty[doubted, None]),
    ]:
        rows, sizes = counts[doubted].sum(axis=1)[:, None], counts[doubted] @ on
        repeats = rows - sizes.sum(axis=1)[:, None] / others.records_per_person
        most = rows - sizes.max(axis=1)[:, None]
        chance = lacking * np.clip(repeats / np.maximum(most, 1), 0, 1)
        people.append(rows - rng.binomial(most.astype(np.int64), chance))
        log_odds = np.where(lacking, others.predicted_log_odds, logs[doubted])
        missed.append(people[-1] * np.exp(log_odds))
    seen, odds = np.repeat(lists.counts.sum(axis=1)[:, None], draws, axis=1), np.exp(logs)
    seen[doubted], odds[doubted] = sum(people), sum(missed) / sum(people)
    return replace(capture, converged=capture.converged and others.converged), seen, odds


def _at_work(sizes: Floats) -> Bools:
    """Areas × lists: whether a list has records there, or could lack them by chance."""
    usual = np.outer(sizes.sum(axis=1), sizes.sum(axis=0) / sizes.sum())
    return np.asarray((sizes > 0) | (usual < _SELDOM_NONE))

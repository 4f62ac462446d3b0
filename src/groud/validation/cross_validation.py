"""Validation against anchors: hold some out, fit with the rest, and compare."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from groud.arrays import Floats, Ints
from groud.errors import FitError, Notice, counted, name_some, note
from groud.findings import Study
from groud.jobs.run import Job
from groud.results.result import Result
from groud.settings.model import middle_rate
from groud.settings.studies import ValidationOptions
from groud.validation.area_verdicts import against_kriging, against_multiplier
from groud.validation.folds import Fold, anchor_units, make_folds, split_studies
from groud.validation.graphs import scrambled
from groud.validation.held_out import HeldOut
from groud.validation.kriging import Kriging
from groud.validation.scores import (
    FITTED,
    KRIGING,
    MULTIPLIER,
    NO_CORRECTION,
    SCRAMBLED,
    Predictions,
    Scores,
    about_intervals,
    log_error,
)
from groud.validation.subject import Subject, Variant, run_variants
from groud.validation.total import FoldSums, about_multipliers_total, about_total
from groud.validation.verdicts import joined, warnings_of

_SCRAMBLES = 3  # folds take turns, so that one lucky scramble does not decide
_FEWEST_KRIGED = 3  # anchors to learn from
_POOLED = "the other anchors' true total over their reported total"
_AREA_COLUMNS = {
    MULTIPLIER: "one_multiplier",
    SCRAMBLED: "scrambled_graph",
    FITTED: "estimate",
    KRIGING: "kriging",
}


class _Predicted(NamedTuple):
    """The anchors of one fold."""

    estimate: Floats
    covered: Floats
    summed_draws: Floats | None


def cross_validate(result: Result, options: ValidationOptions) -> Study | None:
    """None if fewer than two anchors can be predicted from other evidence."""
    problem = result.problem
    rng = np.random.default_rng(result.settings.seed)
    units = anchor_units(problem)
    folds = make_folds(problem, units, options.folds, rng)
    held = np.array([at for fold in folds for at in fold.held], dtype=np.int64)
    if len(np.unique(units[held])) < 2:
        return None
    stated, split = HeldOut(result, problem.anchors), split_studies(problem.anchors, units)
    multiplied = _multiplied(result, folds, stated)
    # Hindsight picks among the simple rules, so the fit cannot win by meeting a poor one.
    rule = min(multiplied, key=lambda it: log_error(multiplied[it], stated.truth[held]).mean())
    fits = _predict_folds(result, folds, options, rng)
    predictions = {
        NO_CORRECTION: Predictions(stated.reported[held]),
        MULTIPLIER: Predictions(multiplied[rule]),
    }
    kriged, notices = _krige(result, folds, stated, units, rng)
    predictions |= {} if kriged is None else {KRIGING: Predictions(kriged)}
    for method, parts in fits.items():
        predictions[method] = Predictions(*np.hstack([part[:2] for part in parts]))
    scores = Scores(stated.truth[held], units[held], predictions)
    sums = _fold_sums(folds, scores, multiplied[_POOLED], fits[FITTED], bool(split))
    main = against_multiplier(scores)
    others = {
        "kriging": against_kriging(scores),
        "intervals": about_intervals(scores, result.settings.confidence, flattered=bool(split)),
        "total": about_total(result, sums),
        "multiplier_total": about_multipliers_total(result, sums),
    }
    verdicts = [main, *others.values()]
    notices = [*_limits(len(problem.anchors) - len(held), split), *notices, *warnings_of(verdicts)]
    return Study(
        title="Validation against held-out anchors",
        verdict=joined(verdicts),
        method=(
            f"{counted(len(held), 'anchor')} were hidden in turn, in {len(folds)} sets (folds), "
            "and predicted from the evidence on other areas. An error of 0.1 means that a "
            f"prediction is typically about 10% off. One multiplier scales every report by {rule}, "
            "the simple rule that did best. Kriging gives an area the multiplier of audited areas "
            "that are near it or like it. The scrambled graph is this fit with random neighbours."
        ),
        table=scores.table(),
        areas=_audited_areas(result, held, scores),
        count_columns=("reported", "truth", *_AREA_COLUMNS.values()),
        code=main.code,
        notices=tuple(notices),
        codes={question: verdict.code for question, verdict in others.items()},
    )


def _limits(untested: int, split: list[str]) -> list[Notice]:
    notices = []
    if untested:
        message = (
            f"{counted(untested, 'anchor')} could not be held out, since every other anchor "
            "covers some of the same rows."
        )
        notices.append(note("anchors-not-tested", message))
    if split:
        message = (
            f"Studies are too few to hold each out whole, so the anchors of {name_some(split)} "
            "help to predict each other. That tests the differences between areas, but not the "
            "error that a study's anchors share, so the intervals count as untested."
        )
        notices.append(note("study-split", message))
    return notices


def _predict_folds(
    result: Result, folds: list[Fold], options: ValidationOptions, rng: np.random.Generator
) -> dict[str, list[_Predicted]]:
    adjacency = result.problem.graph.adjacency
    graphs = {str(turn): scrambled(adjacency, rng) for turn in range(_SCRAMBLES)}
    numbers = range(len(folds))
    # Jobs on the same graph follow each other, so that a worker can reuse its first step.
    jobs = [Job(f"{FITTED} {at}", (None, at, folds[at])) for at in numbers] + [
        Job(f"{SCRAMBLED} {at}", (str(turn), at, folds[at]))
        for turn in range(_SCRAMBLES)
        for at in numbers[turn::_SCRAMBLES]
    ]
    finished = run_variants(_predict, jobs, Subject(result.problem, graphs), options, "Validating")
    # Scoring only the folds that worked would flatter the fit.
    if failed := [job for job in finished if job.error]:
        raise FitError(f"A fold could not be fitted, so there is no verdict. {failed[0].error}")
    values = {job.key: job.value for job in finished}
    return {method: [values[f"{method} {at}"] for at in numbers] for method in (SCRAMBLED, FITTED)}


def _predict(subject: Subject, job: tuple[str | None, int, Fold]) -> _Predicted:
    graph, number, fold = job
    anchors = subject.problem.anchors
    result = subject.fit(Variant(graph), [anchors[at] for at in fold.training])
    held = HeldOut(result, [anchors[at] for at in fold.held])
    rng = np.random.default_rng([result.settings.seed, number])
    return _Predicted(held.estimates(), held.covered(rng), held.summed_draws(rng))


def _multiplied(result: Result, folds: list[Fold], anchors: HeldOut) -> dict[str, Floats]:
    """The held anchors' reports times one multiplier, by each simple rule."""
    rate, reports, truths = result.settings.rate, anchors.reported, anchors.truth
    stated = 1.0 if rate is None else 1 / middle_rate(rate)
    pooled, median, typical = [], [], []
    for fold in folds:
        usable = [at for at in fold.training if reports[at] > 0]
        ratios = truths[usable] / reports[usable] if usable else np.array([stated])
        training = list(fold.training)
        pooled.append(truths[training].sum() / reports[training].sum() if usable else stated)
        median.append(np.median(ratios))
        typical.append(np.exp(np.log(ratios[ratios > 0]).mean()) if ratios.any() else 0.0)
    rules = {
        _POOLED: pooled,
        "the median of the other anchors' multipliers": median,
        "the geometric mean of the other anchors' multipliers": typical,
    }
    if rate is not None:
        rules["the number that the stated rate implies"] = [stated] * len(folds)
    held = np.concatenate([reports[list(fold.held)] for fold in folds])
    sizes = [len(fold.held) for fold in folds]
    return {name: held * np.repeat(rule, sizes) for name, rule in rules.items()}


def _krige(
    result: Result, folds: list[Fold], anchors: HeldOut, units: Ints, rng: np.random.Generator
) -> tuple[Floats | None, list[Notice]]:
    with threadpool_limits(1):
        kriging = Kriging(result.problem, result.outcome.filled, anchors.members)
        known = rng.permutation(np.lexsort([anchors.truth, units]))[: kriging.capacity]
        kriging.know(known, anchors.truth[known], anchors.sd[known])
        if min(kriging.learns_from(np.array(fold.training)) for fold in folds) < _FEWEST_KRIGED:
            message = f"Kriging is left out: some fold leaves it under {_FEWEST_KRIGED} anchors."
            return None, [note("kriging-limited", message)]
        found = [kriging.predict(np.array(fold.held), np.array(fold.training)) for fold in folds]
    message = f"Kriging learned from a random {len(known):,} of the {len(units):,} anchors."
    return np.concatenate(found), [note("kriging-limited", message)] * (len(known) < len(units))


def _fold_sums(
    folds: list[Fold], scores: Scores, multiplied: Floats, fits: list[_Predicted], split: bool
) -> FoldSums:
    """Of the layer with the most anchors, since a region and its areas would count twice."""
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.held) for fold in folds])
    layers = np.array([fold.layer for fold in folds])
    chosen = layers == np.bincount(layers[fold_of]).argmax()
    columns = scores.truth, scores.predictions[FITTED].estimate, multiplied
    truth, estimate, multiplier = (np.bincount(fold_of, column)[chosen] for column in columns)
    draws = [fit.summed_draws for fit in fits if fit.summed_draws is not None]
    units = len(np.unique(scores.units[chosen[fold_of]]))
    return FoldSums(
        truth, estimate, multiplier, np.array(draws)[chosen] if draws else None, units, split
    )


def _audited_areas(result: Result, held: Ints, scores: Scores) -> pd.DataFrame | None:
    """The held-out predictions of anchors on a single row."""
    problem = result.problem
    single = np.array([len(problem.anchors[at].rows) == 1 for at in held])
    if not single.any():
        return None
    rows = np.concatenate([problem.anchors[at].rows for at in held[single]])
    found = scores.predictions
    table = (
        problem.table[problem.keys]
        .iloc[rows]
        .assign(
            reported=problem.reported[rows],
            truth=scores.truth[single],
            **{
                column: found[method].estimate[single]
                for method, column in _AREA_COLUMNS.items()
                if method in found
            },
        )
    )
    return table.iloc[np.argsort(rows, kind="stable")].reset_index(drop=True)

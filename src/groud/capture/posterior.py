"""Joint draws of the odds that a person in each area is on no list."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints, batches
from groud.capture import priors
from groud.capture.areas import Layout
from groud.capture.averaging import average
from groud.capture.loglinear import LogLinear
from groud.capture.mode import Mode

_CHAINS = 25
# With so many areas × lists × terms, chains share a few draws of the sds, which are well known.
_LARGE, _FEW_POINTS = 200_000, 5


@dataclass(frozen=True)
class Capture:
    """With no interaction of all the lists. The last axis is draws."""

    log_odds_missed: Floats  # by area
    log_odds_ratios: Floats  # by pair of lists
    interacts: Bools  # by pair: whether it has a term of its own in the draw's model
    catchability: Ints
    area_sds: Floats  # smooth, local, and each list's own
    # For the areas whose linkage is in doubt, as the other areas predict them.
    predicted_log_odds: Floats
    records_per_person: Floats
    converged: bool


def fit_capture(
    model: LogLinear,
    layout: Layout,
    draws: int,
    rng: np.random.Generator,
    at_work: Bools | None = None,
) -> Capture:
    """`at_work` is areas × lists: the lists that work in each area which is to be predicted."""
    at_work = np.zeros((len(model.seen), model.lists), dtype=bool) if at_work is None else at_work
    mode = Mode(model, layout)
    points = _FEW_POINTS if mode.size > _LARGE else _CHAINS
    scores = np.repeat(mode.plausible_scores(points, rng), _CHAINS // points, axis=0)
    distinct, point_of = np.unique(scores, axis=0, return_inverse=True)
    given_sds = [mode.at(it) for it in distinct]
    likelihoods = [(it.precision, it.linear) for it in given_sds]
    precision, linear = (np.array(it)[point_of.ravel()] for it in zip(*likelihoods, strict=True))
    models = average(model, precision, linear, -(-draws // _CHAINS), rng)

    # In random order, so that a draw's place says nothing of its chain.
    chain, turn = np.divmod(rng.permutation(models.catchability.size)[:draws], len(models.theta[0]))
    theta, areas = models.theta[chain, turn].T, len(model.seen)
    missed = np.empty((areas, draws), np.float32)
    doubted = np.flatnonzero(at_work.any(axis=1))
    predicted = np.empty((2, len(doubted), draws))
    for point, at in enumerate(given_sds):
        columns = np.flatnonzero(point_of.ravel()[chain] == point)
        for part in batches(len(columns), areas * model.lists):
            these = theta[:, columns[part]]
            effects = at.effects(these, rng)
            missed[:, columns[part]] = -model.log_odds_seen(these, effects.total)
            if len(doubted):
                u = at.predicted(effects, doubted, rng)
                u += rng.normal(0, priors.UNLINKED_SD, u.shape[-1])
                predicted[0][:, columns[part]] = -model.log_odds_seen(these, u)
                predicted[1][:, columns[part]] = model.records_per_person(
                    these, u, at_work[doubted]
                )
    return Capture(
        log_odds_missed=missed,
        log_odds_ratios=model.log_odds_ratios(theta),
        interacts=models.included[chain, turn].T[model.pair_terms],
        catchability=models.catchability[chain, turn],
        area_sds=priors.AREA_SD.quantile(scores[chain].T),
        predicted_log_odds=predicted[0],
        records_per_person=predicted[1],
        converged=mode.converged,
    )

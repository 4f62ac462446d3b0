"""Learn step 1's standard deviations together with the Gaussian sites that stand in for the counts.

Each round makes one factorisation and uses it three times: for the means and for the variances
that the sites are matched to, and for an average-information REML step on the log sds.
"""

from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np

from groud.arrays import Floats
from groud.inference.latent import LatentModel, LatentPosterior
from groud.inference.lattice import explore
from groud.inference.mixture import weigh_components
from groud.inference.poisson import match_sites
from groud.inference.scores import fit_and_information, probe
from groud.linalg.threads import in_threads
from groud.model.priors import TAIL_SCALES, TAIL_WEIGHTS
from groud.progress import Reporter

_MOST_ROUNDS = 200
_SETTLED = 0.03  # the largest move of a row, in its standard deviations
_LONGEST_STEP = 1.2  # in a log sd
_LEAST_PRECISION = 0.04
LATTICE_ROWS = 10_000  # beyond, the standard deviations are known well enough to fix them
_LATTICE_VALUES = 500_000  # areas × regression columns
_LATTICE_AXES = 3
_THREADED_ROWS = 5000


@dataclass(frozen=True)
class Learned:
    log_sds: Floats
    information: Floats
    sites: Floats
    inflation: Floats
    last: LatentPosterior
    rounds: int
    converged: bool


def learn(
    model: LatentModel, low: Floats, high: Floats, offset: Floats, start: Floats, report: Reporter
) -> Learned:
    """`start` is a first guess at η, by row."""
    terms = len(model.learned)
    probes = int(np.clip(200_000 // (len(low) * model.index.cells**0.5), 6, 64))
    log_sds = np.full(terms, np.log(np.clip(start.std() / np.sqrt(terms), 0.05, 1.0)))
    reach, step = np.ones(terms), np.zeros(terms)
    sites, _ = _next_sites(low, high, offset, start, np.ones_like(start))
    inflation = np.ones(model.design.shape[2])
    damping, unsettled = 1.0, np.inf
    work = in_threads if len(low) > _THREADED_ROWS else map
    for rounds in range(1, _MOST_ROUNDS + 1):
        report("Learning from the counts", 0.4 * rounds / (rounds + 5))
        posterior = LatentPosterior(model, np.exp(log_sds), sites, inflation)
        # The same probes in every round make the iteration deterministic, whatever the seed.
        tasks = [partial(probe, posterior, np.random.default_rng(0), probes)]
        tasks += [partial(fit_and_information, posterior)]
        (variance, freedom), (fit, information) = work(call, tasks)

        score, prior_curvature = fit - freedom, np.exp(log_sds) / model.mean_sd
        inflated = _weigh_tails(posterior, score)
        information += np.diag(np.maximum(-2 * score, 0) + prior_curvature + 0.1)
        proposed = np.linalg.solve(information, score + 1 - prior_curvature)
        # On the way down it is the variance that the step is linear in.
        proposed = np.maximum(proposed, 0) + np.log1p(2 * np.clip(proposed, -0.49, 0)) / 2
        near = np.maximum(0.1 * np.sqrt(np.diag(np.linalg.inv(information))), 0.01)
        # A standard deviation that turns back has its optimum within the last step.
        reach = np.where(proposed * step < 0, np.maximum(np.abs(step) / 2, reach / 3), reach * 1.3)
        reach = np.clip(reach, near / 2, _LONGEST_STEP)
        step = np.clip(proposed, -reach, reach)

        mean = posterior.predictor()
        # The probes' noise could make a cavity's precision negative where the site dominates.
        cavity = np.maximum(1 / variance - sites[0], np.maximum(_LEAST_PRECISION, 1e-6 * sites[0]))
        cavity_mean = mean - (sites[1] - sites[0] * mean) / cavity
        matched, centre = _next_sites(low, high, offset, cavity_mean, cavity)
        moves = np.abs(centre - mean) / np.sqrt(variance)
        moves += np.abs(np.log((matched[0] + cavity) / (sites[0] + cavity))) / 4
        converged = bool(
            moves.max() < _SETTLED
            and (np.abs(step) < near).all()
            and np.abs(np.log(inflated / inflation)).max() < 0.1
        )
        if converged:
            break
        damping = max(damping * 0.7, 0.1) if moves.max() > unsettled else min(damping * 1.1, 1)
        unsettled = max(moves.max(), _SETTLED / 2)
        sites = sites + damping * (matched - sites)
        inflation = inflation * (inflated / inflation) ** (0.7 * damping)
        log_sds = log_sds + step
    converged &= posterior.pooled.solved
    return Learned(log_sds, information, sites, inflation, posterior, rounds, converged)


def _next_sites(
    low: Floats, high: Floats, offset: Floats, mean: Floats, precision: Floats
) -> tuple[Floats, Floats]:
    """The sites w and h against given cavities, stacked, and the means that they lead to."""
    centre, added = match_sites(low, high, offset + mean, precision)
    centre -= offset
    added = np.where(np.isnan(low), 0, np.maximum(added, 1e-10))
    return np.stack([added, added * centre + precision * (centre - mean)]), centre


def _weigh_tails(posterior: LatentPosterior, score: Floats) -> Floats:
    """Each unit's effective inflation of variance. Replaces the heavy-tailed terms' `score`."""
    model = posterior.model
    inflation, normal = np.ones(model.design.shape[2]), model.fixed_variance(posterior.sds)
    for term, units in zip(model.regressions, model.columns, strict=True):
        if not term.heavy_tails:
            continue
        marginal = np.diag(posterior.fixed_covariance)[units]
        precision = np.maximum(1 / marginal - 1 / posterior.fixed_variance[units], 0)
        shift = posterior.fixed[units, 0] / marginal
        variance = normal[units, None] * TAIL_SCALES**2
        _, slopes, effective = weigh_components(precision, shift, variance, np.log(TAIL_WEIGHTS))
        inflation[units] = effective / normal[units]
        score[model.place[term.name]] = slopes.sum()
    return inflation


def plausible_sds(model: LatentModel, learned: Learned) -> tuple[Floats, Floats] | None:
    """A weighted lattice of sds to mix over, where that matters and determinants are cheap."""
    index = model.index
    small = index.areas <= LATTICE_ROWS and model.design.size <= _LATTICE_VALUES
    if index.cells > 1 or not small or not model.icar.direct:
        return None

    def log_density(log_sds: Floats) -> float:
        sds = np.exp(log_sds)
        evidence = LatentPosterior(model, sds, learned.sites, learned.inflation).log_evidence()
        return evidence + float((log_sds - sds / model.mean_sd).sum())

    precisions, directions = np.linalg.eigh(learned.information)
    axes = directions * 1.5 / np.sqrt(np.maximum(precisions, 2))
    points, weights = explore(log_density, learned.log_sds, axes[:, :_LATTICE_AXES], depth=3.0)
    return np.exp(points), weights

"""Draws of step 2's hyperparameters and of the tracked units' components, given the sites.

An even sample from the Laplace approximation is weighted by the posterior. Where a few draws take
most of the weight, short Markov chains go on from them. The terms are integrated out, so a state
costs one factorisation. Many anchors leave less doubt, and get fewer states.
"""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Floats, Ints, batches
from groud.inference.lattice import allot
from groud.inference.marginal import Marginal
from groud.inference.mixture import choose, normalised
from groud.inference.propagation import Mode, factorised, laplace_draws, solved
from groud.linalg.noise import even_normals

_MOST_CHAINS, _FEWEST_CHAINS = 40, 3
_WARM_UP, _KEPT, _THINNING = 6, 4, 2
_WORK = 5000  # chains × sites^1.2
_FEW = 24
_PRIOR_DRAWS = 300
_MOST_PROPOSALS, _STATES, _ENOUGH = 32, 8, 3  # for each chain; the last are effective draws
_TEMPERING = 0.8  # of the information, to widen the proposal
_LEAST_ACCEPTANCE = 0.05


@dataclass(frozen=True)
class States:
    normals: Floats  # states × hyperparameters
    components: Ints  # states × tracked units
    mixed: bool = True


def picked(values: Floats, components: Ints) -> Floats:
    return np.asarray(np.take_along_axis(values, components[..., None], axis=-1)[..., 0])


def prior_states(marginal: Marginal, rng: np.random.Generator) -> States:
    count = _MOST_CHAINS * _STATES
    weights = np.broadcast_to(np.exp(marginal.log_weights), (count, *marginal.log_weights.shape))
    return States(even_normals(rng, marginal.dimension, count).T, choose(weights, rng))


def _chains(marginal: Marginal) -> int:
    return int(np.clip(_WORK / len(marginal.sites) ** 1.2, _FEWEST_CHAINS, _MOST_CHAINS))


def laplace_states(marginal: Marginal, mode: Mode, rng: np.random.Generator) -> States:
    """A few, without any correction."""
    count = min(_chains(marginal), _FEW)
    weights = np.broadcast_to(mode.components, (count, *mode.components.shape))
    return States(laplace_draws(mode.normals, mode.information, count, rng), choose(weights, rng))


def sample_states(marginal: Marginal, mode: Mode, rng: np.random.Generator) -> States:
    count = _chains(marginal)
    information = _TEMPERING * mode.information + (1 - _TEMPERING) * np.eye(marginal.dimension)
    root = np.linalg.cholesky(np.linalg.inv(information)).T
    noise = mode.sites.variance + marginal.linear.remainder
    surprise = mode.sites.mean - marginal.mean

    def evaluate(standard: Floats, components: Ints) -> tuple[Floats, Floats, Floats]:
        """The log of the posterior over the proposal's own law; the factors; the sds."""
        normals = mode.normals + standard @ root
        sds = marginal.sds(normals)
        unit_variance = picked(marginal.unit_variances(sds), components)
        factors = marginal.covariance(sds, unit_variance, noise)
        duals = np.array([solved(factorised(matrix), surprise) for matrix in factors])
        volume = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        squares = duals @ surprise + (normals**2).sum(axis=1) - (standard**2).sum(axis=1)
        return -volume - squares / 2, factors, sds

    size = count * (min(count, _MOST_PROPOSALS) if len(marginal.sites) > 1 else _STATES)
    standard = even_normals(rng, marginal.dimension, size).T
    components = choose(np.broadcast_to(mode.components, (size, *mode.components.shape)), rng)
    parts = [
        evaluate(standard[some], components[some])[0] for some in batches(size, len(noise) ** 2)
    ]
    odds = marginal.log_weights - np.log(np.maximum(mode.components, 1e-300))
    weights = normalised(np.concatenate(parts) + picked(odds[None], components).sum(axis=1))
    if 1 / (weights @ weights) >= _ENOUGH * count:
        # In order of overall size, so that resampling keeps the spread of the draws.
        order = np.argsort((standard @ root).sum(axis=1))
        drawn = rng.permutation(order[allot(weights[order], count * _STATES)])
        return States(mode.normals + standard[drawn] @ root, components[drawn])

    drawn = allot(weights, count)
    standard, components = standard[drawn], components[drawn]
    rest, kept, accepted = _prior_at_sites(marginal, noise, rng), [], []
    for sweep in range(_WARM_UP + _KEPT * _THINNING):
        # A preconditioned Crank–Nicolson step, of a random length.
        turn = rng.uniform(0.2, 1.3, (count, 1))
        proposed = np.cos(turn) * standard + np.sin(turn) * rng.standard_normal(standard.shape)
        both = np.vstack([standard, proposed])
        heights, factors, sds = evaluate(both, np.vstack([components, components]))
        accept = np.log(rng.random(count)) < heights[count:] - heights[:count]
        now = np.arange(count) + count * accept
        standard = both[now]
        accepted.append(accept.mean())
        if components.size:
            prior = rest[rng.integers(len(rest), size=count)]
            residuals = surprise - np.einsum("ct,ctk->ck", sds[now], prior[:, 1:]) - prior[:, 0]
            variances = marginal.unit_variances(sds[now])
            own = [factors[at].T for at in now]
            components = _next_components(marginal, variances, components, own, residuals, rng)
        if sweep >= _WARM_UP and (sweep + 1 - _WARM_UP) % _THINNING == 0:
            kept.append((mode.normals + standard @ root, components))
    normals, components = map(np.concatenate, zip(*kept, strict=True))
    return States(normals, components, bool(np.mean(accepted) >= _LEAST_ACCEPTANCE))


def _prior_at_sites(marginal: Marginal, noise: Floats, rng: np.random.Generator) -> Floats:
    """Draws × (all the noise, then each term at an sd of 1) × sites, without the tracked units."""
    linear, count = marginal.linear, min(it.seen.shape[1] for it in marginal.projections)
    count = min(count, _PRIOR_DRAWS)
    noise = noise + linear.loadings.power(2) @ linear.step_one_variance
    drawn = np.sqrt(noise)[:, None] * rng.standard_normal((len(noise), count))
    drawn += marginal.study_loadings @ rng.standard_normal((marginal.studies, count))
    terms = [drawn, *(projection.seen[:, :count] for projection in marginal.projections)]
    return np.ascontiguousarray(np.transpose(terms, (2, 0, 1)))


def _next_components(
    marginal: Marginal,
    variances: Floats,
    components: Ints,
    factors: list[Floats],
    residuals: Floats,
    rng: np.random.Generator,
) -> Ints:
    """A Gibbs step: the tracked units given their components, and then the reverse."""
    variance = picked(variances, components)
    units = np.sqrt(variance) * rng.standard_normal(variance.shape)
    residuals = residuals - (marginal.tracked @ units.T).T
    duals = np.array([solved(*pair) for pair in zip(factors, residuals, strict=True)])
    units += variance * (duals @ marginal.tracked)
    fits = -(units[..., None] ** 2 / variances + np.log(variances)) / 2
    return choose(normalised(marginal.log_weights + fits), rng)

"""The capture–recapture posterior without groud's Gaussian approximations.

Both oracles use the exact multinomial likelihood, and share only the priors' constants with groud.
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp
from scipy.stats import norm

from groud.capture import priors

THREE = (np.arange(1, 8)[:, None] >> np.arange(3)) & 1
TWO = THREE[:3, :2]


def averaged_odds_missed(counts, rng, draws=400_000):
    """Log odds of being missed by three lists, for one population, by importance sampling.

    Models and interactions come from their prior, and the lists' own terms from near their best.
    """
    mixing = priors.catchabilities(3)
    weights = np.exp(mixing.log_weight)
    steps = mixing.steps[rng.choice(len(weights), draws, p=weights / weights.sum())]
    steps = steps + priors.SPIKE_SD * rng.normal(size=steps.shape)
    included = rng.random((draws, 3)) < rng.beta(*priors.PAIR_ODDS, (draws, 1))
    pairs = np.where(included, priors.PAIR_SD, priors.SPIKE_SD) * rng.normal(size=(draws, 3))
    first, second = steps.sum(axis=1), steps[:, 1]
    curve = np.column_stack([0 * first, first, 2 * first + second])
    offset = pairs @ (THREE * np.roll(THREE, 1, axis=1)).T + curve[:, THREE.sum(axis=1) - 1]

    own, seen = np.full((draws, 3), -1.0), counts.sum()
    for _ in range(25):
        odds = offset + own @ THREE.T
        chances = np.exp(odds - logsumexp(odds, axis=1, keepdims=True))
        mean = chances @ THREE
        both = (chances @ (THREE[:, :, None] * THREE[:, None]).reshape(7, 9)).reshape(-1, 3, 3)
        curvature = seen * (both - mean[..., None] * mean[:, None]) + np.eye(3) / priors.LIST_SD**2
        slope = counts @ THREE - seen * mean - own / priors.LIST_SD**2
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        own += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    normal = rng.normal(size=own.shape)
    own += 1.2 * (np.linalg.cholesky(np.linalg.inv(curvature)) @ normal[..., None])[..., 0]
    odds = offset + own @ THREE.T
    total = logsumexp(odds, axis=1)
    logs = odds @ counts - seen * total - (own**2).sum(axis=1) / (2 * priors.LIST_SD**2)
    logs += ((normal**2).sum(axis=1) - np.linalg.slogdet(curvature)[1]) / 2
    return -rng.choice(total, 20_000, p=np.exp(logs - logsumexp(logs)))


def odds_missed_by_area(counts, adjacency, size, rng, chains=48, steps=500):
    """Areas × draws for two lists, by Hamiltonian Monte Carlo on standard normal coordinates."""
    areas, seen = len(counts), counts.sum(axis=1)
    values, vectors = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - adjacency)
    root = vectors[:, 1:] / np.sqrt(values[1:])
    root /= np.exp(np.log((root**2).sum(axis=1)).mean() / 2)
    both = np.ones((2, 1))
    # Each block takes its coordinates to areas × lists. The last three have a learned sd.
    blocks = [
        priors.LIST_SD * np.tile(np.eye(2), (areas, 1)),
        priors.SIZE_SD * np.kron(size[:, None], both),
        np.kron(root, both),
        np.kron(np.eye(areas), both),
        np.eye(2 * areas),
    ]
    design = np.hstack(blocks)
    block = np.repeat(np.arange(-2, 3), [it.shape[1] for it in blocks])
    learned = 1.0 * (block[:, None] == np.arange(3))

    def density(state):
        scores, units = state[:, :3], state[:, 3:]
        sds = -priors.AREA_SD.mean * log_ndtr(-scores)
        scale = sds @ learned.T + (block < 0)
        odds = ((units * scale) @ design.T).reshape(-1, areas, 2) @ TWO.T
        total = np.log(np.exp(odds).sum(axis=2))
        residual = (counts - seen[:, None] * np.exp(odds - total[..., None])) @ TWO
        pull = residual.reshape(len(state), -1) @ design
        hazard = priors.AREA_SD.mean * np.exp(norm.logpdf(scores) - log_ndtr(-scores))
        slope = np.hstack([(pull * units) @ learned * hazard, pull * scale]) - state
        return (odds * counts).sum(axis=(1, 2)) - total @ seen - (state**2).sum(1) / 2, slope, total

    reach = np.concatenate([np.full(3, 0.5), np.where(block == -2, 0.03, 1)])
    state, kept = 0.1 * reach * rng.normal(size=(chains, len(reach))), []
    for step in range(steps):
        before, slope, total = density(state)
        momentum, tried = rng.normal(size=state.shape), state
        before -= (momentum**2).sum(axis=1) / 2
        stride = reach * rng.uniform(0.02, 0.12, (chains, 1))
        with np.errstate(all="ignore"):
            for _ in range(20):
                momentum = momentum + stride * slope / 2
                after, slope, _ = density(tried := tried + stride * momentum)
                momentum = momentum + stride * slope / 2
            accepted = np.log(rng.random(chains)) < after - (momentum**2).sum(axis=1) / 2 - before
        state = np.where(accepted[:, None], tried, state)
        kept += [-total] * (step > steps // 3)
    return np.vstack(kept).T

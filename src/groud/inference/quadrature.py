"""Numerical integration: over one variable by the trapezoid rule, and over a few by a lattice."""

from collections.abc import Callable

import numpy as np

from groud.arrays import Floats, Ints
from groud.inference.mixture import normalised

# --------------------------------------------------------------------------------------------------
# A Gaussian times a likelihood, by the trapezoid rule. `points` is sorted along each row.

GRID = np.linspace(-6, 6, 61)  # in standard deviations


def weights_at(points: Floats, log_likelihood: Floats, mean: Floats, variance: Floats) -> Floats:
    log_density = log_likelihood - (points - mean[:, None]) ** 2 / (2 * variance[:, None])
    with np.errstate(divide="ignore"):
        return normalised(log_density + np.log(np.gradient(points, axis=1)))


def moments(
    points: Floats, log_likelihood: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    weights = weights_at(points, log_likelihood, mean, variance)
    centre = (weights * points).sum(axis=1)
    return centre, (weights * (points - centre[:, None]) ** 2).sum(axis=1)


# --------------------------------------------------------------------------------------------------
# Numerical integration over a few variance parameters.

_MOST_POINTS = 400


def explore(
    log_density: Callable[[Floats], float], start: Floats, axes: Floats, depth: float
) -> tuple[Floats, Floats]:
    """Points of the lattice `start + axes @ integers` within `depth` of the top, and their weights.

    The search always widens from the best point so far, so it climbs first and then floods.
    """
    origin = (0,) * axes.shape[1]
    found = {origin: log_density(start)}
    waiting = {origin}
    while waiting and len(found) < _MOST_POINTS:
        best = max(sorted(waiting), key=found.__getitem__)
        if found[best] < max(found.values()) - depth:
            break
        waiting.remove(best)
        for move in np.vstack([np.eye(len(origin), dtype=int), -np.eye(len(origin), dtype=int)]):
            place = tuple(best + move)
            if place not in found:
                found[place] = log_density(start + axes @ place)
                waiting.add(place)
    heights = np.array(list(found.values()))
    weights = np.exp(heights - heights.max())
    return start + np.array(list(found)) @ axes.T, weights / weights.sum()


def allot(weights: Floats, count: int) -> Ints:
    """Which point each of `count` draws uses, in proportion to the weights and without noise."""
    edges = np.cumsum(weights)
    return np.asarray(np.searchsorted(edges, (np.arange(count) + 0.5) / count * edges[-1]))

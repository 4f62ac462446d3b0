"""How much counts vary about their means."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from groud.arrays import Floats
from groud.model import delay_priors as priors

LEAST_MEAN = 1e-3
_MOST_CELLS = 6000  # in one likelihood


def dispersion(count: Floats, mean: Floats, weight: Floats) -> tuple[float, float]:
    """The posterior mode of a and c, where a negative binomial's variance is m + a m + c m²."""
    weight = np.broadcast_to(weight, mean.shape)
    used = np.flatnonzero((weight > 0) & (mean > LEAST_MEAN))
    if len(used) > _MOST_CELLS:
        used = np.random.default_rng(0).choice(used, _MOST_CELLS, replace=False)
    count, mean, weight = (it.ravel()[used] for it in (count, mean, weight))
    centre = np.log([priors.CLUMPING, priors.ERROR_VARIANCE])

    def loss(logs: Floats) -> tuple[float, Floats]:
        parts = np.exp(logs)
        excess = parts[0] + parts[1] * mean
        size, log_spread = mean / excess, np.log1p(excess)
        value = gammaln(count + size) - gammaln(size) - (count + size) * log_spread
        value += count * np.log(excess)
        by_size = digamma(count + size) - digamma(size) - log_spread
        slope = weight * ((count - mean) / (excess * (1 + excess)) - by_size * size / excess)
        away = logs - centre
        return float(away @ away / 2 - weight @ value), away - parts * [slope.sum(), slope @ mean]

    bounds = [(-7, 9), (-9, 1)]
    found = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return float(np.exp(found.x[0])), float(np.exp(found.x[1]))

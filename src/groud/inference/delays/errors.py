"""How far what comes differs from what was expected, learned from the replayed dates.

    count ~ negative binomial, with mean m · exp(shocks) and variance (1 + clumping) times that

The shocks are normal. One is common to all series, some are shared within groups of them, and one
is each series' own. The first and last are autoregressions over the dates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from groud.arrays import Floats
from groud.inference.delays.factors import bands, members
from groud.inference.delays.replay import Flow
from groud.model import delay_priors as priors
from groud.model.icar import Icar

_GROWTH = 1.6  # of the bands of lags that share their variances
_MOST_CELLS = 10_000  # in one band's likelihood
_NEAR = 6  # dates, over which autocorrelations are matched
_LEAST_MEAN = 1e-3
_NEIGHBOUR_CORRELATION = 0.6  # of a scaled ICAR on a map, roughly


@dataclass(frozen=True)
class Shock:
    variance: Floats  # by lag, of the multiplier
    memory: Floats  # by lag, the correlation with the next


@dataclass(frozen=True)
class Errors:
    clumping: Floats  # by lag
    common: Shock
    own: Shock
    shared: dict[str, Floats]  # by lag, the variance over "neighbours", "area" and "stratum"
    checks: float  # how many origins could be checked, by their weights


def learn_errors(flow: Flow, step: float, icar: Icar) -> Errors:
    """`step` is the length of a period in days."""
    T = priors.TUNE
    areas, strata, origins, lags = flow.due.shape
    band = bands(lags - 1, _GROWTH)
    grouped, due = members(band), np.maximum(flow.due, _LEAST_MEAN)
    # Recent origins count for more, and so do those whose outcome is mostly known.
    weight = flow.due.sum(axis=(0, 1)) / np.maximum(flow.to_come.sum(axis=(0, 1)), 1e-12)
    weight = weight.clip(0, 1) * 0.5 ** (np.arange(origins)[:, None] * step / T["forget"])
    fitted = [
        _dispersion(flow.came[..., at], due[..., at], weight[:, at])
        for at in grouped.T.astype(bool)
    ]
    clumping, variance = np.array(fitted)[band].T

    # The product of two residuals, each over its mean, estimates their shocks' covariance.
    sd = np.sqrt(due * (1 + clumping) + variance * due**2)
    signal = due / sd * np.sqrt(weight)
    information = signal**2
    score = np.clip((flow.came - due) / sd, -T["lim"], T["lim"]) * signal

    def covariance(
        partners: Callable[[Floats], Floats], apart: int = 0, prior: Floats | float = 0.0
    ) -> Floats:
        top, bottom = (
            np.einsum("ijkl,ijkl->l", it[..., : lags - apart], partners(it)[..., apart:])
            @ grouped[: lags - apart]
            for it in (score, information)
        )
        top, bottom = top[band], bottom[band]
        # Each origin is one sample, and tells less the less its cells do.
        samples = (weight.sum(axis=0) @ grouped / grouped.sum(0))[band]
        sure = 1 / (1 / np.maximum(samples, 1e-9) + 1 / np.maximum(bottom * T["g0"] ** 4, 1e-9))
        return np.asarray(
            (sure * top / np.maximum(bottom, 1e-12) + T["pg"] * prior) / (sure + T["pg"])
        )

    def others(*axes: int) -> Callable[[Floats], Floats]:
        return lambda it: it.sum(axis=axes, keepdims=True) - it

    def neighbours(values: Floats) -> Floats:
        by_area = values.sum(axis=1).reshape(areas, -1)
        return np.broadcast_to(
            (by_area - icar.less_neighbours(by_area)).reshape(areas, 1, origins, lags), values.shape
        )

    common = np.maximum(
        covariance(others(0, 1), prior=np.minimum(T["g0"] ** 2, variance / 2)), 1e-4
    )
    pairs: dict[str, Callable[[Floats], Floats]] = (
        {"neighbours": neighbours} if icar.rank < areas else {}
    )
    if areas > 1 and strata > 1:
        pairs |= {"area": others(1), "stratum": others(0)}
    shared: dict[str, Floats] = {}
    left = np.maximum(variance - common, variance / 10)
    for name, partners in pairs.items():
        known = common + shared.get("neighbours", 0) * (name == "area")
        excess = covariance(partners, prior=known) - known
        shared[name] = np.clip(
            excess / (_NEIGHBOUR_CORRELATION if name == "neighbours" else 1), 0, left * 0.7
        )
        left = left - shared[name]

    near = range(1, min(_NEAR, lags - 2) + 1)
    guess = T["rho0"] ** step
    of_common = [covariance(others(0, 1), it, common * guess**it) for it in near]
    of_all = [covariance(lambda it: it, it, variance * guess**it) for it in near]
    common_shock = _autoregression(common, of_common)
    of_own = [
        it - common * common_shock.memory**k - sum(shared.values())
        for k, it in enumerate(of_all, 1)
    ]
    return Errors(
        clumping, common_shock, _autoregression(left, of_own), shared, float(weight[:, 0].sum())
    )


def _autoregression(variance: Floats, covariances: Sequence[Floats]) -> Shock:
    """The correlations that give the same sum of covariances with the next few dates."""
    lags, candidates = np.arange(len(variance)), np.linspace(0, 0.99, 100)
    misfit = np.zeros((len(lags), len(candidates)))
    for apart, covariance in enumerate(covariances, 1):
        scale = np.sqrt(variance * variance[np.minimum(lags + apart, lags[-1] - 1)])
        misfit += np.outer(scale, candidates**apart) - covariance[:, None]
    return Shock(variance, candidates[np.abs(misfit).argmin(axis=1)])


def _dispersion(count: Floats, mean: Floats, weight: Floats) -> tuple[float, float]:
    """The posterior mode of a and c, where a count's variance is m + a m + c m²."""
    T = priors.TUNE
    weight = np.broadcast_to(weight, mean.shape)
    used = np.flatnonzero((weight > 0) & (mean > _LEAST_MEAN))
    used = used[:: len(used) // _MOST_CELLS + 1]
    count, mean, weight = (it.ravel()[used] for it in (count, mean, weight))
    centre = np.log([T["a0"], T["c0"]])

    def loss(logs: Floats) -> tuple[float, Floats]:
        parts = np.exp(logs)
        excess = parts[0] + parts[1] * mean
        size, log_spread = mean / excess, np.log1p(excess)
        value = gammaln(count + size) - gammaln(size) - (count + size) * log_spread
        value += count * np.log(excess)
        by_size = digamma(count + size) - digamma(size) - log_spread
        slope = weight * ((count - mean) / (excess * (1 + excess)) - by_size * size / excess)
        gradient = parts * [slope.sum(), slope @ mean]
        away = (logs - centre) * T["pc"] / 3
        return float(away @ (logs - centre) / 2 - weight @ value), away - gradient

    found = minimize(
        loss, centre, jac=True, method="L-BFGS-B", bounds=[(-7, 7), (-9, 1)], options={"ftol": 1e-7}
    )
    return float(np.exp(found.x[0])), float(np.exp(found.x[1]))

"""Zeros of a proxy that mean "not recorded": a zero-inflated negative binomial, on a grid.

Taken as counts, they would lower the proxy's total, and so the corrected one.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from groud.arrays import Floats, Ints
from groud.inference.counts import CountsFit
from groud.inference.mixture import normalised
from groud.model import priors
from groud.model.counts import TIME
from groud.model.proxy import Proxy

_SHARES = np.append(0, np.geomspace(0.005, 0.8, 24))  # of the units that record nothing
_SIZES = np.geomspace(0.5, 400, 10)  # of the negative binomial
_MOST_UNITS, _PASSES, _DRAWS = 3000, 6, 400


def without_unrecorded(proxy: Proxy, counts: CountsFit) -> Proxy:
    """An area may record nothing, or a period, or an area in one period."""
    index, rng = counts.model.index, counts.stream("excess zeros")
    period = next((axis.level for axis in index.axes if axis.name == TIME), None)
    units = [index.area]
    if period is not None:
        units += [period, index.area * (period.max() + 1) + period]
    stratum = np.zeros_like(index.area)
    for axis in (axis for axis in index.axes if axis.name != TIME):
        stratum = stratum * len(axis.variances) + axis.level
    for unit in units:
        proxy = _blanked(proxy, unit, stratum, counts.reports.expected, rng)
    return proxy


def _blanked(
    proxy: Proxy, unit: Ints, stratum: Ints, reports: Floats, rng: np.random.Generator
) -> Proxy:
    rows = np.flatnonzero(proxy.seen)
    unit = np.unique(unit[rows], return_inverse=True)[1]
    events, stratum = proxy.rough[rows], stratum[rows]
    per_report = (
        np.bincount(stratum, events)[stratum] / np.bincount(stratum, reports[rows])[stratum]
    )
    events = np.bincount(unit, events).astype(float)
    due = np.bincount(unit, per_report * reports[rows]) + 1e-12
    if not len(zeros := np.flatnonzero(events == 0)):
        return proxy

    some = rng.permutation(len(events))[:_MOST_UNITS]
    weights, share, size, ratio = fit_grid(events[some], due[some])
    drawn = rng.choice(len(weights), _DRAWS, p=weights)
    points, point_of = np.unique(drawn, return_inverse=True)
    chances = _unrecorded(share[points], size[points], ratio[points] * due[zeros])
    blank = zeros[np.bincount(point_of) @ chances / _DRAWS > 0.5]
    # Which zeros they are may be unclear, but their part of the events due bears on the level.
    lost, variance = chances @ due[zeros], (chances * (1 - chances)) @ due[zeros] ** 2
    lost = lost[point_of] + np.sqrt(variance)[point_of] * rng.standard_normal(_DRAWS)
    recorded = (due.sum() - np.clip(lost, 0, due[zeros].sum())) / np.delete(due, blank).sum()
    unknown = np.isin(np.arange(len(proxy.low)), rows[np.isin(unit, blank)])
    low, high = (np.where(unknown, np.nan, it) for it in (proxy.low, proxy.high))
    return replace(proxy, low=low, high=high, recorded=proxy.recorded * recorded)


def fit_grid(events: Floats, due: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each point's weight; and as columns its share, its size and its best events per event due."""
    share, size = (it.reshape(-1, 1) for it in np.meshgrid(_SHARES, _SIZES))
    ratio, zero = 1 / (1 - share), events == 0
    for _ in range(_PASSES):
        counted = (1 - zero * _unrecorded(share, size, ratio * due)) / (size + ratio * due)
        ratio = np.maximum(counted @ events / (counted @ due), 1e-12)[:, None]
    mean = ratio * due
    log_counted = np.log1p(-share) - (size + events) * np.log1p(mean / size)
    log_counted += events * np.log(mean / size) + gammaln(size + events) - gammaln(size)
    each = np.where(zero, np.logaddexp(log_counted, np.log(share + 1e-300)), log_counted)
    some = normalised(np.log(_SHARES[1:]) - _SHARES[1:] / priors.PROXY_UNRECORDED.mean)
    prior = np.append(1 - priors.PROXY_HAS_UNRECORDED, priors.PROXY_HAS_UNRECORDED * some)
    return normalised(each.sum(axis=1) + np.tile(np.log(prior), len(_SIZES))), share, size, ratio


def _unrecorded(share: Floats, size: Floats, mean: Floats) -> Floats:
    """The chance that a zero is no count."""
    counted = (1 - share) * np.exp(-size * np.log1p(mean / size))
    return np.asarray(share / (share + counted + 1e-300))

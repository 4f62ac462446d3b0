"""Each date's expected count, given the part of it that has been seen.

Arrays are areas × strata × origins × lags, where a lag counts back from its origin.
"""

import numpy as np

from groud.arrays import Floats
from groud.inference.delays.factors import shrunken
from groud.model import delay_priors as priors
from groud.model.icar import Icar

_NEWTON_STEPS = 3


def expected_counts(seen: Floats, share: Floats, size: Floats, cycle: int, icar: Icar) -> Floats:
    """`share` is how much of each count should be in; `size` is each series' exposure."""
    T = priors.TUNE
    lags = np.arange(seen.shape[3])
    apart = np.abs(np.subtract.outer(lags, lags))
    step = 1 if cycle > 1 else priors.DAYS_IN_WEEKLY_STEP
    size = (size / size.sum())[:, :, None, None]
    guess = seen.sum(axis=3, keepdims=True) + size
    guess /= guess.sum(axis=(0, 1))
    level = size * _trend(seen.sum(axis=(0, 1)), (guess * share).sum(axis=(0, 1)), cycle)

    def trust(level: Floats) -> Floats:
        return 1 / (1 + level * (T["noise"] * share + T["lumps"] * (1 - share)))

    trusted = trust(level / size * guess)
    counted, weight = trusted * seen, trusted * share
    for factor in priors.LEVEL.values():
        if (factor.by_weekday and cycle == 1) or (
            factor.over in ("stratum", "series") and seen.shape[1] == 1
        ):
            continue
        near = 0.5 ** (apart * step / factor.half_life) * (
            apart % cycle == 0 if factor.by_weekday else 1
        )
        level = level * shrunken(
            counted @ near, (weight * level) @ near, factor.weight, factor.over, icar
        )
    own = T["own"] * trust(level) * (seen - level * share)
    return np.asarray(level * np.maximum(1 + own, 0.2))


def _trend(seen: Floats, share: Floats, cycle: int) -> Floats:
    T = priors.TUNE
    lags = np.arange(seen.shape[1])
    days = lags * (1 if cycle > 1 else priors.DAYS_IN_WEEKLY_STEP)
    apart = np.abs(np.subtract.outer(days, days))
    prior = 10 + T["step"] ** 2 * np.minimum.outer(days, days) + T["day"] ** 2 * (apart == 0)
    before = np.tri(len(days), k=-1) * (1 if cycle > 1 else priors.DAYS_IN_WEEKLY_STEP)
    prior += before @ (T["slope"] ** 2 * T["damp"] / 2 * np.exp(-apart / T["damp"])) @ before.T
    if cycle > 1:
        prior += T["week"] ** 2 * (apart % cycle == 0) * np.exp(-apart / 400)
    mean = (seen.sum(axis=1, keepdims=True) + 0.5) / (share.sum(axis=1, keepdims=True) + 1e-9)
    log = np.log((seen + 1) / (mean * share + 1))
    for _ in range(_NEWTON_STEPS):
        expected = mean * share * np.exp(log)
        trust = 1 / (1 + mean * np.exp(log) * T["late"] * (1 - share))
        precision = trust * expected
        pull = precision * log + trust * (seen - expected)
        solved = np.linalg.solve(
            np.eye(len(lags)) + precision[:, :, None] * prior, pull[:, :, None]
        )
        log = solved[:, :, 0] @ prior
    return np.asarray(mean * np.exp(log))

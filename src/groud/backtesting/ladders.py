"""The rivals of a nowcast: what an actuary would do with the same triangle.

With F the share of a date's count that is usually in by now, the *chain ladder* expects
seen · (1/F − 1) more. The *blended ladder*, Benktander's, expects (1 − F)(seen + (1 − F) · level),
where the level is the area's recent count per date. What is still to come is negative binomial,
with a dispersion for each horizon that is fitted to the rival's own errors on earlier dates.
"""

import numpy as np
from scipy import stats

from groud.arrays import Floats
from groud.inference.dispersion import NEAR_POISSON, quadratic_dispersion
from groud.model.triangle import chain_ladder

_COMPLETE_DATES = 42  # that the delays are learned from, besides the incomplete ones
_EARLIER_DATES = 28  # that the dispersion is learned from
_FEWEST_ERRORS = 3


def ladders(increments: Floats, horizons: int, levels: Floats) -> tuple[Floats, Floats]:
    """Means and quantiles of the final count: rivals × series × horizons, and that × levels.

    `increments` is series × dates × delays, with 0 for the future. Horizon 0 is the last date.
    """
    known = increments.cumsum(axis=2)
    overall, last, longest = known.sum(axis=0), known.shape[1] - 1, known.shape[2] - 1
    seen, coming = _to_come(known, overall, last, horizons)
    # The as-of dates on which every horizon can be checked by now.
    earlier = np.arange(horizons - 1, last - longest + 1)[-_EARLIER_DATES:]
    expected, came = np.zeros((2, 2, *seen.shape, len(earlier)))
    for at, as_of in enumerate(earlier):
        then, expected[..., at] = _to_come(known, overall, as_of, horizons)
        came[..., at] = np.maximum(known[:, as_of - np.arange(horizons), longest] - then, 0)
    sizes = [[_size(expected[it, :, h], came[it, :, h]) for h in range(horizons)] for it in (0, 1)]
    size = np.array(sizes)[:, None, :, None]
    quantiles = stats.nbinom.ppf(levels, size, size / (size + coming[..., None] + 1e-9))
    return seen + coming, seen[..., None] + quantiles


def _to_come(known: Floats, overall: Floats, as_of: int, horizons: int) -> tuple[Floats, Floats]:
    """What was seen of the last dates on `as_of`, and what each ladder expected to follow."""
    longest = known.shape[2] - 1
    back = np.arange(min(2 * horizons, as_of + 1))
    delay = np.minimum(back, longest)
    seen, share = np.maximum(known[:, as_of - back, delay], 0), _share_known(overall, as_of)[delay]
    level = seen.sum(axis=1, keepdims=True) / max(share.sum(), 1e-9)
    seen, share = seen[:, :horizons], np.minimum(share[:horizons], 1)
    chain = seen * np.divide(1 - share, share, out=np.zeros(horizons), where=share > 0)
    return seen, np.array([chain, (1 - share) * (seen + (1 - share) * level)])


def _share_known(overall: Floats, as_of: int) -> Floats:
    """F by delay, from the recent dates as they stood on `as_of`."""
    longest = overall.shape[1] - 1
    dates = np.arange(as_of + 1)[-(longest + _COMPLETE_DATES) :]
    both = np.add.outer(dates, np.arange(1, longest + 1)) <= as_of
    return chain_ladder(overall[dates], both)[0]


def _size(means: Floats, counts: Floats) -> float:
    """By maximum likelihood. A mean of 0 has no dispersion to tell of."""
    means, counts = means[means > 0], counts[means > 0]
    if len(means) < _FEWEST_ERRORS:
        return 1 / NEAR_POISSON
    return 1 / quadratic_dispersion(counts, means, refine=True)

"""Make the rows' central estimates add up to those of their totals.

Means add up, but the mean of a skewed posterior follows its far tail. Medians do not add up,
so they are reconciled by weighted least squares, as hierarchical forecasts are.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from groud.arrays import Floats, Sparse

# A row moves by its spread to this power. A power of 1 would cost least in absolute
# error. A greater one costs less in relative error, but loads the move on the few largest rows.
_POWER = 1.25
_SLACK = 1e-3  # how far a total may give way to others that contradict it
_OUTER = 0.4
_MOST_PASSES = 30


def central_totals(draws: Floats, means: Floats) -> Floats:
    """The median of each row of draws, less the simulation noise that `means` lack.

    It is the mean of their middle fifth, which does not jump from one whole number to the next.
    """
    ordered, skipped = np.sort(draws, axis=1), int(_OUTER * draws.shape[1])
    median = ordered[:, skipped : draws.shape[1] - skipped].mean(axis=1)
    central = (means + 0.5) * (median + 0.5) / (draws.mean(axis=1) + 0.5) - 0.5
    return np.where(np.ptp(draws, axis=1) <= 1e-6 * median, means, central)


def reconciled(
    central: Floats,
    spread: Floats,
    bounds: tuple[Floats, Floats],
    members: Sparse,
    targets: Floats,
    target_sd: Floats,
) -> Floats:
    """`members` is totals × rows. Where the targets cannot all be met, the vaguest give way."""
    values, freedom = central, spread**_POWER
    for _ in range(_MOST_PASSES):
        movable = np.flatnonzero((reach := members @ freedom) > 0)
        if not len(movable):
            break
        sums, reach, variance = members[movable], reach[movable], target_sd[movable] ** 2
        slack = _SLACK * variance / max((variance / reach).max(), 1e-300)
        moved = values + least_squares_move(sums, freedom, slack, targets[movable] - sums @ values)
        values = np.clip(moved, *bounds)
        if (free := values == moved).all():
            break
        freedom = freedom * free
    return values


def least_squares_move(
    members: Sparse, variance: Floats, noise: Floats, residual: Floats
) -> Floats:
    """How far the parts move towards sums that are `residual` away, with the variance `noise`."""
    gain = sparse.diags_array(variance) @ members.T
    covariance = members @ gain
    # The ridge lets totals that follow from others, such as all regions and all years, be given.
    covariance += sparse.diags_array(noise + 1e-10 * covariance.diagonal())
    return np.asarray(gain @ splu(sparse.csc_matrix(covariance)).solve(residual))

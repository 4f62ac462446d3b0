"""The overall level: Assumption 3, and the least correction where it fails.

Adding the same f to w, a and s leaves J unchanged when f is constant on each component and lies
in the span of X. Such shifts are all that separates one optimum from another.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from groud.arrays import Bools, Floats, Ints
from groud.errors import FitError
from groud.paper.inputs import Layout, small_eigh
from groud.paper.objective import Objective, Run

_SAME_SPAN = 1e-7  # the sine of an angle that counts as none
_NO_ROOM = 1e-6  # a shift of log n that counts as none


@dataclass(frozen=True)
class Freedom:
    """The shifts that cost nothing. Assumption 3 says that there are none."""

    by_component: Floats  # components × shifts
    in_basis: Floats  # rank × shifts: the matching change of b
    sizes: Floats  # nodes with a count in each component
    constant: Floats | None  # the b that adds 1 everywhere, if X spans a constant
    delta1: float  # the squared least singular value of [Q_L Q_P]

    @property
    def count(self) -> int:
        return int(self.in_basis.shape[1])

    @property
    def moving(self) -> Bools:
        """The components that some shift moves."""
        size = np.abs(self.by_component)
        return np.asarray((size > _SAME_SPAN * size.max(axis=0)).any(axis=1))

    @property
    def covers_most(self) -> bool:
        """Whether most nodes have a level that the covariates leave open."""
        return self.constant is not None or self.sizes @ self.moving > self.sizes.sum() / 2


def find_freedom(basis: Floats, counted: Floats | float, layout: Layout) -> Freedom:
    rank, nodes = basis.shape
    ones = np.ones(nodes) * counted
    if layout.components == 1:
        sizes, sums = ones.sum(keepdims=True), (basis @ ones)[None]
    else:
        members = sparse.csc_array((ones, layout.component, np.arange(nodes + 1)))
        sizes, sums = members @ ones, members @ basis.T
    means = sums / np.maximum(sizes, 1)[:, None]
    squared_cosines, directions = small_eigh(means.T @ sums)
    close = directions[:, squared_cosines > 1 - 1e-9]
    if close.size:
        # Cosines cannot resolve small angles, so measure what is left over directly.
        left = close.T @ basis - (means @ close).T.take(layout.component, axis=1) * counted
        squared_sines, rotation = small_eigh(left @ left.T)
        close = close @ rotation[:, squared_sines < _SAME_SPAN**2]
    if not close.size:
        largest = squared_cosines[-1] if rank else 0.0
        return Freedom(means @ close, close, sizes, None, max(1 - float(largest) ** 0.5, 0.0))
    constant = sums.sum(axis=0)
    spanned = np.abs(constant @ means.T - 1)[sizes > 0].max() < 1e-9
    return Freedom(means @ close, close, sizes, constant if spanned else None, 0.0)


def least_correction(
    run: Run, objective: Objective, freedom: Freedom, layout: Layout
) -> tuple[Run, bool]:
    """The optimum with the smallest Σw, and whether the bounds left any choice."""
    component, components = layout.component, layout.components
    # At a node without a count, a equals w and adds no limit of its own.
    down = _least(np.minimum(run.w - objective.low, run.a), component, components)
    up = _least(objective.high - run.w, component, components)
    scale = np.abs(freedom.by_component).max(axis=0)
    shifts, moving = freedom.by_component / scale, freedom.moving
    everyone = np.bincount(component, minlength=components)
    mean = np.bincount(component, run.w) / everyone
    choose = _on_a_line if freedom.count == 1 else _in_a_polytope
    amount, room = choose(shifts[moving], down[moving], up[moving], everyone[moving], mean[moving])
    shift = (shifts @ amount * moving).take(component)
    w, a = objective.clip(run.w + shift), np.maximum(run.a + shift, 0.0)
    return run._replace(w=w, a=a, b=run.b + freedom.in_basis @ (amount / scale)), room > _NO_ROOM


def _least(values: Floats, component: Ints, components: int) -> Floats:
    if components == 1:
        return np.asarray(values.min(keepdims=True))
    least = np.full(components, np.inf)
    np.minimum.at(least, component, values)
    return least


def _on_a_line(
    shifts: Floats, down: Floats, up: Floats, sizes: Ints, mean: Floats
) -> tuple[Floats, float]:
    """The amount of one shift that corrects least, and the width of the range allowed."""
    line = shifts[:, 0]
    ends = -down / line, up / line
    first, last = np.minimum(*ends).max(), np.maximum(*ends).min()
    cost = sizes @ line
    if abs(cost) > 1e-9 * (sizes @ np.abs(line)):
        amount = first if cost > 0 else last
    else:  # a tie, which the smallest Σw² breaks
        amount = np.clip(-(sizes * mean) @ line / (sizes @ line**2), first, last)
    return np.array([amount]), float(last - first)


def _in_a_polytope(
    shifts: Floats, down: Floats, up: Floats, sizes: Ints, mean: Floats
) -> tuple[Floats, float]:
    """The same for several shifts: a linear programme, with ties broken by the smallest Σw²."""
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    capped = np.isfinite(up)
    rows, limits = np.vstack([-shifts, shifts[capped]]), np.concatenate([down, up[capped]])
    cost = sizes @ shifts / sizes.sum()
    exactly = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    least = linprog(cost, rows, limits, bounds=(None, None), options=exactly)
    if not least.success:
        raise FitError(f"The least correction could not be found: {least.message}")
    most = linprog(-cost, rows, limits, bounds=(None, None), options=exactly)
    room = float(cost @ (most.x - least.x) * sizes.sum() / sizes.min()) if most.success else np.inf
    amount = least.x
    tied = null_space(np.vstack([rows[least.ineqlin.marginals < -1e-9], cost]), rcond=1e-9)
    if tied.size:
        root = np.sqrt(sizes / sizes.sum())
        slack = np.maximum(limits - rows @ amount, 0.0)
        target = -root * (mean + shifts @ amount)
        move = _nearest(root[:, None] * (shifts @ tied), target, rows @ tied, slack)
        amount, room = amount + tied @ move, max(room, float(np.abs(move).max()))
    return amount, room


def _nearest(matrix: Floats, target: Floats, rows: Floats, limits: Floats) -> Floats:
    """Least squares subject to rows @ x ≤ limits, by Lawson and Hanson's reduction to NNLS."""
    from scipy.optimize import nnls

    orthogonal, triangle = np.linalg.qr(matrix)
    back = np.linalg.inv(triangle)
    unconstrained = back @ (orthogonal.T @ target)
    dual = np.vstack([-(rows @ back).T, rows @ unconstrained - limits - 1e-10])
    last = np.eye(len(dual))[-1]
    left = dual @ nnls(dual, last)[0] - last
    return np.asarray(unconstrained - back @ left[:-1] / left[-1])

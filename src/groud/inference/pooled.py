"""The terms of step 1 that tie the areas together: the smooth fields s, and what all share, g.

Both are scaled to a prior variance of 1 along each of their *shapes* over the cells, and a solution
stacks s, area by area, on g. Conjugate gradients find it, with the local fields integrated out.

The preconditioner takes the weights for an area's factor times a cell's. The shapes of s are turned
to be orthogonal under the cells' factors, so each then has a sparse system of its own. Shapes whose
systems are alike form a *band* and share one factorisation. With one cell all this is exact.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from groud.arrays import Floats, Ints, batches
from groud.inference.local import Local
from groud.linalg.centred import CentredSystem
from groud.linalg.cg import MOST_STEPS, conjugate_gradients
from groud.linalg.threads import in_threads
from groud.model.icar import Icar
from groud.model.index import in_each_area

_BAND_RATIO = 2.0
_SINGLE_PRECISION_REACH = 1e5  # of a weight times a prior variance
_NEGLIGIBLE = (
    0.05  # a sum of weights over the areas; the prior alone then rules even broad patterns
)
_ITERATED_AREAS = 300_000
_STEPS_PER_ROOT = 0.07  # a map's factorisation costs as much as this many steps, times √areas


class Systems:
    """Sparse systems on one graph, kept so that each finds its ordering once.

    A huge map is factorised only once a solve without that has needed `step_limit` steps.
    """

    def __init__(self, icar: Icar, cells: int) -> None:
        self.icar, self._kept = icar, list[CentredSystem]()
        iterated = icar.direct and cells == 1 and icar.size >= _ITERATED_AREAS
        self.step_limit = int(_STEPS_PER_ROOT * icar.size**0.5) if iterated else 0

    @property
    def direct(self) -> bool:
        return self.icar.direct and not self.step_limit

    def start_factorising(self) -> None:
        self.step_limit, self._kept = 0, []

    def shifted(self, shifts: list[Floats]) -> list[CentredSystem]:
        icar = self.icar
        for _ in shifts[len(self._kept) :]:
            self._kept.append(CentredSystem(icar.precision, icar.group, self.direct))
        for system, shift in zip(self._kept, shifts, strict=False):
            system.set(1.0, shift)
        return self._kept[: len(shifts)]


class Pooled:
    def __init__(
        self, systems: Systems, local: Local, smooth: Floats, shared: Floats, profiles: Floats
    ) -> None:
        """The last three are cells × shapes: roots of the prior covariances of s, g and u."""
        self._icar, self._local, self.shared = systems.icar, local, shared
        self._source = systems
        weights = local.weights[..., 0]
        self.exact = systems.direct and weights.shape[1] == 1
        self.solved, self._root_condition = True, 1.0
        reach = weights.max() * (np.hstack([smooth, profiles]) ** 2).sum(axis=0).max()
        single = self.exact or reach < _SINGLE_PRECISION_REACH
        self.dtype: Any = np.float32 if single else np.float64  # of draws and rough solves
        by_area = weights.mean(axis=1)[:, None]
        by_cell = (weights.sum(axis=0) / by_area.sum())[:, None]

        lengths, rotation = np.linalg.eigh(smooth.T @ (by_cell * smooth))
        lengths = np.maximum(lengths, 1e-12 * lengths[-1])
        smooth = smooth @ rotation
        weighted = by_cell * smooth
        blur = ((profiles.T @ weighted) ** 2).sum(axis=0) / lengths
        shifts = lengths * by_area / (1 + blur * by_area)
        order, self._bands = _bands(shifts, by_area[:, 0])
        self._rotation, self.smooth, shifts = (it[:, order] for it in (rotation, smooth, shifts))
        self._shifts = shifts
        least = 0 if self.exact else _NEGLIGIBLE / len(shifts)
        means = [shifts[:, band].mean(axis=1) + least for band in self._bands]
        self.systems = systems.shifted(means)
        self._ends = len(shifts) * len(lengths)
        self._shared_covariance = np.zeros((0, 0))
        if not shared.size:
            return

        # s takes up part of a move of g, since it sums to zero and the weights differ.
        self._taken = np.empty_like(shifts)
        left = shifts.sum(axis=0)
        for band, system, shift in zip(self._bands, self.systems, means, strict=True):
            self._taken[:, band] = taken = system.solve(shift[:, None]) * system.direct
            left[band] *= max(1 - float(shift @ taken[:, 0]) / shift.sum(), 1e-6)
        crossed = weighted[:, order].T @ shared
        self._along = crossed / lengths[order, None]
        precision = self._along.T @ (left[:, None] * self._along) + np.eye(shared.shape[1])
        if shared.shape[1] >= len(lengths):  # g has shapes that s has not
            gram = shared.T @ (by_cell * shared)
            blur = ((profiles.T @ (by_cell * shared)) ** 2).sum(axis=0) / np.diag(gram)
            scale = np.sqrt((by_area / (1 + blur * by_area)).sum(axis=0))
            precision += scale[:, None] * (gram - crossed.T @ self._along) * scale
        self._shared_covariance = np.linalg.inv(precision)

    def split(self, stacked: Floats) -> tuple[Floats, Floats]:
        """Views of s, as areas × shapes × columns, and of g."""
        smooth = stacked[: self._ends].reshape(self._icar.size, -1, stacked.shape[1])
        return smooth, stacked[self._ends :]

    def on_cells(self, stacked: Floats) -> Floats:
        """s + g, as a grid."""
        smooth, shared = self.split(stacked)
        grid = in_each_area(self.smooth, smooth)
        if len(shared):
            grid += self.shared.astype(grid.dtype, copy=False) @ shared
        return grid

    def gathered(self, gradient: Floats) -> Floats:
        """The transpose of `on_cells`."""
        smooth = in_each_area(self.smooth.T, gradient).reshape(self._ends, -1)
        if not self.shared.size:
            return smooth
        return np.vstack(
            [smooth, self.shared.T.astype(gradient.dtype, copy=False) @ gradient.sum(axis=0)]
        )

    def prior_noise(self, rng: np.random.Generator, count: int) -> Floats:
        """Columns whose covariance is the prior's precision."""
        smooth = self._icar.precision_noise(rng, self.smooth.shape[1] * count)
        shared = rng.standard_normal((self.shared.shape[1], count), np.float32)
        return np.vstack([smooth.reshape(-1, count), shared])

    def unresolved(self) -> Floats:
        """For each given shape of s and of g, roughly how much of its prior variance is left."""
        prior = self._icar.precision.diagonal()[:, None]
        smooth = self._rotation**2 @ (prior / (prior + self._shifts)).mean(axis=0)
        return np.append(smooth, np.diag(self._shared_covariance))

    def per_shape(self, left: Floats, right: Floats) -> Floats:
        """The products of two sets of columns, summed within each shape."""
        smooth, shared = zip(self.split(left), self.split(right), strict=True)
        return np.append(
            np.einsum("ijk,ijk->ij", *smooth).sum(axis=0, dtype=float),
            np.einsum("jk,jk->j", *shared),
        )

    def turned(self, stacked: Floats, back: bool = False) -> Floats:
        """From the shapes that were given to those in use, or back."""
        if self.exact:
            return stacked
        smooth, shared = self.split(stacked)
        smooth = in_each_area(self._rotation if back else self._rotation.T, smooth)
        return np.vstack([smooth.reshape(self._ends, -1), shared])

    def prior_times(self, stacked: Floats) -> Floats:
        smooth = self._icar.precision_times(stacked[: self._ends].reshape(self._icar.size, -1))
        return np.vstack([smooth.reshape(self._ends, -1), stacked[self._ends :]])

    def times(self, stacked: Floats) -> Floats:
        """The posterior precision times some columns."""
        product = self.gathered(self._local.net(self.on_cells(stacked)))
        product += self.prior_times(stacked)
        return product

    def solve_closely(self, rhs: Floats, tolerance: float) -> Floats:
        """Also learns from its number of steps how far a residual can understate the error."""
        step_limit = self._source.step_limit
        values = 1 if step_limit else max(1_000_000, 8 * len(rhs))  # a factor is shared by columns
        parts = (rhs[:, part] for part in batches(rhs.shape[1], len(rhs), values))
        solve = partial(self._solve, tolerance=tolerance, most_steps=step_limit or MOST_STEPS)
        found, steps = zip(*in_threads(solve, parts), strict=True)
        if step_limit and not self.solved:
            self._source.start_factorising()
            self.systems = self._source.shifted([self._shifts[:, 0]])
            self.exact = self.solved = True
            return self.solve_closely(rhs, tolerance)
        self._root_condition = max(2 * max(steps) / np.log(2 / tolerance), 1.0)
        return np.hstack(found)

    def solve(self, rhs: Floats, error: float) -> Floats:
        """To a relative error, in the norm of the posterior precision."""
        rhs = rhs.astype(self.dtype, copy=False)
        return self._solve(rhs, error / float(self._root_condition))[0]

    def _solve(
        self, rhs: Floats, tolerance: float, most_steps: int = MOST_STEPS
    ) -> tuple[Floats, int]:
        if self.exact:
            return self.systems[0].solve(rhs), 0
        steps = 0

        def times(direction: Floats) -> Floats:
            nonlocal steps
            steps += 1
            return self.times(direction)

        solution, solved = conjugate_gradients(
            times, self._roughly_solve, rhs, tolerance, most_steps
        )
        if not solved:
            self.solved = False
        return solution, steps

    def _roughly_solve(self, rhs: Floats) -> Floats:
        solution = np.empty_like(rhs)
        (on_smooth, on_shared), (smooth, shared) = self.split(rhs), self.split(solution)
        if len(shared):
            taken, along, covariance = (
                it.astype(rhs.dtype, copy=False)
                for it in (self._taken, self._along, self._shared_covariance)
            )
            shared[:] = covariance @ (
                on_shared - along.T @ np.einsum("ij,ijk->jk", taken, on_smooth)
            )
            moved = along @ shared
        for band, system in zip(self._bands, self.systems, strict=True):
            part = on_smooth[:, band]
            found = system.solve(part.reshape(len(part), -1))
            if len(shared):
                found -= taken[:, band.start, None] * moved[band].ravel()
            smooth[:, band] = found.reshape(part.shape)
        return solution


def _bands(shifts: Floats, by_area: Floats) -> tuple[Ints, list[slice]]:
    """An order of the shapes, and its runs whose weights are alike in small and in large areas."""
    if shifts.shape[1] == 1:
        return np.zeros(1, int), [slice(0, 1)]
    ranked = np.argsort(by_area)
    ends = ranked[np.searchsorted(np.cumsum(by_area[ranked]), np.array([0.1, 0.8]) * by_area.sum())]
    sizes = np.log(shifts[ends] + _NEGLIGIBLE / len(shifts)) // np.log(_BAND_RATIO)
    band = np.unique(sizes.T, axis=0, return_inverse=True)[1].ravel()
    bounds = np.cumsum([0, *np.bincount(band)])
    return np.argsort(band, kind="stable"), [slice(*pair) for pair in pairwise(bounds)]

"""From checked arrays to a solution: the part that `groud.solve` and `groud.fit` share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from groud.arrays import Direction, Floats, Sparse
from groud.paper import gradient, newton
from groud.paper.inputs import lay_out, orthonormal_basis
from groud.paper.lambdas import choose_lambdas
from groud.paper.level import find_freedom, least_correction
from groud.paper.objective import Objective, Run

ZERO_STANDS_FOR = 0.5

Level = Literal["covariates", "bounds", "least-correction"]
Watcher = Callable[[Floats, Floats], None]


@dataclass(frozen=True)
class Solution:
    """The optimum of the paper's problem. Arrays have one entry per node, in the input's order."""

    n: Floats  # the true counts: exp(u), less the half that stood in for a zero
    p: Floats  # the bias
    u: Floats
    v: Floats
    beta: Floats
    objective: float
    iterations: int
    converged: bool  # whether `optimality` is within `tolerance`
    optimality: float  # the certificate: the largest entry of the projected gradient
    tolerance: float
    level_from: Level
    unique: bool  # whether Assumption 3 holds
    lambdas: tuple[float, float]
    trace: dict[str, Floats]  # "objective" and "optimality" at the start and after each step


def log_counts(y: Floats) -> Floats:
    """The one rule for zeros: a zero enters the logarithm as a half."""
    return np.log(np.where(y == 0, ZERO_STANDS_FOR, y))


def true_counts(u: Floats, y: Floats, direction: Direction) -> Floats:
    """exp(u), with the half taken off again where y is 0, and never on the wrong side of y."""
    with np.errstate(over="ignore"):
        n = np.exp(u)
    n[y == 0] -= ZERO_STANDS_FOR
    return np.asarray((np.fmax if direction == "under" else np.fmin)(np.maximum(n, 0.0), y))


def size_of_bias(p: float, direction: Direction) -> float:
    """w = |v| for a bias p."""
    if direction == "over":
        return math.log1p(p)
    return -math.log1p(-p) if p < 1 else math.inf


class Model:
    """One data set, ready to solve. NaN in `y` is a node without a count."""

    def __init__(
        self, y: Floats, X: Floats, W: Sparse, direction: Direction, offset: Floats | float = 0.0
    ) -> None:
        self.layout = lay_out(W)
        self._y, self._direction = y, direction
        self._sign = 1.0 if direction == "under" else -1.0
        self._X, self._offset = X, offset
        self._z = log_counts(y)
        order = self.layout.order
        target = (self._z - offset)[order]
        self._missing = np.isnan(target)
        self._counted: Floats | float = 1.0
        X = X if isinstance(order, slice) else X.take(order, axis=0)
        if self._missing.any():
            self._counted = 1.0 - self._missing
            target[self._missing] = 0
            X = X * self._counted[:, None]
        self.basis = orthonormal_basis(X)
        self._least_squares = self.basis.vectors @ target
        self._residual = self._sign * (target - self._least_squares @ self.basis.vectors)
        self.freedom = find_freedom(self.basis.vectors, self._counted, self.layout)

    def auto_lambdas(self) -> tuple[float, float]:
        counts = np.exp(self._z[self.layout.order])
        return choose_lambdas(self.layout.weights, self.basis.vectors, self._residual, counts)

    def solve(
        self,
        lambdas: tuple[float, float],
        bounds: tuple[float, float],
        solver: str = "newton",
        start: Solution | None = None,
        max_iterations: int | None = None,
        callback: Watcher | None = None,
    ) -> Solution:
        weights = self.layout.weights
        low, high = (size_of_bias(p, self._direction) for p in bounds)
        degree = weights @ np.ones(len(self._y))
        data = weights, degree, self.basis.vectors, self._residual, self._counted
        objective = Objective(*data, *lambdas, low, high)
        run = self._run(objective, solver, start, max_iterations, callback)
        level_from: Level = "covariates"
        if self.freedom.count:
            run, had_room = least_correction(run, objective, self.freedom, self.layout)
            if self.freedom.covers_most:
                level_from = "least-correction" if had_room else "bounds"
        beta = self.basis.to_beta @ (self._least_squares + self._sign * run.b)
        u, v = self._logarithms(self._fill_blind_components(run.w), run.a)
        if self._missing.any():
            u = np.where(np.isnan(u), self._X @ beta + self._offset, u)
        return Solution(
            n=true_counts(u, self._y, self._direction),
            p=self._bias(v).clip(*bounds),
            u=u,
            v=v,
            beta=beta,
            objective=objective.value(run.w, run.a, run.b),
            iterations=run.iterations,
            converged=run.converged,
            optimality=run.optimality,
            tolerance=run.tolerance,
            level_from=level_from,
            unique=not self.freedom.count,
            lambdas=lambdas,
            trace=run.trace,
        )

    def penalties(self, solution: Solution) -> tuple[float, float]:
        """uᵀPu and vᵀLv: the paper's ε_u and ε_v, with the solution standing in for the truth."""
        unexplained = solution.u - self._X @ solution.beta - self._offset
        v, weights = solution.v[self.layout.order], self.layout.weights
        roughness = v @ (v * (weights @ np.ones(len(v))) - weights @ v)
        return float(unexplained @ unexplained), max(float(roughness), 0.0)

    def _run(
        self,
        objective: Objective,
        solver: str,
        start: Solution | None,
        max_iterations: int | None,
        callback: Watcher | None,
    ) -> Run:
        warm = None
        if start is not None:
            order = self.layout.order
            w = objective.clip(-self._sign * start.v[order])
            warm = w, np.fmax(self._sign * (start.u - self._z)[order], 0.0)
        if solver == "newton":
            return newton.newton(
                objective,
                warm and (warm[0], self.basis.vectors @ warm[1]),
                self.freedom.constant,
                max_iterations or newton.MAX_ITERATIONS,
            )

        def watch(w: Floats, a: Floats) -> None:
            if callback:
                u, v = self._logarithms(w, a)
                callback(true_counts(u, self._y, self._direction), self._bias(v))

        limit = max_iterations or gradient.default_iterations(len(self._y))
        return gradient.projected_gradient(objective, warm, limit, callback and watch)

    def _fill_blind_components(self, w: Floats) -> Floats:
        """Any constant is optimal on a component with no count at all; it gets the mean."""
        if self.freedom.sizes.all():
            return w
        blind = (self.freedom.sizes == 0)[self.layout.component]
        return np.where(blind, w[~self._missing].mean(), w)

    def _logarithms(self, w: Floats, a: Floats) -> tuple[Floats, Floats]:
        """u and v, in the input's order."""
        u, v = np.empty((2, len(w)))
        u[self.layout.order], v[self.layout.order] = self._sign * a, 0.0 - self._sign * w
        return u + self._z, v

    def _bias(self, v: Floats) -> Floats:
        return np.abs(np.expm1(v))

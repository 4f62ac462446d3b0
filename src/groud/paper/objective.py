"""J as a function of (w, b) alone: the best a has a closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from groud.arrays import Floats, Sparse

_EPSILON = float(np.finfo(float).eps)
_TOLERANCE = 1e-7


class Point(NamedTuple):
    w: Floats
    b: Floats
    a: Floats
    shortfall: Floats  # how far below 0 the best a would lie without its bound; at most 0
    slope_w: Floats
    slope_b: Floats


class Run(NamedTuple):
    """Where a solver stopped."""

    w: Floats
    a: Floats
    b: Floats
    iterations: int
    converged: bool
    optimality: float
    tolerance: float
    trace: dict[str, Floats]  # "objective" and "optimality", from the start on


@dataclass(frozen=True)
class Objective:
    weights: Sparse  # W, a dense array when it is small
    degree: Floats
    basis: Floats  # Qᵀ, zero at nodes without a count
    residual: Floats  # ±Pz, so that s = Qb − residual
    counted: Floats | float  # 1 at nodes with a count and 0 at others; plain 1 if all have one
    lambda1: float
    lambda2: float
    low: float
    high: float

    @cached_property
    def c(self) -> float:
        """The weight of (w − s)² once a is eliminated."""
        return self.lambda2 / (1 + self.lambda2)

    @cached_property
    def stiffness(self) -> Floats:
        """The diagonal of λ1·L."""
        return self.lambda1 * self.degree

    @cached_property
    def _scales(self) -> tuple[float, float]:
        typical = float(self.stiffness.sum()) / len(self.degree)
        weakest = min(self.c, typical) if typical else self.c
        return weakest, 1 + self.lambda2 + float(self.stiffness.max())

    def tolerance(self, size: float) -> float:
        """The gradient that counts as zero among values up to `size`: about 1e-7 of error in w,
        unless rounding alone leaves more."""
        weakest, strongest = self._scales
        return max(_TOLERANCE * weakest, 30 * _EPSILON * strongest * (1 + size))

    def clip(self, w: Floats) -> Floats:
        """Move w within its bounds, in place."""
        np.maximum(w, self.low, out=w)
        return w if self.high == np.inf else np.minimum(w, self.high, out=w)

    def roughness_slope(self, w: Floats) -> Floats:
        """λ1·Lw."""
        slope: Floats = self.weights @ w
        slope *= -self.lambda1
        slope += self.stiffness * w
        return slope

    def at(self, w: Floats, b: Floats) -> Point:
        shrinkage = self.residual - b @ self.basis
        shrinkage += w
        shrinkage *= self.c * self.counted  # c(w − s)
        a = w - shrinkage
        shortfall = np.minimum(a, 0.0)
        a -= shortfall
        slope_w = self.roughness_slope(w)
        slope_w += shrinkage
        slope_w += shortfall
        slope_b = self.lambda2 * (self.basis @ shortfall) - self.basis @ shrinkage
        return Point(w, b, a, shortfall, slope_w, slope_b)

    def value(self, w: Floats, a: Floats, b: Floats) -> float:
        misfit = a - w
        unexplained = (a + self.residual - b @ self.basis) * self.counted
        centred = w - w.sum() / len(w)  # keeps a large λ1 from magnifying rounding
        roughness = max(centred @ self.roughness_slope(centred), 0.0)
        return float(misfit @ misfit + roughness + self.lambda2 * (unexplained @ unexplained)) / 2

    def change(self, start: Point, end: Point) -> tuple[float, float]:
        """J(end) − J(start), and what the slope at the start predicts.

        The trapezoid rule is exact but for the kinks where a meets its bound. Unlike a difference
        of two values of J, it stays accurate next to the optimum.
        """
        step_w, step_b = end.w - start.w, end.b - start.b
        predicted = start.slope_w @ step_w + start.slope_b @ step_b
        final = end.slope_w @ step_w + end.slope_b @ step_b
        kinks = (1 + self.lambda2) * (end.shortfall @ start.a - start.shortfall @ end.a)
        return float(predicted + final + kinks) / 2, float(predicted)

    def optimality(self, point: Point) -> float:
        """The largest entry of the projected gradient, which is zero exactly at an optimum."""
        moved = self.clip(point.w - point.slope_w)
        moved -= point.w
        in_b = np.abs(point.slope_b).max(initial=0.0) / np.sqrt(len(moved))
        return float(max(moved.max(), -moved.min(), in_b))

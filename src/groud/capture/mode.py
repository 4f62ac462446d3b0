"""Where to expand the likelihood, and the posterior of the areas' standard deviations."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from groud.arrays import Floats
from groud.capture.areas import SCORE_LIMITS, Effects, Eliminated, Layout
from groud.capture.loglinear import LogLinear, Quadratic
from groud.inference.mixture import normalised

_SDS = 3  # smooth, local, and each list's own
_MOST_ROUNDS, _SETTLED = 60, 0.02
_MOST_REFINEMENTS, _NEAR = 3, 0.05
_PROBE = 0.25  # the step of finite differences, in the sds' normal scores


@dataclass(frozen=True)
class _Point:
    model: LogLinear
    theta: Floats
    effects: Effects
    tilt: Floats

    @cached_property
    def expansion(self) -> tuple[Quadratic, float]:
        """With the log likelihood."""
        u = self.effects.total[..., 0]
        chances, likelihood = self.model.chances(self.theta, u, self.tilt)
        return self.model.expand(self.theta, u, chances), likelihood

    def step(self, at: Eliminated, tilted: bool) -> tuple["_Point", float]:
        """Newton's, with a line search. Gives the next point, and how far off this one was."""
        model, prior = self.model, self.model.widest_precision
        aim = np.linalg.solve(at.precision + prior, at.linear)
        aims = at.effects(aim[:, None])
        before = (
            self.expansion[1] + at.log_prior(self.effects) - self.theta @ prior @ self.theta / 2
        )
        for length in 0.5 ** np.arange(20):
            theta = self.theta + length * (aim - self.theta)
            effects = self.effects.towards(aims, length)
            chances, likelihood = model.chances(theta, effects.total[..., 0], self.tilt)
            if likelihood + at.log_prior(effects) - theta @ prior @ theta / 2 > before - 1e-3:
                break
        change = model.tilt(at.doubt(), chances) - self.tilt if tilted else 0 * self.tilt
        off = (
            np.abs(aim - self.theta).max(),
            (aims.total - self.effects.total).std(),
            model.seen @ (chances * np.abs(change)).sum(axis=1) / model.seen.sum(),
        )
        return _Point(model, theta, effects, self.tilt + 0.7 * change), float(max(off))


class Mode:
    def __init__(self, model: LogLinear, layout: Layout) -> None:
        areas, lists = len(model.seen), model.lists
        theta = np.zeros(model.design.shape[1])
        theta[:lists] = np.log(model.sizes / model.seen.sum())
        effects = Effects(np.zeros(1), np.zeros((areas, 1)), *np.zeros((2, areas, lists, 1)))
        self._point = _Point(model, theta, effects, 0 * model.counts)
        self._layout, self._varies, self.size = layout, areas > 1, areas * lists * len(theta)
        self._scores: Floats = np.zeros(_SDS)
        self._scales: Floats = np.ones(lists)
        self._root: Floats = np.eye(_SDS)
        last: Floats = np.zeros(_SDS)
        self.converged, pace = False, 1.0
        for turn in range(_MOST_ROUNDS):
            fit, moved = self._point.expansion[0], 0.0
            self._main = fit.given_interactions(self._point.theta)
            if turn > 1 and self._varies:
                step, moved = self._newton()
                pace *= 0.5 if step @ last < 0 else 1  # the expansion moves with the sds
                self._scores, last = np.clip(self._scores + pace * step, *SCORE_LIMITS), step
            at = Eliminated(fit, layout, self._scores, self._scales)
            point, off = self._point.step(at, self._varies and turn > 0)
            if turn > 3 and max(pace * moved / 5, off) < _SETTLED:
                self.converged = True
                break
            self._point = point
            if turn > 1 and self._varies:
                self._scales = at.scales(point.effects)

    def at(self, scores: Floats) -> Eliminated:
        """The likelihood at other sds, expanded anew if they move the mode."""
        point, layout = (
            self._point,
            Layout(self._layout.icar, self._layout.size, self._layout.outlying),
        )
        at = Eliminated(point.expansion[0], layout, scores, self._scales)
        for _ in range(_MOST_REFINEMENTS * self._varies):
            point, off = point.step(at, tilted=True)
            if off < _NEAR:
                break
            at = Eliminated(point.expansion[0], layout, scores, self._scales)
        return at

    def plausible_scores(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the sds' normal scores, resampled from a widened Laplace approximation."""
        normals = rng.standard_normal((count, _SDS))
        normals = np.vstack([normals, -normals])
        scores = self._scores + 1.2 * normals @ self._root.T
        logs = np.array([self._log_posterior(it) for it in scores]) + (normals**2).sum(axis=1) / 2
        cuts = (np.arange(count) + rng.random()) / count
        return np.asarray(scores[np.searchsorted(np.cumsum(normalised(logs)), cuts)])

    def _log_posterior(self, scores: Floats) -> float:
        evidence = Eliminated(self._main, self._layout, scores, self._scales).log_evidence()
        return float(evidence - scores @ scores / 2)

    def _newton(self) -> tuple[Floats, float]:
        """A step towards the sds' mode, and its length in posterior standard deviations."""
        probes, value = _PROBE * np.eye(_SDS), self._log_posterior
        here = value(self._scores)
        up, down = (np.array([value(self._scores + it) for it in s * probes]) for s in (1, -1))
        curvature = np.diag(2 * here - up - down)
        for i, j in combinations(range(_SDS), 2):
            both = value(self._scores + probes[i] + probes[j])
            curvature[i, j] = curvature[j, i] = up[i] + up[j] - here - both
        sizes, axes = np.linalg.eigh(curvature / _PROBE**2)
        self._root = axes / np.sqrt(np.maximum(np.abs(sizes), 1))  # no wider than the prior
        whitened = self._root.T @ (up - down) / (2 * _PROBE)
        step = self._root @ whitened
        return step / max(np.abs(step).max(), 1), float(np.linalg.norm(whitened))

"""How capture varies by area, integrated out of a quadratic likelihood.

    uₐ = (b · sizeₐ + sₐ) · 1 + eₐ

s is an ICAR field. e has a part that all lists share and a part for each, so s + e is a BYM model.
Each area's e is eliminated exactly, then s by a sparse factorisation, then b. That leaves a
Gaussian likelihood for θ, the terms of `loglinear`.
"""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.capture import priors
from groud.capture.loglinear import Quadratic
from groud.linalg.centred import CentredSystem
from groud.model.icar import Icar

SCORE_LIMITS = (-3.5, 6.0)


class Layout:
    """What is known of the areas before the fit."""

    def __init__(self, icar: Icar, size: Floats, outlying: Bools | bool = False) -> None:
        self.icar, self.size, self.outlying = icar, size, np.broadcast_to(outlying, len(size))
        self.system = CentredSystem(icar.precision, icar.group, direct=True)


@dataclass(frozen=True)
class Effects:
    """The last axis is draws."""

    slope: Floats
    smooth: Floats
    local: Floats
    total: Floats  # u: areas × lists × draws

    def towards(self, other: "Effects", step: float) -> "Effects":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Effects(*(here + step * (there - here) for here, there in pairs))


class Eliminated:
    """At given standard deviations. It uses the layout's factorisation until the next is made."""

    def __init__(self, fit: Quadratic, layout: Layout, scores: Floats, scales: Floats) -> None:
        """`scores` are the sds' normal scores; `scales`, each list's own sd over the common one."""
        self.layout, lists = layout, len(scales)
        sds = priors.AREA_SD.quantile(np.clip(scores, *SCORE_LIMITS))
        self.smooth_sd, self._local_sd, own_sd = sds
        self.own_variances = (own_sd * scales) ** 2
        local = self._local_sd**2 + priors.OUTLIER_SD**2 * layout.outlying
        self.prior = local[:, None, None] + np.diag(self.own_variances)
        self.information = fit.cross[..., :lists]
        shrinkage = np.eye(lists) + self.prior @ self.information
        self.covariance = np.linalg.inv(shrinkage) @ self.prior  # of e, given all else

        # Columns: the linear part, the slope on what all lists share, then θ.
        columns = np.dstack([fit.by_area, self.information.sum(axis=2), fit.cross])
        self._local = self.covariance @ columns
        shared = columns.sum(axis=1) - np.einsum("ak,akc->ac", columns[..., 1], self._local)
        form = -np.tensordot(columns, self._local, ((0, 1), (0, 1)))
        form[2:, 2:] += fit.curvature
        form[0, 2:] = form[2:, 0] = form[0, 2:] + fit.overall
        layout.system.set(self.smooth_sd**-2, np.maximum(shared[:, 1], 0) + 1e-9)
        # From here on, column 1 is b.
        shared[:, 1] *= layout.size
        form[1] = form[:, 1] = layout.size @ shared
        form[1, 1] += priors.SIZE_SD**-2
        self._smooth = layout.system.solve(shared)
        form -= shared.T @ self._smooth
        self._slope, self._slope_sd = form[1] / form[1, 1], form[1, 1] ** -0.5
        form -= np.outer(form[1], self._slope)
        self.precision, self.linear = form[2:, 2:], form[0, 2:]
        self._log_scale = np.log(self._slope_sd) - layout.icar.rank * np.log(self.smooth_sd)
        self._log_scale -= (
            form[0, 0] + np.linalg.slogdet(shrinkage)[1].sum() + layout.system.log_determinant()
        ) / 2

    def log_evidence(self) -> float:
        """Where θ holds the lists' own terms only."""
        precision = self.precision + np.eye(len(self.linear)) / priors.LIST_SD**2
        explained = self.linear @ np.linalg.solve(precision, self.linear)
        return float(self._log_scale + (explained - np.linalg.slogdet(precision)[1]) / 2)

    def effects(self, theta: Floats, rng: np.random.Generator | None = None) -> Effects:
        """Given θ, as terms × draws: the means or, with `rng`, draws."""
        count = theta.shape[1]
        weights = np.vstack([np.ones(count), np.zeros(count), -theta])
        slope = self._slope @ weights
        if rng:
            slope += self._slope_sd * rng.standard_normal(count)
        weights[1] = -slope
        smooth = self._smooth @ weights
        if rng:
            smooth += self.layout.system.draw(rng, count)
        weights[1] = 0
        shared = smooth + self.layout.size[:, None] * slope
        local = self._local @ weights - self._local[..., 1:2] * shared[:, None]
        if rng:
            root = np.linalg.cholesky(self.covariance + 1e-12 * np.eye(len(self.own_variances)))
            local += root @ rng.standard_normal(local.shape, np.float32)
        return Effects(slope, smooth, local, local + shared[:, None])

    def predicted(self, effects: Effects, areas: Ints, rng: np.random.Generator) -> Floats:
        """Draws of u for some areas, in which e is that of any ordinary area."""
        shared = effects.total[areas] - effects.local[areas]
        local = rng.normal(0, self._local_sd, shared[:, :1].shape)
        own = rng.normal(0, np.sqrt(self.own_variances)[:, None], shared.shape)
        return np.asarray(shared + local + own)

    def doubt(self) -> Floats:
        """Each area's covariance of u, given θ."""
        smooth = (self.layout.system.draw(np.random.default_rng(0), 48) ** 2).mean(axis=1)
        left = 1 - self._local[..., 1]
        return np.asarray(self.covariance + smooth[:, None, None] * left[..., None] * left[:, None])

    def log_prior(self, effects: Effects) -> float:
        smooth, local = effects.smooth[:, 0], effects.local[..., 0]
        roughness = smooth @ (self.layout.icar.precision @ smooth) / self.smooth_sd**2
        spread = np.vdot(local, self._pull(effects))
        return float(-(roughness + spread + (effects.slope[0] / priors.SIZE_SD) ** 2) / 2)

    def scales(self, effects: Effects) -> Floats:
        """The lists' scales after a step of MacKay's update."""
        variances, pull = self.own_variances, self._pull(effects)
        left = self.information - self.information @ self.covariance @ self.information
        common = np.exp(np.log(variances).mean())
        logs = np.log(((variances * pull) ** 2).sum(axis=0) + priors.LIST_SD_WEIGHT * common)
        logs -= np.log(variances * np.einsum("akk->k", left) + priors.LIST_SD_WEIGHT)
        return np.asarray(np.exp((logs - logs.mean()) / 2))

    def _pull(self, effects: Effects) -> Floats:
        """The slope of the log likelihood in each e, which balances that of its prior."""
        return np.asarray(np.linalg.solve(self.prior, effects.local)[..., 0])

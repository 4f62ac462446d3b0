"""The posterior of step 1 for given standard deviations, with Gaussian sites for the likelihood.

    η = Xβ + g + s + e,    log-likelihood ≈ hᵀη − ½ ηᵀ diag(w) η

β holds the units of the regressions, g is what all areas share, s is smooth over the graph and e is
local. Integrating e out area by area leaves the weights W̃. What remains for s and g is sparse, and
β follows from a Schur complement. Gradients are those of the log density.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from groud.arrays import Floats, dense
from groud.inference.local import Local
from groud.inference.pooled import Pooled, Systems
from groud.linalg.noise import normals
from groud.model.counts import CountModel, Regression, Shared
from groud.model.index import Index, in_each_area, inner
from groud.model.terms import Field, as_matrix

_MEAN_ERROR = 5e-4  # in standard deviations of the best known row
_DRAW_ERROR = 2e-2  # relative


class Latent(NamedTuple):
    """Values of the terms, one per column. s and e are by row."""

    fixed: Floats  # β
    shared: Floats  # the cells of each term of g in turn
    smooth: Floats
    local: Floats


class _Shapes:
    """The eigenvectors along which some fields vary. No two of the fields have one in common."""

    def __init__(self, index: Index, terms: dict[int, Field]) -> None:
        """`terms` are keyed by their place among the standard deviations."""
        spectra = np.array([term.spectrum for term in terms.values()]).reshape(-1, index.cells)
        own, self.numbers = np.nonzero(spectra)
        self.term = np.array([*terms], int)[own]
        self._unit = index.eigenvectors(self.numbers) * np.sqrt(spectra[own, self.numbers])

    def root(self, sds: Floats) -> Floats:
        """Cells × shapes: a square root of the fields' covariance within an area."""
        return np.asarray(self._unit * sds[self.term])


class LatentModel:
    """What stays the same while standard deviations and sites change.

    The standard deviations are those of `learned`: every term but the covariates.
    """

    def __init__(self, model: CountModel) -> None:
        self.icar, self.index, self.mean_sd = model.icar, model.index, model.mean_sd
        self.systems = Systems(model.icar, model.index.cells)
        self.learned = [*model.fields, *model.regressions[1:]]
        self.regressions = [it for it in model.regressions if isinstance(it, Regression)]
        self.common = [it for it in model.regressions if isinstance(it, Shared)]
        self.place = {term.name: at for at, term in enumerate(self.learned)}
        ends = np.cumsum([0, *(term.units for term in self.regressions)])
        self.columns = [slice(*pair) for pair in pairwise(ends)]
        matrices = [dense(as_matrix(term.design, term.units)) for term in self.regressions]
        self.design = self.index.to_grid(np.hstack(matrices))

        # The last field is independent between cells, as the only local one is without axes.
        *fields, _ = enumerate(model.fields)
        self.noise_at = len(fields)
        self.smooth = _Shapes(self.index, {at: it for at, it in fields if it.icar})
        self.profiles = _Shapes(self.index, {at: it for at, it in fields if not it.icar})
        self.shared = _Shapes(self.index, {self.place[it.name]: it for it in self.common})
        self.term_of_pooled = np.append(np.tile(self.smooth.term, self.icar.size), self.shared.term)

    def fixed_variance(self, sds: Floats) -> Floats:
        scales = [1.0, *(sds[self.place[term.name]] for term in self.regressions[1:])]
        pairs = zip(self.regressions, scales, strict=True)
        return np.concatenate([(sd * term.scales) ** 2 for term, sd in pairs])


class LatentPosterior:
    """Building one refactorises the model's systems, which invalidates the one before.

    The mean is `fixed` for β and `stacked` for s and g, and `residual` is the gradient it leaves.
    """

    def __init__(
        self, model: LatentModel, sds: Floats, sites: Floats, inflation: Floats | float = 1.0
    ) -> None:
        """`sites` stacks w and h. Heavy tails multiply the variances of β by `inflation`."""
        self.model, self.sds, self._sites, index = model, sds, sites, model.index
        self.fixed_variance = model.fixed_variance(sds) * inflation
        self.profiles, spectrum = model.profiles.root(sds), np.zeros(index.cells)
        spectrum[model.profiles.numbers] = (self.profiles**2).sum(axis=0)
        smooth, noise = model.smooth.root(sds), sds[model.noise_at] ** 2
        local = self.local = Local(index, index.to_grid(sites[0]), noise, spectrum)
        shared = model.shared.root(sds)
        pooled = self.pooled = Pooled(model.systems, local, smooth, shared, self.profiles)

        # One solve serves the columns of X and, last, the counts.
        gradient = local.less_profiles(local.shrink * index.to_grid(sites[1][:, None]))
        gradients = np.concatenate([local.net(model.design), gradient], axis=2)
        on_pooled, on_fixed = pooled.gathered(gradients), inner(model.design, gradients)
        solved = pooled.solve_closely(on_pooled, _MEAN_ERROR / max(local.weights.max(), 10) ** 0.5)
        self._absorbed, self.stacked = solved[:, :-1].copy(), solved[:, -1:].copy()
        schur = on_fixed[:, :-1] - on_pooled[:, :-1].T @ self._absorbed
        if not pooled.exact:
            # The Schur complement can be tiny. This leaves it the product of two solves' errors.
            self._unsolved = on_pooled[:, :-1] - pooled.times(self._absorbed)
            schur -= self._absorbed.T @ self._unsolved
        self._schur = (schur + schur.T) / 2 + np.diag(1 / self.fixed_variance)
        self.fixed_covariance = np.linalg.inv(self._schur)
        self.fixed = self.with_fixed(self.stacked, on_pooled[:, -1:], on_fixed[:, -1:])
        self.residual = gradient - local.net(self.fitted(self.fixed, self.stacked))

    @cached_property
    def mean(self) -> Latent:
        spectral = in_each_area(self.profiles.T, self.residual)
        local = in_each_area(self.profiles, spectral) + self.local.noise * self.residual
        smooth = in_each_area(self.pooled.smooth, self.pooled.split(self.stacked)[0])
        return self._latent(self.fixed, self.stacked, smooth, local)

    def predictor(self) -> Floats:
        """The mean of η, by row."""
        fitted = self.model.index.to_rows(self.fitted(self.fixed, self.stacked))
        return np.asarray(fitted + self.mean.local)[:, 0]

    def log_evidence(self) -> float:
        """The sites' marginal likelihood, up to a constant. One cell and a direct solver only."""
        precision, shift = self._sites
        observed = np.divide(shift, precision, out=np.zeros_like(shift), where=precision > 0)
        misfit = observed @ self.model.index.to_rows(self.residual)[:, 0]
        volume = (
            self.pooled.systems[0].log_determinant()
            + np.linalg.slogdet(self._schur)[1]
            + np.log(self.fixed_variance).sum()
            - np.log(self.local.shrink).sum()
        )
        return -0.5 * float(misfit + volume)

    def deviations(self, rng: np.random.Generator, count: int) -> Latent:
        """Draws from the posterior, less its mean: β, then s and g given β, then e given those."""
        local, pooled, kind = self.local, self.pooled, self.pooled.dtype
        root = np.linalg.cholesky(self.fixed_covariance)
        fixed = root @ rng.standard_normal((len(root), count))
        if pooled.exact:
            stacked = pooled.systems[0].draw(rng, count)
        else:
            profiles, gradient = self.perturbed(rng, count)
            on_pooled = pooled.gathered(local.less_profiles(gradient.copy()))
            on_pooled += pooled.prior_noise(rng, count)
            stacked = pooled.solve(on_pooled, _DRAW_ERROR)
        stacked -= self._absorbed.astype(kind) @ fixed.astype(kind)
        smooth, shared = pooled.split(stacked)
        smooth = in_each_area(pooled.smooth, smooth)
        others = _combine(self.model.design, fixed.astype(kind))
        others += smooth
        own = normals(rng, *others.shape).astype(kind, copy=False)
        own *= np.sqrt(local.shrink * local.noise).astype(kind)
        if self.model.index.axes:
            others += pooled.shared.astype(kind) @ shared
            gradient -= local.weights.astype(kind) * others
            profiles += local.profiles(gradient)
            others += profiles
            own += profiles
        others *= (1 - local.shrink).astype(kind)
        own -= others
        return self._latent(fixed, stacked, smooth, own)

    def perturbed(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """A prior draw of e's profiles, and a gradient of covariance W̃ once they follow it."""
        weights, kind = self.local.weights, self.pooled.dtype
        spectral = normals(rng, len(weights), self.profiles.shape[1], count)
        profiles = in_each_area(self.profiles, spectral.astype(kind, copy=False))
        gradient = normals(rng, *profiles.shape).astype(kind, copy=False)
        gradient *= np.sqrt(weights).astype(kind)
        gradient -= weights.astype(kind) * profiles
        return profiles, gradient

    def with_fixed(self, stacked: Floats, on_pooled: Floats, on_fixed: Floats) -> Floats:
        """β's response to some gradients. `stacked`, the response with β held, makes way for it."""
        towards = on_fixed - self._absorbed.T @ on_pooled
        if not self.pooled.exact:
            towards -= self._unsolved.T @ stacked
        fixed = self.fixed_covariance @ towards
        stacked -= self._absorbed @ fixed
        return np.asarray(fixed)

    def fitted(self, fixed: Floats, stacked: Floats) -> Floats:
        """Xβ + g + s, as a grid."""
        fitted = self.pooled.on_cells(stacked)
        fitted += _combine(self.model.design, fixed.astype(fitted.dtype))
        return fitted

    def _latent(self, fixed: Floats, stacked: Floats, smooth: Floats, local: Floats) -> Latent:
        model, root, values = self.model, self.pooled.shared, self.pooled.split(stacked)[1]
        owns = (model.shared.term == model.place[term.name] for term in model.common)
        shared = np.vstack([values[:0], *(root[:, own] @ values[own] for own in owns)])
        return Latent(fixed, shared, model.index.to_rows(smooth), model.index.to_rows(local))


def _combine(grid: Floats, weights: Floats) -> Floats:
    flat = grid.reshape(-1, grid.shape[2]).astype(weights.dtype, copy=False)
    return np.asarray(flat @ weights).reshape(*grid.shape[:2], -1)

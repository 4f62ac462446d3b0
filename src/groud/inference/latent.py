"""The posterior of step 1 for given standard deviations, with Gaussian sites for the likelihood.

    η = Xβ + s + e,    log-likelihood ≈ hᵀη − ½ ηᵀ diag(w) η

β holds the units of every regression term. s is smooth, with covariance Q⁻¹ ⊗ diag(a) over areas
and the eigenvectors of the index, and e is local, with covariance I ⊗ C. Integrating e out area by
area leaves the weights W̃ = M W, where M = (I + W C)⁻¹. What remains for s is sparse, and β follows
from a Schur complement. Fields are arrays of areas × eigenvectors × columns.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from groud.arrays import Floats, dense
from groud.linalg.centred import CentredSystem
from groud.linalg.cg import conjugate_gradients
from groud.linalg.noise import normals
from groud.model.counts import CountModel
from groud.model.terms import as_matrix

_SOLVE_TOLERANCE = 1e-6
_DRAW_TOLERANCE = 2e-2  # the error in a variance is about its square


@dataclass(frozen=True)
class Latent:
    """Values of β, s and e, one per column."""

    fixed: Floats
    smooth: Floats
    local: Floats


class LatentModel:
    """What stays the same while standard deviations and sites change.

    The standard deviations are those of the fields, then of the regressions after the first.
    """

    def __init__(self, model: CountModel) -> None:
        self.icar, self.index, self.mean_sd = model.icar, model.index, model.mean_sd
        self.fields, self.regressions = model.fields, model.regressions
        self.learned = [*self.fields, *self.regressions[1:]]
        ends = np.cumsum([0, *(term.units for term in self.regressions)])
        self.columns = [slice(*pair) for pair in pairwise(ends)]
        matrices = [dense(as_matrix(term.design, term.units)) for term in self.regressions]
        self.design = self.index.to_spectral(np.hstack(matrices))
        # The smooth fields may vary along some of the eigenvectors only.
        self.smooth_along = np.flatnonzero(self.spectrum(np.ones(len(self.fields)), smooth=True))
        cells = len(self.smooth_along)
        group = self.icar.group[:, None] * cells + np.arange(cells)
        group[self.icar.group < 0] = -1
        precision = self.icar.solver_part(self.icar.precision)
        stacked = sparse.kron(precision, sparse.eye_array(cells), format="csr")
        self.system = CentredSystem(stacked, group.ravel(), self.icar.direct)

    def spectrum(self, sds: Floats, smooth: bool) -> Floats:
        """The variance along each eigenvector, summed over the smooth fields or the local ones."""
        pairs = zip(self.fields, sds, strict=False)
        return np.asarray(sum(sd**2 * it.spectrum for it, sd in pairs if bool(it.icar) == smooth))

    def fixed_variance(self, sds: Floats) -> Floats:
        pairs = zip(self.regressions, [1.0, *sds[len(self.fields) :]], strict=True)
        return np.concatenate([(sd * term.scales) ** 2 for term, sd in pairs])


class LatentPosterior:
    """Building one refactorises the model's system, which invalidates the one before."""

    def __init__(
        self, model: LatentModel, sds: Floats, sites: Floats, inflation: Floats | float = 1.0
    ) -> None:
        """`sites` stacks w and h. Heavy tails multiply the variances of β by `inflation`."""
        self.model, self.sds, self._sites = model, sds, sites
        self.solved = True
        index = self.index = model.index
        self._factorised = model.system.direct and index.cells == 1
        self._smooth_variance = model.spectrum(sds, smooth=True)
        self._local_variance = model.spectrum(sds, smooth=False)
        self.fixed_variance = model.fixed_variance(sds) * inflation

        vectors = index.eigenvectors
        self._weights = (vectors.T * index.to_grid(sites[0])[:, None, :]) @ vectors
        loaded = np.eye(index.cells) + self._weights * self._local_variance
        self._shrink = 1 / loaded if index.cells == 1 else np.linalg.inv(loaded)
        self._net_weights = _per_area(self._shrink, self._weights)
        # With several cells, dropping the links between eigenvectors leaves a good preconditioner.
        along = model.smooth_along
        self._smooth_weights = self._net_weights[:, along[:, None], along]
        model.system.set(
            np.tile(1 / self._smooth_variance[along], index.areas),
            np.einsum("ijj->ij", self._smooth_weights).ravel(),
        )

        self._weighted_design = _per_area(self._net_weights, model.design)
        self._absorbed = self._solve_smooth(self._weighted_design, _SOLVE_TOLERANCE)
        self._schur = _inner(self._weighted_design, model.design - self._absorbed)
        self._schur = (self._schur + self._schur.T) / 2 + np.diag(1 / self.fixed_variance)
        self.fixed_covariance = np.linalg.inv(self._schur)

        pull = _per_area(self._shrink, index.to_spectral(sites[1][:, None]))
        fixed, smooth, _, self._residual = self._respond(pull, 0.0, 0.0, _SOLVE_TOLERANCE)
        self.mean = Latent(fixed, smooth, self._local_variance[:, None] * self._residual)

    def predictor(self) -> Floats:
        """The mean of η, by row."""
        total = self.model.design @ self.mean.fixed + self.mean.smooth + self.mean.local
        return self.index.to_rows(total)[:, 0]

    def log_evidence(self) -> float:
        """The sites' marginal likelihood, up to a constant. One cell and a direct solver only."""
        precision, shift = self._sites
        observed = np.divide(shift, precision, out=np.zeros_like(shift), where=precision > 0)
        misfit = observed @ self.index.to_rows(self._residual)[:, 0]
        volume = (
            self.model.system.log_determinant()
            + self.model.icar.rank * np.log(self._smooth_variance[0])
            + np.linalg.slogdet(self._schur)[1]
            + np.log(self.fixed_variance).sum()
            - np.log(self._shrink).sum()
        )
        return -0.5 * float(misfit + volume)

    def deviations(self, rng: np.random.Generator, count: int) -> Latent:
        """Draws from the posterior, less its mean."""
        if self._factorised:
            return self._deviations_by_factor(rng, count)
        pull, local = self._perturb_data(rng, count)
        fixed, smooth, _, residual = self._respond_with_prior_noise(pull, rng)
        return Latent(fixed, smooth, local + self._local_variance[:, None] * residual)

    def _deviations_by_factor(self, rng: np.random.Generator, count: int) -> Latent:
        """β, then s given β, then e given both: a third of the work of perturbing the data."""
        root = np.linalg.cholesky(self.fixed_covariance)
        fixed = root @ rng.standard_normal((len(root), count))
        single, shrink = fixed.astype(np.float32), self._shrink[:, 0]
        smooth = self.model.system.draw(rng, count)
        smooth -= self._absorbed[:, 0].astype(np.float32) @ single
        local = self.model.design[:, 0].astype(np.float32) @ single
        local += smooth
        local *= (shrink - 1).astype(np.float32)
        noise = normals(rng, *local.shape)
        noise *= np.sqrt(shrink * self._local_variance).astype(np.float32)
        local += noise
        return Latent(fixed, smooth[:, None], local[:, None])

    def probe(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Estimate the variance of η by row, and each term's effective degrees of freedom.

        Only the part that passes through β and s is sampled; the local part is exact.
        """
        index, local_variance = self.index, self._local_variance
        pull, _ = self._perturb_data(rng, count)
        _, smooth, fitted, residual = self._respond_with_prior_noise(pull, rng)
        weighted = pull - residual
        passed = index.to_rows(fitted - local_variance[:, None] * weighted)
        vectors = index.eigenvectors
        exact = np.einsum("tj,ijt->it", vectors * local_variance, self._shrink @ vectors.T)
        variance = (passed**2).mean(axis=1) + exact[index.area, index.cell]

        local = np.einsum("ijj->j", self._net_weights) - _per_cell(weighted, weighted) / count
        spectral = {True: _per_cell(pull, smooth) / count, False: local_variance * local}
        resolved = 1 - np.diag(self.fixed_covariance) / self.fixed_variance
        freedom = [spectral[is_smooth] @ part for is_smooth, part in self._fractions()]
        freedom += [resolved[columns].sum() for columns in self.model.columns[1:]]
        return variance, np.array(freedom)

    def fit_and_information(self) -> tuple[Floats, Floats]:
        """For the log sds: the score before its degrees of freedom, and average information."""
        model, mean = self.model, self.mean
        terms = [
            (mean.smooth if is_smooth else mean.local) * part[:, None]
            for is_smooth, part in self._fractions()
        ]
        terms += [model.design[:, :, part] @ mean.fixed[part] for part in model.columns[1:]]
        means = np.concatenate(terms, axis=2)
        *_, projected = self._respond(_per_area(self._net_weights, means), 0.0, 0.0, 1e-3)
        information = _inner(means, projected)
        return _inner(means, self._residual)[:, 0], information + information.T

    def _fractions(self) -> list[tuple[bool, Floats]]:
        """Whether each field is smooth, and its part of the variance of all that are, or not."""
        whole = {True: self._smooth_variance, False: self._local_variance}
        return [
            (bool(term.icar), sd**2 * term.spectrum / np.maximum(whole[bool(term.icar)], 1e-300))
            for term, sd in zip(self.model.fields, self.sds, strict=False)
        ]

    def _perturb_data(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Noise with covariance W̃, and the prior draw of e inside it."""
        index, precision = self.index, self._sites[0]
        noise = np.sqrt(precision)[:, None] * normals(rng, len(precision), count)
        local = np.sqrt(self._local_variance)[:, None] * normals(
            rng, index.areas, index.cells, count
        )
        pull = index.to_spectral(noise) - _per_area(self._weights, local)
        return _per_area(self._shrink, pull), local

    def _respond_with_prior_noise(
        self, pull: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats, Floats]:
        along, count = self.model.smooth_along, pull.shape[2]
        noise = self.model.icar.precision_noise(rng, len(along) * count)
        smooth = np.zeros_like(pull)
        smooth[:, along] = noise.reshape(-1, len(along), count)
        smooth[:, along] /= np.sqrt(self._smooth_variance[along])[:, None]
        fixed = rng.standard_normal((len(self.fixed_variance), count))
        fixed /= np.sqrt(self.fixed_variance)[:, None]
        return self._respond(pull, smooth, fixed, _DRAW_TOLERANCE)

    def _respond(
        self, pull: Floats, on_smooth: Floats | float, on_fixed: Floats | float, tolerance: float
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """β, s, Xβ + s and the pull that is left, given the pulls of the data and the priors."""
        total = pull + on_smooth
        # `_absorbed` is more accurate than a draw's solve, and the Schur complement can be tiny.
        towards = _inner(self.model.design, pull) + on_fixed - _inner(self._absorbed, total)
        fixed = self.fixed_covariance @ towards
        smooth = self._solve_smooth(total - _combine(self._weighted_design, fixed), tolerance)
        fitted = _combine(self.model.design, fixed) + smooth
        return fixed, smooth, fitted, pull - _per_area(self._net_weights, fitted)

    def _solve_smooth(self, rhs: Floats, tolerance: float) -> Floats:
        system, along = self.model.system, self.model.smooth_along
        if self._factorised:
            return system.solve(rhs[:, 0])[:, None]
        shape = (len(rhs), len(along), rhs.shape[2])

        def apply(vectors: Floats) -> Floats:
            prior = (self.model.icar.precision @ vectors.reshape(len(rhs), -1)).reshape(shape)
            prior /= self._smooth_variance[along, None]
            prior += _per_area(self._smooth_weights, vectors.reshape(shape))
            return np.asarray(prior.reshape(vectors.shape))

        flat, solution = rhs[:, along].reshape(-1, shape[2]), np.zeros_like(rhs)
        found, solved = conjugate_gradients(apply, system.solve, flat, tolerance)
        self.solved &= solved
        solution[:, along] = found.reshape(shape)
        return solution


def _per_area(matrices: Floats, fields: Floats) -> Floats:
    return np.asarray(matrices * fields if matrices.shape[1] == 1 else matrices @ fields)


def _inner(left: Floats, right: Floats) -> Floats:
    return np.asarray(left.reshape(-1, left.shape[2]).T @ right.reshape(-1, right.shape[2]))


def _combine(fields: Floats, weights: Floats) -> Floats:
    return np.asarray(fields.reshape(-1, fields.shape[2]) @ weights).reshape(*fields.shape[:2], -1)


def _per_cell(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ijk,ijk->j", left, right))

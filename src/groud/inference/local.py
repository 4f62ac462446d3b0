"""The local fields of step 1, integrated out exactly, area by area.

In an area the local part is e = u + noise. The noise is independent between cells, and only
lowers their weights. u is a constant plus one profile along each axis. Along the longest axis its
precision is tridiagonal, and the other axes add a narrow border, so the work grows as the cells.
"""

import numpy as np
from scipy import sparse

from groud.arrays import Floats
from groud.linalg.triangular import Factor
from groud.model.index import Index

_LEAST_WEIGHT = 1e-8  # keeps the tridiagonal part of an area without counts invertible


class Local:
    """Arguments and results are grids, and keep their precision."""

    def __init__(self, index: Index, weights: Floats, noise: float, spectrum: Floats) -> None:
        """`weights` is areas × cells, `noise` a variance, and `spectrum` that of u."""
        self.noise = noise
        self.shrink = 1 / (1 + noise * weights[..., None])
        self.weights = weights[..., None] * self.shrink
        self._profiles = None
        if spectrum.any():
            self.weights += _LEAST_WEIGHT
            self._profiles = _Profiles(index, self.weights[..., 0], spectrum)

    def less_profiles(self, gradient: Floats) -> Floats:
        """What is left of a gradient on the cells once u has followed it. Overwrites it."""
        if self._profiles:
            taken = self._profiles.follow(gradient)
            taken *= self.weights.astype(gradient.dtype, copy=False)
            gradient -= taken
        return gradient

    def net(self, values: Floats) -> Floats:
        """W̃ times values: the weights that the other terms feel."""
        return self.less_profiles(values * self.weights.astype(values.dtype, copy=False))

    def profiles(self, gradient: Floats) -> Floats | float:
        """u's response to a gradient on the cells."""
        return self._profiles.follow(gradient) if self._profiles else 0.0

    def uncertainty(self) -> tuple[Floats, Floats, float]:
        """Given all other terms: e's variance, and the degrees of freedom of u and of the noise.

        Those of u are a spectrum, which is right in its sum over each axis.
        """
        weights, shrink = self.weights[..., 0], self.shrink[..., 0]
        none = np.zeros(weights.shape[1])
        variance, freedom = self._profiles.uncertainty(weights) if self._profiles else (none, none)
        of_noise = self.noise * float((weights * (1 - weights * variance)).sum())
        return shrink * (self.noise + shrink * variance), freedom, of_noise


class _Profiles:
    """The posterior precision of u in each area, as a tridiagonal matrix T with a border.

    T covers the levels of the longest axis. The border has the eigenvectors of the other axes, and
    last a multiplier that gives the mean of the levels its own variance.
    """

    def __init__(self, index: Index, weights: Floats, spectrum: Floats) -> None:
        axis = index.by_length[0]
        levels = len(axis.variances)
        weights, spectrum = weights.reshape(index.areas, levels, -1), spectrum.reshape(levels, -1)
        self._spectrum, others = spectrum, 1 + np.flatnonzero(spectrum[0, 1:])
        self._others = others
        self._vectors = index.eigenvectors(others)[: spectrum.shape[1]]

        precision = spectrum.shape[1] * axis.variances[1] / spectrum[1, 0]
        diagonal, on_mean = weights.sum(axis=2).T.copy(), index.cells / spectrum[0, 0]
        if axis.step_precisions is None:
            steps, each = np.zeros(levels - 1), precision / axis.variances[1]
            diagonal, on_mean = diagonal + each, on_mean - each * levels
        else:
            steps = precision * axis.step_precisions
        from_before = _carried(diagonal, steps)
        from_after = _carried(diagonal[::-1], steps[::-1])[::-1]
        self._variance = 1 / (diagonal + from_before + from_after).T
        pivots = (diagonal + from_before).T + np.append(steps, 0)
        below = (-np.append(steps, 0) / pivots).ravel()[:-1]
        places = np.arange(pivots.size + 1, dtype=np.int32)
        entries = (below, places[1:-1], np.minimum(places, len(below)))
        self._factor = Factor(sparse.csc_array(entries, shape=(pivots.size,) * 2), pivots.ravel())

        mean = np.full((index.areas, levels, 1), 1 / levels)
        border = np.concatenate([weights @ self._vectors, mean], axis=2)
        self._absorbed = self._solve(border.copy()).copy()
        corner = np.diag(np.append(1 / spectrum[0, others], -1 / (on_mean or 1e-30)))
        schur = corner - border.swapaxes(1, 2) @ self._absorbed
        schur[:, :-1, :-1] += (self._vectors.T * weights.sum(axis=1)[:, None]) @ self._vectors
        self._covariance = np.linalg.inv(schur) if len(others) else 1 / schur

    def follow(self, gradient: Floats) -> Floats:
        areas, levels, width = self._absorbed.shape
        absorbed, covariance, vectors = (
            it.astype(gradient.dtype, copy=False)
            for it in (self._absorbed, self._covariance, self._vectors)
        )
        cells = gradient.reshape(areas, levels, -1, gradient.shape[2])
        by_level = cells.sum(axis=2) if width > 1 else gradient.copy()
        on_border = -(absorbed.swapaxes(1, 2) @ by_level)
        if width == 1:
            moved = absorbed * (covariance * on_border)
            return np.asarray(np.subtract(self._solve(by_level), moved, out=moved))
        on_border[:, :-1] += vectors.T @ cells.sum(axis=1)
        border = covariance @ on_border
        along = self._solve(by_level) - absorbed @ border
        return np.asarray(along[:, :, None] + (vectors @ border[:, :-1])[:, None]).reshape(
            gradient.shape
        )

    def uncertainty(self, weights: Floats) -> tuple[Floats, Floats]:
        absorbed, covariance, spectrum = self._absorbed, self._covariance, self._spectrum
        crossed = absorbed @ covariance
        along = self._variance + (crossed * absorbed).sum(axis=2)
        across = ((self._vectors @ covariance[:, :-1, :-1]) * self._vectors).sum(axis=2)
        variance = along[..., None] + across[:, None] - 2 * crossed[..., :-1] @ self._vectors.T
        variance = variance.reshape(weights.shape)

        of_border, means = np.einsum("ijj->ij", covariance), absorbed.mean(axis=1)
        of_mean = means[:, -1] + (crossed.mean(axis=1) * means).sum(axis=1)
        freedom = np.zeros(spectrum.shape)
        freedom[0, 0] = (1 - of_mean * spectrum.size / spectrum[0, 0]).sum()
        freedom[0, self._others] = (1 - of_border[:, :-1] / spectrum[0, self._others]).sum(axis=0)
        freedom[1, 0] = (weights * variance).sum() - freedom.sum()
        return variance, freedom.ravel()

    def _solve(self, by_level: Floats) -> Floats:
        """T⁻¹ times areas × levels × columns, which it overwrites."""
        flat = by_level.reshape(-1, by_level.shape[2])
        return self._factor.solve_reversed(flat)[::-1].reshape(by_level.shape)


def _carried(weights: Floats, steps: Floats) -> Floats:
    """The precision that each level gets from those before it. No differences, so no rounding."""
    carried = np.zeros_like(weights)
    for level, step in enumerate(steps):
        known = carried[level] + weights[level]
        carried[level + 1] = known * step / (known + step)
    return carried

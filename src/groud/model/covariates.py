"""The covariates of both formulas, standardised so that their units change nothing."""

from dataclasses import dataclass, replace

import numpy as np

from groud.arrays import Bools, Floats
from groud.model.priors import BINARY_SD, CONTINUOUS_SD, INTERCEPT_SD


@dataclass(frozen=True)
class _Standardised:
    values: Floats
    centre: Floats
    scale: Floats
    prior_sd: Floats


def _standardise(matrix: Floats) -> _Standardised:
    least, most = matrix.min(axis=0), matrix.max(axis=0)
    varies = most - least > 1e-12 * np.maximum(np.abs(least), np.abs(most))
    binary = ((matrix == least) | (matrix == most)).all(axis=0)
    scale = np.where(varies, np.where(binary, most - least, matrix.std(axis=0)), np.inf)
    centre = matrix.mean(axis=0)
    prior_sd = np.where(binary, BINARY_SD, CONTINUOUS_SD)
    return _Standardised((matrix - centre) / scale, centre, scale, prior_sd)


class Covariates:
    """Step 1's design: an intercept, the count covariates X, then Z's that are not among them."""

    def __init__(
        self, counts: Floats, reporting: Floats, related: Bools, per_unit: float | None = None
    ) -> None:
        """`related[i, j]` says that column i of X and column j of Z come from one variable.

        `per_unit` is the prior sd of X's slopes, where its units have a known meaning.
        """
        self._x, self._z = _standardise(counts), _standardise(reporting)
        if per_unit is not None:
            self._x = replace(self._x, prior_sd=per_unit * np.minimum(self._x.scale, CONTINUOUS_SD))
        x, z = self._x.values, self._z.values
        self.of_count: Floats = x
        self.reporting: Floats = z

        weights = np.linalg.lstsq(x, z)[0]
        spanned = (z - x @ weights).var(axis=0) <= 1e-3 * z.var(axis=0)
        related = related | (spanned & (np.abs(weights) > 1e-3))
        self.shared: Bools = related.any(axis=0)
        self._overlap = related.any(axis=1)
        self.of_count_alone: Floats = x[:, ~(np.abs(weights[:, spanned]) > 1e-3).any(axis=1)]

        # Without an intercept the formula claims the whole level, unless its columns span one.
        norms = np.maximum(np.sqrt((counts**2).mean(axis=0)), np.finfo(float).tiny)
        self._constant = np.linalg.lstsq(counts / norms, np.ones(len(counts)))[0] / norms
        self.fixes_level = bool(np.abs(counts @ self._constant - 1).max() > 1e-6)

        self.holds_level: Bools = np.abs(self._constant * norms) > 1e-6  # by column of X

        self.design = np.column_stack([np.ones(len(x)), x, z[:, ~self.shared]])
        own_sd = self._z.prior_sd[~self.shared]
        self.prior_sd = np.concatenate([[INTERCEPT_SD], self._x.prior_sd, own_sd])
        self._of_counts = slice(1, 1 + x.shape[1])

    def intercept(self, fixed: Floats) -> Floats:
        """The intercept where every count covariate is zero, for each column of coefficients."""
        return np.asarray(fixed[0] - (self._x.centre / self._x.scale) @ fixed[self._of_counts])

    def count_coefficients(self, fixed: Floats) -> Floats:
        """In the user's units."""
        slopes = fixed[self._of_counts] / self._x.scale[:, None]
        if self.fixes_level:
            return np.asarray(slopes)
        return np.asarray(slopes + self._constant[:, None] * self.intercept(fixed))

    def reporting_effects(self, fixed: Floats) -> Floats:
        """How the log count moves with each standardised Z, reporting or not."""
        effects = np.empty((len(self.shared), fixed.shape[1]))
        effects[~self.shared] = fixed[self._of_counts.stop :]
        through = np.linalg.lstsq(self.reporting[:, self.shared], self._x.values[:, self._overlap])
        effects[self.shared] = through[0] @ fixed[self._of_counts][self._overlap]
        return effects

    def in_reporting_units(self, effects: Floats) -> Floats:
        return np.asarray(effects / self._z.scale[:, None])

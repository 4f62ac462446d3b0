"""What the formulas ask for: standardised covariates, group effects and penalised smooths."""

from dataclasses import dataclass, replace

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.model.priors import BINARY_SD, CONTINUOUS_SD, INTERCEPT_SD

# --------------------------------------------------------------------------------------------------
# The covariates of both formulas, standardised so that their units change nothing.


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


# --------------------------------------------------------------------------------------------------
# The terms that a formula asks for by name: group effects and penalised smooths.

_MOST_KNOTS = 12
_CURVE_POINTS = 50


@dataclass(frozen=True)
class Effect:
    """`shown` takes its units to the values that users see: the levels, or points along x."""

    name: str
    design: Floats | Ints
    units: int
    of_count: bool  # whether each formula names it
    of_rate: bool
    points: Floats | None = None  # a smooth's values of x, and its design there
    design_at_points: Floats | None = None


def spline(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The curved part of a natural cubic smoothing spline, with independent coefficients.

    Gives its design, some points along x, and its design there. It has no constant or linear part
    over the rows, and a variance of 1 on average.
    """
    from scipy.interpolate import CubicSpline

    centre, scale = x.mean(), x.std()
    distinct = np.unique((x - centre) / scale)
    # Halfway between quantiles and even steps, so that neither ties nor outliers waste knots.
    steps = np.linspace(0, 1, min(len(distinct), _MOST_KNOTS))
    knots = 0.8 * np.quantile(distinct, steps) + 0.2 * np.quantile(distinct[[0, -1]], steps)
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

    # The second derivative is linear between knots, so two Gauss points integrate its square.
    widths, middles = np.diff(knots), (knots[1:] + knots[:-1]) / 2
    gauss = np.concatenate([middles + side * widths / np.sqrt(12) for side in (-1, 1)])
    root = basis(gauss, 2) * np.sqrt(np.tile(widths, 2) / 2)[:, None]
    _, roughness, directions = np.linalg.svd(root)
    curved = len(knots) - 2
    to_values = directions[:curved].T / roughness[:curved]

    points = np.linspace(x.min(), x.max(), _CURVE_POINTS)
    both = (np.concatenate([x, points]) - centre) / scale
    design, line = basis(both) @ to_values, np.column_stack([np.ones(len(both)), both])
    design -= line @ np.linalg.lstsq(line[: len(x)], design[: len(x)])[0]
    design /= np.sqrt((design[: len(x)] ** 2).sum(axis=1).mean())
    return design[: len(x)], points, design[len(x) :]

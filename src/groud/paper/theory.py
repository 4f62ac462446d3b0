"""The paper's guarantees as numbers: Assumption 3, Theorem 1 (corrected) and Corollary 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import qdldl
from scipy import sparse
from scipy.sparse import csgraph

from groud.arrays import Floats, Ints, Sparse
from groud.errors import InputError
from groud.linalg.centred import factorises_cheaply
from groud.linalg.cg import conjugate_gradients
from groud.paper import inputs
from groud.paper.inputs import Layout
from groud.paper.lambdas import centre
from groud.paper.model import Model, log_counts, size_of_bias
from groud.settings.model import DEFAULT_BOUNDS, DEFAULT_LAMBDAS


@dataclass(frozen=True)
class Theory:
    """The terms of Theorem 1. Those that need a truth are None without one."""

    unique: bool  # Assumption 3
    components: int
    rank: int  # of X
    delta1: float  # the squared least singular value of [Q_L Q_P]; 0 if Assumption 3 fails
    lambda_min_L: float  # the least non-zero eigenvalue; infinite if there is none
    lambda_min_P: float  # 1, since P is a projection
    epsilon_u: float | None = None  # u₀ᵀPu₀
    epsilon_v: float | None = None  # v₀ᵀLv₀
    epsilon_y: float | None = None  # ‖log y − u₀ − v₀‖
    bound_u: float | None = None  # on ‖u* − u₀‖, not squared; infinite if Assumption 3 fails
    bound_v: float | None = None  # on ‖v* − v₀‖


class Concentration(NamedTuple):
    """P(|log y − log E[y]| ≥ deviation) ≤ probability."""

    deviation: Floats
    probability: Floats


def theory(
    y: Any,
    X: Any,
    W: Any,
    *,
    direction: str,
    n: Any = None,
    p: Any = None,
    lambdas: tuple[float, float] = DEFAULT_LAMBDAS,
    bounds: tuple[float, float] = DEFAULT_BOUNDS,
) -> Theory:
    """How far `solve` with the same arguments can be from a truth (`n`, `p`), real or supposed.

    Split the truth into a part that costs nothing and a rest: v₀ = v∥ + ε₁ with Lv∥ = 0, and
    u₀ = u∥ + ε₂ with Pu∥ = 0. Let ε = log y − u∥ − v∥, and R² be twice J at a feasible point:
    R = ‖ε‖ if (u∥, v∥) is feasible. With r_v = R / √(λ1·λ_min(L)) and r_u = R / √λ2,

        ‖v* − v₀‖ ≤ √((‖ε‖ + R + r_u + r_v)² / δ₁ + r_v²) + ‖ε₁‖

    and likewise for u, with r_u and ε₂. This is what the paper's proof supports; the bound that
    the paper prints is false. studies/paper/theory.md has the argument.
    """
    side = inputs.check_direction(direction)
    lambda1, lambda2 = inputs.check_lambdas(lambdas)
    low, high = (size_of_bias(bound, side) for bound in inputs.check_bounds(bounds, side))
    counts = inputs.check_vector(y, "y")
    covariates = inputs.check_covariates(X, len(counts))
    model = Model(counts, covariates, inputs.check_weights(W, len(counts)), side)
    layout, basis, delta1 = model.layout, model.basis.vectors, model.freedom.delta1
    gap = least_nonzero_eigenvalue(layout)
    structure = (not model.freedom.count, layout.components, len(basis), delta1, gap, 1.0)
    if n is None and p is None:
        return Theory(*structure)
    if n is None or p is None:
        raise InputError("Give both n and p of the truth, or neither.")
    n, p = inputs.check_vector(n, "n", len(counts)), inputs.check_vector(p, "p", len(counts))
    _check_truth(n, p, side)
    # With the signs turned for over-reporting, u ≥ z and −high ≤ v ≤ −low in both directions.
    sign = 1 if side == "under" else -1
    z, u0, v0 = (
        sign * values[layout.order]
        for values in (log_counts(counts), np.log(n), np.log1p(-sign * p))
    )
    laplacian = csgraph.laplacian(layout.weights)

    def unexplained(u: Floats) -> Floats:
        return np.asarray(u - (basis @ u) @ basis)

    def rest(v: Floats) -> Floats:
        return centre(v[:, None], layout.component)[:, 0]

    def roughness(v: Floats) -> float:
        return max(float(rest(v) @ (laplacian @ rest(v))), 0.0)

    def root_of_twice_j(u: Floats, v: Floats) -> float:
        u, v = np.maximum(u, z), np.clip(v, -high, -low)
        squares = _norm(z - u - v) ** 2 + lambda2 * _norm(unexplained(u)) ** 2
        return math.sqrt(squares + lambda1 * roughness(v))

    rest_u, rest_v = unexplained(u0), rest(v0)
    free_u, free_v = u0 - rest_u, v0 - rest_v
    reach = min(root_of_twice_j(free_u, free_v), root_of_twice_j(u0, v0))
    reach_u, reach_v = reach / math.sqrt(lambda2), reach / math.sqrt(lambda1 * gap)
    together = _norm(z - free_u - free_v) + reach + reach_u + reach_v
    along = together / math.sqrt(delta1) if delta1 else math.inf
    return Theory(
        *structure,
        epsilon_u=_norm(rest_u) ** 2,
        epsilon_v=roughness(v0),
        epsilon_y=_norm(z - u0 - v0),
        bound_u=math.hypot(along, reach_u) + _norm(rest_u),
        bound_v=math.hypot(along, reach_v) + _norm(rest_v),
    )


def concentration_bound(n: Any, p: Any, *, direction: str, epsilon: float = 0.1) -> Concentration:
    """Corollary 1, for y = n ∓ Binomial(n, p). `n` and `p` are numbers or arrays.

    The deviation is n^(ε − ½) / (1 ∓ p), and the probability 2·exp(−n^(2ε) / (3(1 ∓ p))). The paper
    derives that for large n only. Where the deviation is above about 0.5, Chernoff's bound itself
    is the larger, and is given instead, so the result holds for every n.

    >>> bound = concentration_bound(10_000, 0.3, direction="under", epsilon=0.15)
    >>> f"{bound.deviation:.3f} {bound.probability:.4f}"
    '0.057 0.0011'
    """
    side = inputs.check_direction(direction)
    n, p = np.asarray(n, dtype=float), np.asarray(p, dtype=float)
    _check_truth(n, p, side)
    if (p > 1).any() or not 0 < epsilon < 0.5:
        raise InputError("Corollary 1 needs p of at most 1, and epsilon between 0 and 0.5.")
    rate = 1 - p if side == "under" else 1 + p
    deviation, mean = n ** (epsilon - 0.5) / rate, n * rate
    below, above = -np.expm1(-deviation), np.expm1(np.minimum(deviation, 100))
    chernoff = np.exp(-mean * below**2 / 2) + np.exp(-mean * above**2 / (2 + above))
    printed = 2 * np.exp(-mean * deviation**2 / 3)
    return Concentration(deviation, np.minimum(np.maximum(printed, chernoff), 1.0))


def least_nonzero_eigenvalue(layout: Layout) -> float:
    """λ_min(L): the least algebraic connectivity among the components."""
    nodes = len(layout.component)
    if layout.components == nodes:
        return math.inf
    laplacian = csgraph.laplacian(layout.weights)
    if not sparse.issparse(laplacian):
        return float(np.linalg.eigvalsh(laplacian)[layout.components])
    from scipy.sparse.linalg import LinearOperator, eigsh

    solve = _solver(sparse.csr_array(laplacian), layout.component)

    def pseudo_inverse(x: Floats) -> Floats:
        return centre(solve(centre(x.reshape(-1, 1), layout.component)), layout.component)

    start = np.random.default_rng(0).standard_normal(nodes)
    operator = LinearOperator(laplacian.shape, pseudo_inverse, dtype=float)
    return float(1 / eigsh(operator, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0])


def _solver(laplacian: Sparse, component: Ints) -> Callable[[Floats], Floats]:
    """Solves Lx = b for a centred column b. Tying one node of each component makes L invertible."""
    tied = np.zeros(len(component))
    tied[np.unique(component, return_index=True)[1]] = laplacian.diagonal().max()
    matrix = sparse.csr_array(laplacian + sparse.diags_array(tied))
    if factorises_cheaply(matrix):
        factor = qdldl.Solver(matrix.tocsc())
        return lambda b: factor.solve(b[:, 0])[:, None]
    diagonal = matrix.diagonal()[:, None]
    return lambda b: conjugate_gradients(matrix.dot, lambda r: r / diagonal, b, 1e-10)[0]


def _check_truth(n: Floats, p: Floats, direction: str) -> None:
    if not ((n > 0).all() and (p >= 0).all() and (direction == "over" or (p < 1).all())):
        raise InputError("A truth needs n above 0 and p from 0 up, below 1 for under-reporting.")


def _norm(vector: Floats) -> float:
    return float(np.linalg.norm(vector))

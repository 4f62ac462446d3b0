"""The arrays that `solve` and `theory` take, checked and put in the form that the solvers want."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

from groud.arrays import Bools, Direction, Floats, Ints, Sparse
from groud.errors import InputError, counted, name_some

# --------------------------------------------------------------------------------------------------
# The graph as the solvers want it: its components, and an order that suits the cache.

DENSE_UP_TO = 200  # nodes; below this, LAPACK beats the overhead of iterating
_REORDER_FROM = 1000
_BLOCK = 4096  # nodes whose values fit in the nearest cache together


@dataclass(frozen=True)
class Layout:
    weights: Sparse  # in the new order
    order: Ints | slice  # the input's position of each node
    component: Ints  # in the new order
    components: int


def lay_out(weights: Sparse) -> Layout:
    """`weights` is symmetric CSR without stored zeros, so searches need not transpose it."""
    nodes = weights.shape[0]
    links = weights.indptr[1:] - weights.indptr[:-1]
    root = int(links.argmax())
    order = csgraph.breadth_first_order(weights, root, return_predecessors=False)
    if len(order) == nodes:
        components, component = 1, np.zeros(nodes, dtype=np.int32)
    else:
        components, component = csgraph.connected_components(weights, connection="strong")
        if nodes >= _REORDER_FROM:
            order = csgraph.reverse_cuthill_mckee(weights, symmetric_mode=True)
    if nodes < _REORDER_FROM:
        kept = weights.toarray() if nodes <= DENSE_UP_TO else weights
        return Layout(kept, slice(None), component, components)
    # Neighbours are now near each other in memory. Runs of equally long rows halve the time of a
    # product again, because the processor can predict where each row ends.
    rank = np.arange(nodes) // _BLOCK * 64 + np.minimum(links.take(order), 63)
    order = order.take(np.argsort(rank.astype(np.min_scalar_type(rank.max())), kind="stable"))
    place = np.empty(nodes, dtype=weights.indices.dtype)
    place[order] = np.arange(nodes)
    rows = weights[order]
    moved = sparse.csr_array((rows.data, place.take(rows.indices), rows.indptr), shape=rows.shape)
    return Layout(moved, order, component[order], components)


# --------------------------------------------------------------------------------------------------
# Checks on the arrays that `solve` and `theory` take.

_LAMBDA_RANGE = (1e-12, 1e12)


def check_direction(direction: Any) -> Direction:
    if direction not in ("under", "over"):
        raise InputError(f'direction is "under" or "over", not {direction!r}.')
    return "under" if direction == "under" else "over"


def check_lambdas(lambdas: Any) -> tuple[float, float]:
    pair = _pair(lambdas)
    least, greatest = _LAMBDA_RANGE
    if not all(least <= value <= greatest for value in pair):
        raise InputError(
            f'lambdas is "auto" or two numbers from {least:g} to {greatest:g}, not {lambdas!r}.'
        )
    return pair


def check_bounds(bounds: Any, direction: Direction) -> tuple[float, float]:
    least, greatest = _pair(bounds)
    if not (0 <= least <= greatest and least < math.inf):
        raise InputError(f"bounds is the least and the greatest bias, from 0 up, not {bounds!r}.")
    if direction == "under" and (greatest > 1 or least >= 1):
        raise InputError(
            "bounds must lie between 0 and 1 for under-reporting, with the least below 1: "
            "no more than every case can be missed."
        )
    return least, greatest


def check_vector(values: Any, name: str, length: int | None = None) -> Floats:
    """Finite numbers, at least 0, one per node. A single column counts as a vector."""
    vector = _numbers(values, name)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or not len(vector) or length not in (None, len(vector)):
        wanted = "" if length is None else f" ({length:,} in all)"
        raise InputError(f"{name} needs one number per node{wanted}, not shape {vector.shape}.")
    if not (vector.min() >= 0 and vector.max() < np.inf):
        where = _positions(~((vector >= 0) & (vector < np.inf)))
        raise InputError(
            f"{name} is negative, missing or infinite at {where}. Mend those values, or use "
            "groud.fit, which takes missing and suppressed counts."
        )
    return vector


def check_covariates(X: Any, nodes: int) -> Floats:
    matrix = _numbers(X.toarray() if sparse.issparse(X) else X, "X")
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or len(matrix) != nodes:
        raise InputError(f"X needs one row per count ({nodes:,} in all), not shape {matrix.shape}.")
    if matrix.shape[1] > nodes:
        raise InputError(
            f"X has {counted(matrix.shape[1], 'column')} for {counted(nodes, 'node')}, so it "
            "would explain any counts. Use fewer covariates."
        )
    if not np.isfinite(matrix).all():
        where = _positions(~np.all(np.isfinite(matrix), axis=1))
        raise InputError(f"X is missing or infinite at {where}. Fill those rows or drop them.")
    return matrix


def check_weights(W: Any, nodes: int) -> Sparse:
    """Symmetric CSR with positive entries and an empty diagonal. The caller's W is untouched."""
    matrix = W if sparse.issparse(W) else _numbers(W, "W")
    if matrix.shape != (nodes, nodes):
        raise InputError(
            f"W needs one row and one column per count ({nodes:,} in all), not shape "
            f"{matrix.shape}."
        )
    ready = sparse.issparse(W) and W.format == "csr" and W.dtype == float
    weights = W if ready else sparse.csr_array(matrix, dtype=float)
    least, greatest = weights.data.min(initial=1.0), weights.data.max(initial=1.0)
    if not (least >= 0 and greatest < np.inf):
        entries = weights.tocoo()
        bad = ~((entries.data >= 0) & (entries.data < np.inf))
        raise InputError(
            f"W is negative, missing or infinite at {_cells(entries, bad)}. Weights are "
            "similarities, from 0 up; pass the adjacency matrix, not the Laplacian."
        )
    diagonal = weights.diagonal()
    if least == 0 or diagonal.any():  # a loop does not change the Laplacian
        weights = sparse.csr_array(weights - sparse.diags_array(diagonal))
        weights.eliminate_zeros()
    _check_symmetry(weights)
    return weights


def _check_symmetry(weights: Sparse) -> None:
    # Two products with an irregular vector cost far less than a transposition.
    nodes = weights.shape[0]
    probe = np.sqrt(np.arange(2, nodes + 2) * 1e6 * math.pi)
    probe -= np.floor(probe) - 1
    matrix = weights.toarray() if nodes <= DENSE_UP_TO else weights
    forward = matrix @ probe
    if (np.abs(forward - probe @ matrix) <= 1e-9 * forward).all():
        return
    gaps = sparse.triu(abs(weights - weights.T)).tocoo()
    raise InputError(
        f"W is not symmetric at {_cells(gaps, gaps.data >= 1e-6 * gaps.data.max())}. "
        "Pass (W + W.T) / 2, or build it with groud.Graph.from_matrix."
    )


def _numbers(values: Any, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None


def _pair(values: Any) -> tuple[float, float]:
    """Two numbers, or NaNs, which fail every check."""
    try:
        first, second = [values] if isinstance(values, str) else values
        return float(first), float(second)
    except (TypeError, ValueError):
        return math.nan, math.nan


def _positions(bad: Bools) -> str:
    where = np.flatnonzero(bad)
    return f"{'position' if len(where) == 1 else 'positions'} {name_some(where)}"


def _cells(entries: Sparse, bad: Bools) -> str:
    shown = zip(entries.row[bad][:3], entries.col[bad][:3], strict=True)
    rest = f" and {bad.sum() - 3:,} more" if bad.sum() > 3 else ""
    return ", ".join(f"[{row}, {column}]" for row, column in shown) + rest


# --------------------------------------------------------------------------------------------------
# An orthonormal basis of the covariates, whatever their units and however collinear.

_WELL_CONDITIONED = 1e-4  # least over greatest eigenvalue of the scaled XᵀX
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Basis:
    vectors: Floats  # Qᵀ: rank × nodes, so that each vector is contiguous
    to_beta: Floats  # covariates × rank: X @ to_beta = Q


def small_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """`numpy.linalg.eigh` without its overhead, which is a tenth of a solve on a small map."""
    values, vectors, _ = lapack.dsyev(matrix) if matrix.size else (np.empty(0), matrix, 0)
    return values, vectors


def orthonormal_basis(X: Floats) -> Basis:
    """Collinear columns share their coefficient, as in a pseudo-inverse of the scaled columns."""
    if not X.shape[1]:
        return Basis(np.empty((0, len(X))), np.empty((0, 0)))
    gram = X.T @ X
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    values, rotation = small_eigh(gram / norms / norms[:, None])
    if values[0] > _WELL_CONDITIONED * values[-1]:
        # Ten times quicker than an SVD, and here as accurate.
        to_beta = rotation / np.sqrt(values) / norms[:, None]
        return Basis(to_beta.T @ X.T, to_beta)
    left, singular, right = np.linalg.svd(X / norms, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    to_beta = right[kept].T / singular[kept] / norms[:, None]
    return Basis(np.ascontiguousarray(left.T[kept]), to_beta)

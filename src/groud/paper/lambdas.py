"""Lambdas from the data alone.

J is the log-density of a model in which the bias has variance τ² across an edge, and log y has
noise of variance σ² around Xβ + v: σ_y² from counting and σ_u² from real variation. Then

    λ1 / c = σ² / τ² = κ        λ2 = σ_y² / σ_u²        where c = λ2 / (1 + λ2)

Restricted maximum likelihood (REML) finds κ and σ² well on a map. On a dense graph, where noise
and bias look alike, it is erratic. So the default is the paper's assumption, that the only noise
is from counting, and REML overrules that only when the data reject it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from groud.arrays import Floats, Ints, Sparse
from groud.settings.model import DEFAULT_LAMBDAS

# --------------------------------------------------------------------------------------------------
# The Laplacian's spectrum, as far as a few vectors see it.

EXACT_UP_TO = 1200  # nodes
_PROBES = 8
_LANCZOS_STEPS = 50


@dataclass(frozen=True)
class Spectrum:
    """Away from L's null space, Yᵀf(L)Y is loadingsᵀ·diag(f(values))·loadings, and the trace of
    f(L) is multiplicities·f(values)."""

    values: Floats
    loadings: Floats
    multiplicities: Floats


def centre(columns: Floats, component: Ints) -> Floats:
    """Take each component's mean out of each column: project away from L's null space."""
    nodes = len(component)
    members = sparse.csc_array((np.ones(nodes), component, np.arange(nodes + 1)))
    means = members @ columns / np.bincount(component)[:, None]
    return np.asarray(columns - means[component])


def spectrum(weights: Sparse, component: Ints, columns: Floats) -> Spectrum:
    """`columns` are centred. Exact on small graphs, and by Gauss quadrature on large ones."""
    nodes, components = len(component), int(component.max()) + 1
    if nodes <= EXACT_UP_TO:
        dense = weights.toarray() if sparse.issparse(weights) else weights
        values, vectors = np.linalg.eigh(csgraph.laplacian(dense))
        loadings = vectors[:, components:].T @ columns
        values, multiplicities = values[components:], np.ones(nodes - components)
    else:
        probes = centre(np.random.default_rng(0).choice([-1.0, 1.0], (nodes, _PROBES)), component)
        scales = np.linalg.norm(columns, axis=0) + np.finfo(float).tiny
        values, loadings = _block_lanczos(
            weights, np.hstack([probes / nodes**0.5, columns / scales])
        )
        multiplicities = (loadings[:, :_PROBES] ** 2).sum(axis=1)
        multiplicities *= (nodes - components) / multiplicities.sum()
        loadings = loadings[:, _PROBES:] * scales
    return Spectrum(np.maximum(values, 1e-14 * values.max()), loadings, multiplicities)


def _block_lanczos(weights: Sparse, start: Floats) -> tuple[Floats, Floats]:
    laplacian = sparse.csr_array(csgraph.laplacian(weights))
    negligible = 1e-7 * laplacian.diagonal().max()
    block, first = _orthonormalise(start, 1e-7)
    size = len(first) * _LANCZOS_STEPS
    projected, at = np.zeros((size + len(first), size)), 0
    behind, link = block[:, :0], first[:, :0]
    for _ in range(_LANCZOS_STEPS):
        image = laplacian @ block
        image -= behind @ link.T
        own = block.T @ image
        image -= block @ own
        behind, (block, link) = block, _orthonormalise(image, negligible)
        end = at + len(own)
        projected[at : end + len(link), at:end] = np.vstack([own, link])
        at = end
        if not len(link):
            break
    values, vectors = np.linalg.eigh(projected[:at, :at], UPLO="L")
    return values, vectors[: len(first)].T @ first


def _orthonormalise(block: Floats, negligible: float) -> tuple[Floats, Floats]:
    """(Q, R) with block = QR, without the directions that have died out."""
    squares, rotation = np.linalg.eigh(block.T @ block)
    kept = squares > negligible**2
    lengths = np.sqrt(squares[kept])
    return block @ (rotation[:, kept] / lengths), (rotation[:, kept] * lengths).T


# --------------------------------------------------------------------------------------------------
# Lambdas from the data alone.

_COUNTING_NOISE = 0.4  # the variance of log y is about p / y, and p is not yet known
_MOST_NOISE = 0.1  # the default never calls more of the unexplained variance noise than this
_REJECTION = 9.55  # twice the log-likelihood ratio of a one-sided test at 0.1%
_LAMBDA2_RANGE = (0.01, 10.0)
_KAPPAS = np.geomspace(1e-5, 1e3, 65)  # in units of one over the mean eigenvalue


def choose_lambdas(
    weights: Sparse, basis: Floats, residual: Floats, counts: Floats
) -> tuple[float, float]:
    """Nodes whose count is NaN play no part. With nothing to learn from, gives the defaults."""
    known = ~np.isnan(counts)
    if not known.all():
        weights, basis = weights[known][:, known], basis[:, known]
        residual, counts = residual[known], counts[known]
    linked = weights if sparse.issparse(weights) else sparse.csr_array(weights)
    components, component = csgraph.connected_components(linked, connection="strong")
    columns = centre(np.vstack([basis, residual]).T, component)
    squares, rotation = np.linalg.eigh(columns[:, :-1].T @ columns[:, :-1])
    covariates = columns[:, :-1] @ (rotation[:, squares > 1e-10] / squares[squares > 1e-10] ** 0.5)
    unexplained = columns[:, -1] - covariates @ (covariates.T @ columns[:, -1])
    spare = len(counts) - components - covariates.shape[1]
    if spare < 2 or unexplained @ unexplained < 1e-20:
        return DEFAULT_LAMBDAS
    seen = spectrum(weights, component, np.column_stack([covariates, unexplained]))
    kappas = _KAPPAS / np.average(seen.values, weights=seen.multiplicities)
    determinants, misfits = _reml_terms(seen, kappas)

    def deviance(noise: Floats | float) -> Floats:
        return np.asarray(spare * np.log(noise) + determinants + misfits / noise)

    counting = _COUNTING_NOISE * float(np.mean(1 / counts))
    assumed = min(counting, _MOST_NOISE * float(unexplained @ unexplained) / spare)
    assumed = max(assumed, misfits[0] / spare)  # as near to none as the grid goes
    fitted = np.maximum(misfits / spare, assumed)
    rejected = deviance(assumed).min() - deviance(fitted).min() > _REJECTION
    best = int(deviance(fitted if rejected else assumed).argmin())
    real = (fitted[best] if rejected else assumed) - counting
    least, greatest = _LAMBDA2_RANGE
    lambda2 = greatest if real <= counting / greatest else max(float(counting / real), least)
    return float(kappas[best] * lambda2 / (1 + lambda2)), lambda2


def _reml_terms(seen: Spectrum, kappas: Floats) -> tuple[Floats, Floats]:
    """The log-determinants and the weighted squared misfit for each κ.

    Bias plus noise has precision F / σ², with F = κL(I + κL)⁻¹.
    """
    scaled = kappas[:, None] * seen.values
    passed = scaled / (1 + scaled)
    products = (passed[:, None, :] * seen.loadings.T) @ seen.loadings
    pivots = np.linalg.cholesky(products).diagonal(axis1=1, axis2=2) ** 2
    determinants = np.log(pivots[:, :-1]).sum(axis=1) - np.log(passed) @ seen.multiplicities
    return determinants, pivots[:, -1]

"""What a round of REML needs to know of step 1's posterior, for each standard deviation.

The score of a log sd is the term's fit less its effective degrees of freedom.
"""

from functools import partial

import numpy as np

from groud.arrays import Floats, Ints
from groud.inference.latent import LatentPosterior
from groud.linalg.noise import Piece, column_pieces
from groud.linalg.threads import in_threads
from groud.model.index import in_each_area, inner

_PROBE_ERROR, _INFORMATION_ERROR = 1e-2, 5e-2  # relative, of the solves


def probe(
    posterior: LatentPosterior, rng: np.random.Generator, count: int
) -> tuple[Floats, Floats]:
    """Estimate the variance of η by row, and each term's degrees of freedom, from `count` draws.

    Those can be counted up from none, or down from the most that a term could have. The first is
    less noisy where they are few and the second where they are many, so the two are mixed.
    """
    model = posterior.model
    variance, of_profiles, of_noise = posterior.local.uncertainty()
    probed = in_threads(partial(_sums, posterior), column_pieces(rng, variance.size, count))
    passed, local, pooled = (np.sum(parts, axis=0) / count for parts in zip(*probed, strict=True))

    def by_term(terms: Ints, values: Floats) -> Floats:
        return np.asarray(np.bincount(terms, values, len(model.learned)), float)

    terms = np.append(model.profiles.term, model.noise_at)
    most = by_term(terms, np.append(of_profiles[model.profiles.numbers], of_noise))
    up, lost = (by_term(terms, it) for it in local)
    freedom = up + (most - lost - up) * up / np.maximum(up + lost, 1e-300)

    most = np.repeat([model.icar.rank, 1], [len(model.smooth.term), len(model.shared.term)])
    up, down = pooled[0], most - pooled[1]
    terms = np.append(model.smooth.term, model.shared.term)
    freedom += by_term(terms, down + (up - down) * posterior.pooled.unresolved())

    resolved = 1 - np.diag(posterior.fixed_covariance) / posterior.fixed_variance
    for term, columns in zip(model.regressions[1:], model.columns[1:], strict=True):
        freedom[model.place[term.name]] = resolved[columns].sum()
    return model.index.to_rows(variance + passed), freedom


def _sums(posterior: LatentPosterior, piece: Piece) -> tuple[Floats, Floats, Floats]:
    """Over some draws: the variance that passes through β, g and s, and both counts by shape.

    The prior's noise is drawn before the shapes are turned, so that it is the same in every round.
    """
    local, pooled, variances = posterior.local, posterior.pooled, posterior.fixed_variance
    rng, count = piece[1], piece[0].stop - piece[0].start
    gradient = local.less_profiles(posterior.perturbed(rng, count)[1])
    from_data, from_prior = pooled.gathered(gradient), pooled.prior_noise(rng, count)
    on_pooled = from_data + pooled.turned(from_prior)
    on_fixed = rng.standard_normal((len(variances), count)) / np.sqrt(variances)[:, None]
    on_fixed += inner(posterior.model.design, gradient)
    stacked = pooled.solve(on_pooled, _PROBE_ERROR)
    passed = posterior.fitted(posterior.with_fixed(stacked, on_pooled, on_fixed), stacked)
    weights = local.weights.astype(passed.dtype)
    passed -= local.profiles(weights * passed)

    def of_local(gradient: Floats) -> Floats:
        spectral = in_each_area(posterior.profiles.T, gradient)
        return np.append(_squares(spectral).sum(axis=0), local.noise * _squares(gradient).sum())

    taken, plain = weights * passed, pooled.turned(stacked, back=True)
    gradients = pooled.turned(from_data, back=True), from_prior
    return (
        local.shrink[..., 0] ** 2 * _squares(passed),
        np.array([of_local(gradient - taken), of_local(taken)]),
        np.array([pooled.per_shape(it, plain) for it in gradients]),
    )


def fit_and_information(posterior: LatentPosterior) -> tuple[Floats, Floats]:
    """Each term's fit, and the average information of the log sds."""
    model, pooled, residual = posterior.model, posterior.pooled, posterior.residual
    terms, root = np.arange(len(model.learned)), posterior.profiles
    own = model.profiles.term[:, None] == terms
    means = in_each_area(root, in_each_area(root.T, residual) * own)
    means[..., model.noise_at] = posterior.local.noise * residual[..., 0]
    for term, part in zip(model.regressions[1:], model.columns[1:], strict=True):
        means[..., model.place[term.name]] = model.design[..., part] @ posterior.fixed[part, 0]
    # The terms of s and g enter by their prior's gradient, which is far smaller than the counts'.
    plain = pooled.turned(posterior.stacked, back=True)
    values = pooled.turned(plain * (model.term_of_pooled[:, None] == terms))
    on_prior, gradient = pooled.prior_times(values), posterior.local.net(means)
    roughness = values.T @ on_prior
    on_pooled, on_fixed = pooled.gathered(gradient) - on_prior, inner(model.design, gradient)
    stacked = pooled.solve(on_pooled, _INFORMATION_ERROR).astype(float)
    fixed = posterior.with_fixed(stacked, on_pooled, on_fixed)
    information = inner(means, gradient) + roughness - on_pooled.T @ stacked - on_fixed.T @ fixed
    return inner(means, residual)[:, 0] + np.diag(roughness), information + information.T


def _squares(grid: Floats) -> Floats:
    return np.asarray(np.einsum("ijk,ijk->ij", grid, grid), float)

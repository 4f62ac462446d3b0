"""Prior draws of every term, conditioned on the sites by Matheron's rule."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from groud.arrays import Floats, Ints, Sparse, batches
from groud.inference.chains import States, picked
from groud.inference.marginal import Marginal, Projection, loadings_on, seen_in
from groud.inference.predictor import Predictor, TermDraws
from groud.inference.propagation import Mode, factorised, solved
from groud.inference.sites import Gaussians
from groud.linalg.noise import even_normals, normals
from groud.model.terms import Copy, Fitted, at_rows


class Conditioned:
    """The draws take turns among the states, and are independent given them."""

    def __init__(self, marginal: Marginal, sites: Gaussians, states: States, draws: int) -> None:
        self.marginal, self.draws = marginal, draws
        pools, linear = marginal.pools, marginal.linear
        counts, rng = pools.counts, pools.counts.stream("conditioning")
        self.columns = pools.columns("counts", counts.pool, draws)
        states = States(states.normals[:draws], states.components[:draws])
        state_of = np.arange(draws) % len(states.normals)
        sds = marginal.sds(states.normals)
        self.sds: Floats = sds[state_of].T
        unit_variance = picked(marginal.unit_variances(sds), states.components)

        observed = sites.mean[:, None] + np.sqrt(sites.variance)[:, None] * even_normals(
            rng, len(sites.mean), draws
        )
        errors = even_normals(rng, marginal.studies, draws)
        units = np.sqrt(unit_variance)[state_of].T * normals(rng, len(marginal.owner), draws)
        units -= units.mean(axis=1, keepdims=True)
        residual = observed - marginal.mean[:, None] - marginal.tracked @ units
        residual -= marginal.study_loadings @ errors
        self.terms: dict[str, TermDraws] = {}
        for projection, sd in zip(marginal.projections, self.sds, strict=True):
            self.terms[projection.term.name], seen = self._prior(projection, sd)
            residual -= seen
        leaks = sparse.diags_array(1.0 * marginal.sites.on_counts) @ linear.loadings
        self.leaked: Floats = np.zeros_like(residual)
        if (leaks := leaks @ sparse.diags_array(linear.leak)).count_nonzero():
            self.leaked += sum(self._seen(leaks, part) for part in counts.parts)
        residual += self.leaked

        # A share multiplies step 1's uncertainty too, so the shares are drawn first.
        copies = [it for it in marginal.projections if isinstance(it.term, Copy)]
        parts = [part for it in copies if isinstance(it.term, Copy) for part in it.term.parts]
        uncertain = np.array([self._seen(linear.loadings, part) for part in parts])
        shares = np.vstack([self.units(it.term.name) for it in copies]).astype(float)
        expected = np.concatenate([np.broadcast_to(it.term.mean, it.term.units) for it in copies])
        share_gain = np.vstack([it.gain for it in copies])
        of_share = [at for at, it in enumerate(marginal.terms) if isinstance(it, Copy)]
        share_variance = np.repeat(
            self.sds[of_share] ** 2, [it.term.units for it in copies], axis=0
        )
        first = residual - np.tensordot(expected, uncertain, 1)
        dual = np.empty_like(residual)
        for some in batches(len(sds), len(residual) ** 2 + 1):
            matrices = marginal.covariance(sds[some], unit_variance[some], sites.variance)
            for state, matrix in enumerate(matrices, some.start):
                own = slice(state, None, len(sds))
                factor = factorised(matrix) if len(matrix) else matrix
                shares[:, own] += share_variance[:, own] * (
                    share_gain @ solved(factor, first[:, own])
                )
                left = residual[:, own] - np.einsum(
                    "pkd,pd->kd", uncertain[..., own], shares[:, own]
                )
                dual[:, own] = solved(factor, left)

        self.at_sites: Floats = observed - sites.variance[:, None] * dual
        errors += marginal.study_loadings.T @ dual
        self.study_errors = marginal.study_means[:, None] + marginal.study_sds[:, None] * errors
        units += unit_variance[state_of].T * (marginal.tracked.T @ dual)
        for place, projection in enumerate(marginal.projections):
            self._update(projection, self.sds[place] ** 2 * dual, units[marginal.owner == place])
        self.uncertain = [
            TermDraws(part.design, None, part.deviations, self.columns, _single(share))
            for part, share in zip(parts, shares, strict=True)
        ]
        # What the sites tell of step 1's errors stays in their own rows.
        own_rows = replace(self.uncertain[0], updates=[_product(marginal.step_one_gain, dual)])
        self.predictor = Predictor([*self.terms.values(), own_rows, *self.uncertain[1:]])

    def units(self, term: str) -> Floats:
        return self.terms[term].at(slice(None))

    def _prior(self, projection: Projection, sd: Floats) -> tuple[TermDraws, Floats]:
        """A term's draws and what the sites see of them. Centring them steadies every estimate."""
        term, pool, size = projection.term, projection.pool, projection.pool.shape[1]
        columns = self.marginal.pools.columns(term.name, size, self.draws)
        uses = np.bincount(np.arange(size)[columns], sd, size) / self.draws
        constant = term.mean - np.einsum("ij,j->i", pool, uses.astype(np.float32))
        seen = projection.seen[:, columns] * sd - (projection.seen @ uses)[:, None]
        return TermDraws(term.design, constant, pool, columns, _single(sd)), seen

    def _seen(self, loadings: Sparse, part: Fitted) -> Floats:
        on_units = loadings_on(loadings, part.design, len(part.mean))
        return seen_in(on_units, part.deviations)[:, self.columns]

    def _update(self, projection: Projection, dual: Floats, tracked: Floats) -> None:
        draws = self.terms[projection.term.name]
        if len(places := projection.tracked):
            entries = (np.ones(len(places)), (places, np.arange(len(places))))
            scatter = sparse.csr_array(entries, shape=(projection.term.units, len(places)))
            draws.updates.append(_product(scatter, tracked - draws.at(places)))
        draws.updates.append(_product(projection.gain, dual))


def response(marginal: Marginal, mode: Mode, chosen: Ints) -> tuple[Floats, Floats]:
    """How the rows and the `chosen` sites move when one of those sites' targets does.

    At the mode, and with the studies' errors held.
    """
    sds, variance = mode.sds, mode.unit_variance
    matrix = marginal.covariance(sds, variance[None], mode.sites.variance)[0]
    unit = np.eye(len(matrix))[:, chosen]
    dual = solved(factorised(matrix - marginal.study_kernel), unit)
    tracked = variance[:, None] * (marginal.tracked.T @ dual)
    rows = marginal.step_one_gain @ dual
    for place, projection in enumerate(marginal.projections):
        units = np.asarray(
            projection.gain @ (sds[0, place] ** 2 * dual).astype(projection.gain.dtype)
        )
        units[projection.tracked] += tracked[marginal.owner == place]
        rows += at_rows(projection.term.design, units)
    return _single(rows), (unit - mode.sites.variance[:, None] * dual)[chosen]


def _single(values: Floats) -> Floats:
    return values.astype(np.float32)


def _product(gain: Floats | Sparse, dual: Floats) -> tuple[Floats | Sparse, Floats]:
    """In single precision where that is most of the work."""
    if sparse.issparse(gain):
        return sparse.csr_array(gain, dtype=np.float32), _single(dual)
    return gain, dual.astype(gain.dtype)

"""Step 1, what the counts can tell: a pool of draws of every part of the log expected report."""

import hashlib
import zlib

import numpy as np

from groud.arrays import DRAWN_AT_ONCE, Floats, Ints, batches
from groud.inference.latent import Latent, LatentModel, LatentPosterior
from groud.inference.lattice import allot
from groud.inference.poisson import impute
from groud.inference.reml import learn, plausible_sds
from groud.model.counts import CountModel
from groud.model.evidence.base import Reports
from groud.model.pattern import Pattern
from groud.model.terms import Fitted, at_rows
from groud.progress import Reporter

POOL_VALUES = 30_000_000  # rows × draws that are kept; larger maps reuse theirs
SMALLEST_POOL = 100
_WITHIN = 100


class CountsFit:
    """The draws are independent, and centred on the exact means, which steadies every estimate."""

    def __init__(self, model: CountModel, draws: int, seed: int, report: Reporter) -> None:
        self.model, self.draws = model, draws
        self.pool = min(draws, max(POOL_VALUES // len(model.index), SMALLEST_POOL))
        # Fits of different counts must not share their noise, or their ratio would look too sure.
        counts = np.nan_to_num(np.concatenate([model.low, model.high]), nan=-1).astype("<f8")
        self._entropy = [seed, int.from_bytes(hashlib.sha256(counts.tobytes()).digest()[:8])]
        self.inexact = np.flatnonzero(model.low != model.high)

        baseline, start = _first_guess(model)
        latent = LatentModel(model)
        learned = learn(latent, model.low, model.high, model.log_exposure + baseline, start, report)
        self.converged, self.rounds = learned.converged, learned.rounds
        lattice = plausible_sds(latent, learned)
        sds, weights = lattice or (learned.last.sds[None], np.ones(1))
        rng = self.stream("counts")
        heights = [latent.design.shape[2], len(start), len(start)]
        kinds = [np.float64, np.float32, np.float32]
        pools = [np.empty((n, self.pool), kind) for n, kind in zip(heights, kinds, strict=True)]
        means = [np.zeros(height) for height in heights]
        point_of, drawn = allot(weights, self.pool), 0
        for point, count in zip(*np.unique(point_of, return_counts=True), strict=True):
            posterior = learned.last
            if lattice:
                posterior = LatentPosterior(latent, sds[point], learned.sites, learned.inflation)
            centres = self._by_row(posterior.mean)
            for mean, centre in zip(means, centres, strict=True):
                mean += centre[:, 0] * (count / self.pool)
            for part in batches(count, model.index.areas * model.index.cells, DRAWN_AT_ONCE):
                report("Drawing", 0.4 + 0.2 * drawn / self.pool)
                noises = self._by_row(posterior.deviations(rng, part.stop - part.start))
                for pool, centre, noise in zip(pools, centres, noises, strict=True):
                    np.add(
                        noise, centre.astype(noise.dtype), out=pool[:, drawn:][:, : noise.shape[1]]
                    )
                drawn += part.stop - part.start
            self.converged &= posterior.solved
        shuffled = np.arange(self.pool)
        if lattice:  # so that a draw's place says nothing of its standard deviations
            shuffled = rng.permutation(self.pool)
            pools = [np.take(pool, shuffled, axis=1) for pool in pools]
        for pool in pools:
            pool -= pool.mean(axis=1, keepdims=True)
        means[0][0] += baseline
        names = (term.name for term in latent.learned)
        self.sd_draws = dict(zip(names, sds[point_of[shuffled]].T, strict=True))

        self.smooth, self.local = Fitted(None, means[1], pools[1]), Fitted(None, means[2], pools[2])
        self.regressions = {
            term.name: Fitted(term.design, means[0][units], pools[0][units])
            for term, units in zip(latent.regressions, latent.columns, strict=True)
        }
        self.smooth_sd, self.local_sd = (
            float(np.sqrt(latent.spectrum(weights @ sds, smooth).mean()))
            for smooth in (True, False)
        )
        self.regression_mean: Floats = model.log_exposure + sum(
            part.mean_by_row() for part in self.regressions.values()
        )
        self._summarise(rng)

    def stream(self, purpose: str) -> np.random.Generator:
        """Random numbers that depend on the seed, the counts and the purpose alone."""
        return np.random.default_rng([*self._entropy, zlib.crc32(purpose.encode())])

    @property
    def parts(self) -> list[Fitted]:
        return [self.smooth, self.local, *self.regressions.values()]

    @property
    def fixed(self) -> Floats:
        """Draws of the intercept and the covariates' coefficients."""
        fitted = self.regressions["covariates"]
        return np.asarray(fitted.mean[:, None] + fitted.deviations)

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.smooth, self.local, self.regressions)

    def log_expected(self, rows: slice | Ints, columns: slice | Ints = slice(None)) -> Floats:
        """log μ for some rows and draws of the pool."""
        if not isinstance(columns, slice):
            return np.take(self.log_expected(rows), columns, axis=1)
        total = self.smooth.deviations[rows, columns] + self.local.deviations[rows, columns]
        mean = self.regression_mean[rows] + self.smooth.mean[rows] + self.local.mean[rows]
        total += mean[:, None].astype(np.float32)
        for part in self.regressions.values():
            total += at_rows(part.design, part.deviations[:, columns].astype(np.float32), rows)
        return np.asarray(np.clip(total, -60, 45, out=total))

    def _by_row(self, values: Latent) -> list[Floats]:
        index = self.model.index
        return [values.fixed, index.to_rows(values.smooth), index.to_rows(values.local)]

    def _summarise(self, rng: np.random.Generator) -> None:
        model = self.model
        expected = np.concatenate(
            [
                np.exp(self.log_expected(rows)).mean(axis=1, dtype=float)
                for rows in batches(len(model.low), self.pool, 200_000)
            ]
        )
        self.imputed = np.empty((len(self.inexact), self.pool), np.float32)
        filled, variance = model.low.copy(), np.zeros(len(expected))
        for part in batches(len(self.inexact), 16 * self.pool):
            rows = self.inexact[part]
            drawn = np.exp(self.log_expected(rows), dtype=float)
            self.imputed[part], means = impute(model.low[rows], model.high[rows], drawn, rng)
            filled[rows], variance[rows] = (
                means.mean(axis=1),
                self.imputed[part].var(1, dtype=float),
            )

        # With a flat intercept the expected reports add up to the reports. Restoring that removes
        # the simulation noise from the total.
        seen = ~np.isnan(model.low)
        # A range bounds its expectation, whatever the tail of the Gaussian that stands in for it.
        correction = (
            filled[seen].sum() / np.minimum(expected, _WITHIN * (model.high + 1))[seen].sum()
        )
        self.regressions["covariates"].mean[0] += np.log(correction)
        self.regression_mean += np.log(correction)
        filled[~seen] *= correction
        self.reports = Reports(model.low, model.high, filled, expected * correction, variance)


def _first_guess(model: CountModel) -> tuple[float, Floats]:
    """The log of the overall count per exposure, and each row's shrunken departure from it."""
    seen = ~np.isnan(model.low)
    middle = model.middle
    top = model.log_exposure.max()
    exposure = np.exp(model.log_exposure - top)
    per_exposure = (middle[seen].sum() + 0.5) / exposure[seen].sum()
    departure = np.where(seen, np.log((middle + 1) / (per_exposure * exposure + 1)), 0.0)
    return float(np.log(per_exposure) - top), departure

"""Coverage of 90% intervals on data drawn from the model's own priors.

Every standard deviation, field, share and term is drawn from its prior. The count's coefficients
and the overall rate, whose priors are nearly flat, are drawn from a plausible part of theirs.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import optimize

import groud
from groud.api import refit
from groud.model import priors
from groud.model.icar import Icar
from groud.model.link import Link
from groud.model.terms import Copy, Independent, as_matrix
from groud.prepare.problem import Anchor
from studies.common import command_line, gather, show

AREAS = 100
EVIDENCE = ("overall range", "audits", "regional totals", "samples", "mix")


def draw_predictor(posterior, smooth, local, overall, rng):
    """The rate's linear predictor without its level, given the true s and e."""
    common, tie, total = rng.normal(), priors.RATE_SD_CORRELATION, 0
    counts, model = posterior.counts, posterior.rates.model
    terms = model.terms(model.prior_scale(overall))
    for term in (term for term in terms if term.name != "level"):
        score = np.sqrt(tie) * common + np.sqrt(1 - tie) * rng.normal()
        sd = term.sd if isinstance(term.sd, float) else term.sd.quantile(score)
        units, design = term.draw(rng, 1)[:, 0], as_matrix(term.design, term.units)
        if isinstance(term, Independent) and term.heavy_tails:
            component = rng.choice(3, term.units, p=priors.TAIL_WEIGHTS)
            units = units * priors.TAIL_SCALES[component]
        if isinstance(term, Copy):
            design = design + np.column_stack(
                [smooth - counts.smooth.mean, local - counts.local.mean]
            )
        total = total + design @ (term.mean + sd * units)
    return total


def draw_anchors(kind, regions, expected, rate, truth, rng):
    def overall(rows):
        return expected[rows].sum() / (expected / rate)[rows].sum()

    everything = np.arange(AREAS)
    stated = overall(everything) * np.exp(0.05 * rng.normal())
    kinds = {
        "overall range": [
            Anchor("", everything, "rate", stated, tuple(stated * np.exp([-0.098, 0.098])))
        ],
        "audits": [
            Anchor("", np.array([row]), "true_count", truth[row])
            for row in rng.permutation(AREAS)[:15]
        ],
        "regional totals": [
            Anchor("", rows, "true_count", truth[rows].sum()) for rows in regions[::2]
        ],
        "samples": [
            Anchor("", rows, "sample", rng.binomial(60, overall(rows)), figures={"sampled": 60})
            for rows in regions
        ],
    }
    return kinds.get(kind) or [anchor for some in kinds.values() for anchor in some]


def score_world(_, seed):
    rng, world = np.random.default_rng([7, seed]), groud.simulate(AREAS, seed=seed)
    smooth_sd, local_sd = priors.COUNT_SD.quantile(rng.normal(size=2))
    smooth = smooth_sd * Icar(world.graph.adjacency).draw(rng, 1)[:, 0]
    local = local_sd * rng.normal(size=AREAS)
    covariates = world.areas[["x1", "x2", "x3"]].to_numpy() @ rng.normal(0, 0.3, 3)
    expected = world.areas["exposure"].to_numpy() * np.exp(covariates + smooth + local)
    areas = world.areas.assign(reported=rng.poisson(expected))
    with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
        options = {"direction": "under", "id": "id", "exposure": "exposure", "confidence": 0.9}
        blind = groud.fit(areas, world.formula, graph=world.graph, draws=400, **options)

    overall = rng.uniform(-2, -0.15)
    predictor = draw_predictor(blind.outcome.posterior, smooth, local, overall, rng)

    def rate_at(level):
        return np.exp(Link(-1).log_rate(level + predictor))

    level = optimize.brentq(
        lambda at: np.log(np.average(1 / rate_at(at), weights=expected)) + overall, -15, 15
    )
    rate = rate_at(level)
    truth = areas["reported"].to_numpy() + rng.poisson(expected * (1 / rate - 1))
    regions = list(areas.groupby("region").indices.values())
    records = []
    for kind in EVIDENCE:
        result = refit(blind, anchors=draw_anchors(kind, regions, expected, rate, truth, rng))
        sums = np.column_stack([np.isin(np.arange(AREAS), rows) for rows in regions])
        record = {"evidence": kind, "converged": result.converged}
        for name, members in [
            ("areas", np.eye(AREAS)),
            ("regions", sums),
            ("total", np.ones((AREAS, 1))),
        ]:
            record[name] = coverage(result.draws @ members, truth @ members, rng)
        records.append(record)
    return records


def coverage(draws, truth, rng):
    """Over what the evidence leaves uncertain. Ties are broken at random, as counts are whole."""
    rank = (draws < truth).mean(axis=0) + rng.random(len(truth)) * (draws == truth).mean(axis=0)
    return ((rank > 0.05) & (rank < 0.95))[np.ptp(draws, axis=0) > 0].mean()


def calibration(repeats, workers=1, scheduler=None) -> pd.DataFrame:
    records = gather(score_world, range(repeats), workers, scheduler)
    return records.groupby("evidence", sort=False).mean()


if __name__ == "__main__":
    options = command_line(__doc__, repeats=400)
    show(calibration(options.repeats, options.workers, options.scheduler))

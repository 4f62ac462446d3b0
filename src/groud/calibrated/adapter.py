"""The calibrated method, from a checked problem to an outcome."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from groud.arrays import SIDES
from groud.calibrated.explanation import explain, level_source
from groud.calibrated.notices import notices_about
from groud.calibrated.parameters import coefficients, details, effects, parameter_draws
from groud.calibrated.proxy import proxy_details
from groud.calibrated.specification import count_model, gather_anchors, proxy_of, to_statements
from groud.errors import FitError
from groud.inference.counts import CountsFit
from groud.inference.pools import Pools
from groud.inference.posterior import Posterior
from groud.inference.proxy import ProxyFit
from groud.model.evidence.collection import Collection
from groud.outcome import Decomposition, Outcome, summarise_draws
from groud.prepare.problem import Anchor, Problem
from groud.progress import Reporter


def fit_calibrated(problem: Problem, earlier: Outcome | None, report: Reporter) -> Outcome:
    """`earlier` is a fit to the same counts, whose first step is then reused."""
    try:
        # The dense matrices are small: threads slow them down, and change the last digits.
        with threadpool_limits(1):
            return _fit(problem, earlier, report)
    except np.linalg.LinAlgError as error:
        raise FitError(
            f"The fit broke down numerically ({error}). "
            "Look for extreme counts, covariates or anchors."
        ) from error


def _fit(problem: Problem, earlier: Outcome | None, report: Reporter) -> Outcome:
    settings = problem.settings
    if earlier is not None and isinstance(earlier.posterior, Posterior):
        pools = earlier.posterior.pools
    else:
        pools = Pools(CountsFit(count_model(problem), settings.draws, settings.seed, report))
    return weigh_evidence(problem, pools, report)


def weigh_evidence(problem: Problem, pools: Pools, report: Reporter) -> Outcome:
    """Step 2, and all that follows it."""
    settings, order, counts = problem.settings, problem.order, pools.counts
    report("Weighing the evidence", 0.65)

    def collected(anchors: list[Anchor]) -> Collection:
        return Collection(to_statements(anchors, order), counts.reports, SIDES[settings.direction])

    anchors, second = gather_anchors(problem, counts), None
    if proxy := proxy_of(problem):
        second = ProxyFit(pools, proxy, collected(anchors), settings.share)
        anchors = gather_anchors(problem, counts, second.totals)  # with its suppressed counts
    posterior = Posterior(pools, collected(anchors), settings.share, order, second)
    columns, totals = summarise_draws(posterior, len(order), settings.confidence, report)

    place = np.argsort(order)
    figures = details(posterior, settings.confidence)
    if second:
        figures["proxy"] = proxy_details(problem, second, totals, columns["estimate"])
    level_from = level_source(problem, counts, columns["estimate"])
    parts = counts.regression_mean, counts.smooth.mean, counts.local.mean
    return Outcome(
        **columns,
        filled=counts.reports.filled[place],
        level_from=level_from,
        converged=not posterior.unsettled,
        coefficients=coefficients(problem, posterior),
        effects=effects(problem, posterior),
        decomposition=Decomposition(*(part[place] for part in parts)),
        sources=explain(problem, posterior, level_from, figures, columns["relative_rate"]),
        details=figures,
        notices=tuple(notices_about(problem, posterior, anchors, columns, totals)),
        posterior=posterior,
        parameters=partial(parameter_draws, problem, posterior),
    )

"""What a calibrated fit warns of."""

from collections.abc import Iterator

import numpy as np

from groud.arrays import SIDES, Bools, Floats
from groud.calibrated.proxy import proxy_notices
from groud.diagnostics.population import above_population
from groud.errors import Notice, counted, name_some, note
from groud.inference.posterior import Posterior
from groud.inference.rates import conflicting, outlying
from groud.prepare.problem import Anchor, Problem
from groud.settings.model import DEFAULT_BOUNDS, DEFAULT_LAMBDAS

_VAGUE_FACTOR = 10  # between the ends of the total's interval
_UNDETERMINED_SD = 1.5  # of the covariates' part of a log expected report
_EMPTY_SD = 1.0  # a range with this error says next to nothing
FEWEST_TESTING = 5  # anchors, to test what is assumed of a term of `reporting`


def notices_about(
    problem: Problem,
    posterior: Posterior,
    anchors: list[Anchor],
    columns: dict[str, Floats],
    totals: Floats,
) -> Iterator[Notice]:
    """`totals` is the true total in each draw."""
    settings = problem.settings
    if posterior.unsettled:
        yield Notice(
            "not-converged",
            f"The {' and the '.join(posterior.unsettled)} did not settle, so the numbers may be "
            "wrong. Try fewer covariates, merge classes that have no cases, and look for anchors "
            "that contradict each other.",
        )
    yield from _about_level(problem, posterior, totals)
    yield from _about_anchors(problem, posterior, anchors, columns)
    yield from proxy_notices(problem, posterior, anchors, columns["rate"], totals)
    yield from _about_reporting(problem, posterior)
    yield from _about_blanks(problem, posterior)
    if len(gross := problem.order[posterior.counts.model.gross_rows]):
        advice = (
            "is many times what its covariates and surroundings predict. Look for a mistyped "
            "count or exposure. It was kept out of the pattern of the other areas, but it is in "
            "every total."
        )
        yield Notice(
            "count-outlier",
            f"The count of {name_some(problem.row_names(gross))} {advice}",
            without_counts=f"Some count {advice}",
            areas=tuple(problem.table[problem.id_column].iloc[gross]),
        )
    yield from above_population(problem, columns["estimate"])
    of_paper = settings.lambdas, settings.bounds, settings.solver
    if of_paper != (DEFAULT_LAMBDAS, DEFAULT_BOUNDS, "newton"):
        yield Notice(
            "option-ignored",
            "--lambdas, --bounds and --solver belong to --method paper, and had no effect.",
        )


def _about_level(problem: Problem, posterior: Posterior, totals: Floats) -> Iterator[Notice]:
    if not len(posterior.evidence):
        example = "1.1:1.3" if problem.settings.direction == "over" else "0.5:0.7"
        yield Notice(
            "no-level",
            "Counts alone cannot tell how much is misreported overall, so only relative_rate is "
            "given. For corrected counts supply --rate (overall reported / true, such as "
            f"{example}) or --anchors (audited areas, regional totals or validation samples).",
        )
    least, most = np.quantile(totals, [0.025, 0.975])
    if most > _VAGUE_FACTOR * (least + 1):
        yield Notice(
            "level-vague",
            f"The evidence hardly limits the total: its interval spans a factor of over "
            f"{_VAGUE_FACTOR}. Quote the intervals with the estimates, or add evidence.",
        )
    if posterior.counts.model.covariates.fixes_level:
        yield Notice(
            "level-from-covariates",
            "The formula has no intercept, so it is read as evidence on the level, which then "
            "changes with the units of the covariates and the exposure. Keep the intercept unless "
            "the formula gives true counts in absolute terms.",
        )


def _about_anchors(
    problem: Problem, posterior: Posterior, anchors: list[Anchor], columns: dict[str, Floats]
) -> Iterator[Notice]:
    def labels(chosen: Bools) -> str:
        broadest_first = sorted(np.flatnonzero(chosen), key=lambda at: -len(anchors[at].rows))
        return name_some(anchors[at].label for at in broadest_first)

    if not anchors:
        return
    direction, stated = problem.settings.direction, len(anchors) - 1
    evidence, side = posterior.evidence, SIDES[direction]
    beyond = side * evidence.each(lambda kind: kind.centre) < 0
    if (wrong := evidence.wrong_side if evidence.side else beyond & ~evidence.is_prior).any():
        reading = "Each is read as a noisy sign of complete reporting."
        if not evidence.side:
            reading = (
                "So any area may lie on either side of its report, as with --direction both. "
                "Check --direction, and that the anchors count the same events."
            )
        yield Notice(
            "anchor-wrong-side",
            f"{wrong.sum():,} of {counted(stated, 'anchor')} gave "
            f"{'fewer' if direction == 'under' else 'more'} true cases than were reported, which "
            f"{direction}-reporting cannot produce: {labels(wrong)}. {reading}",
        )
    estimate, rate = (columns[name][problem.order] for name in ("estimate", "rate"))
    conflicts = conflicting(posterior.rates, estimate, rate)
    if conflicts.any():
        yield Notice(
            "evidence-conflict",
            f"The evidence contradicts itself: {labels(conflicts)} cannot be squared with the "
            "other evidence on the same areas. Exact figures win over ranges, and finer ones over "
            "coarser. Where ranges disagree, the intervals were widened to reach them. Correct the "
            "figure that is wrong, or give it a range.",
        )
    if (far := outlying(posterior.rates) & ~conflicts).any():
        yield Notice(
            "anchor-outlier",
            f"Far from what the other anchors predict: {labels(far)}. Look for a mistyped "
            "figure. Each still holds for its own rows, and an audited area like that teaches "
            "the others next to nothing.",
        )
    if others := len(posterior.rates.others.anchors):
        yield note(
            "anchors-sampled",
            f"Other areas learn from {stated - others:,} of {stated:,} anchors. "
            "Every anchor still holds for its own rows.",
        )


def testing_anchors(problem: Problem, posterior: Posterior) -> int:
    """How many anchors say something about a part of the map."""
    evidence = posterior.evidence
    areas = (np.unique(problem.node[anchor.rows]) for anchor in problem.anchors)
    parts = {some.tobytes() for some in areas if len(some) < len(problem.graph.ids)}
    return min(len(parts), int(np.count_nonzero(evidence.stated_sd[:-1] < _EMPTY_SD)))


def reporting_terms(problem: Problem, posterior: Posterior, *, in_both: bool) -> list[str]:
    model = posterior.counts.model
    names = np.array(problem.reporting.names, object)[model.covariates.shared == in_both]
    effects = [it.name for it in model.effects if it.of_rate and it.of_count == in_both]
    return [*(name for name in names if f"s({name})" not in effects), *effects]


def _about_reporting(problem: Problem, posterior: Posterior) -> Iterator[Notice]:
    testing = testing_anchors(problem, posterior)
    if testing < 2 and (shared := reporting_terms(problem, posterior, in_both=True)):
        yield Notice(
            "covariate-in-both",
            f"{name_some(shared)} may move both the true count and the reporting rate, and counts "
            "cannot split the two. Its part in reporting is an assumption until anchors in "
            "several areas test it.",
        )
    if testing < FEWEST_TESTING and (alone := reporting_terms(problem, posterior, in_both=False)):
        yield Notice(
            "reporting-assumed",
            f"{how_much_is_reporting(problem, alone)}. That is an assumption, which too few "
            "anchors test, and the differences in rate rest on it. `groud sensitivity` shows what "
            "changes without it.",
        )


def how_much_is_reporting(problem: Problem, terms: list[str]) -> str:
    effect = f"effect of {name_some(terms)} on the reports"
    if problem.settings.share is None:
        return f"About a third of the {effect}, with wide doubt, is taken for reporting"
    return f"Since you set the share, nearly all the {effect} is taken for reporting"


def _about_blanks(problem: Problem, posterior: Posterior) -> Iterator[Notice]:
    """Rows without a count whose covariates are unlike those of any row with one."""
    counts = posterior.counts
    blank = np.flatnonzero(np.isnan(counts.model.low))
    design = counts.model.covariates.design[blank]
    variance = np.einsum("ij,ij->i", design @ np.atleast_2d(np.cov(counts.fixed)), design)
    rows = problem.order[blank[variance > _UNDETERMINED_SD**2]]
    if not len(rows):
        return
    categories = {
        column
        for design in (problem.design, problem.reporting)
        for name, variables in zip(design.names, design.variables, strict=True)
        for column in variables
        if f"{column}[" in name or f"({column})[" in name
    }
    levels = [
        f"{column} = {level}"
        for column in sorted(categories)
        for level in problem.table[column].iloc[rows].unique()
        if level not in set(problem.table[column][~np.isnan(problem.low)])
    ]
    why = f"No row with {name_some(levels)} has a count" if levels else "No similar row has a count"
    yield Notice(
        "no-count-in-class",
        f"{why}, so the estimates for {name_some(problem.row_names(rows))}, and every total that "
        "holds them, rest on a vague prior, and their intervals are very wide. Merge the class "
        "with another, write it as (1|column), or leave those rows out.",
    )

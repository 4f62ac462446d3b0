"""How far do the answers move with the assumptions?"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from groud.arrays import Bools
from groud.errors import FitError, InputError, Notice, emit, note
from groud.findings import Study
from groud.jobs.run import Job
from groud.results.result import Result
from groud.results.withholding import hidden_rows
from groud.settings.studies import SensitivityOptions
from groud.study_words import scenario_name
from groud.validation.movement import Answer, relative_change
from groud.validation.scenarios import Scenario, list_scenarios
from groud.validation.stability import about_counts, about_rates, about_size
from groud.validation.subject import Subject, result_of, run_variants
from groud.validation.verdicts import joined, warnings_of


def sensitivity(
    data: Any,
    formula: str | None = None,
    *,
    rates: Sequence[float] | None = None,
    shares: Sequence[float] | None = None,
    other_graph: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Study:
    """Refit with another rate, share, role of `reporting`, lambdas and graph, and compare.

    The study has `verdict`, `code`, `codes`, `table`, `areas` and `result`, and is left in
    `result.studies`, so that the saved report shows it.

    Args:
        data: a `Result`; or else the data, with `formula` and the `options` of `groud.fit`.
        rates: overall rates to try. By default, two around the fit's own.
        shares: shares to try, for the calibrated method.
        other_graph: a graph of your own to try, in any form that `graph` takes, or a list of them.
        workers: how many local processes.
        scheduler: the address of a Dask scheduler, to use in their place.
    """
    own: dict[str, Any] = {"rates": rates, "shares": shares, "other_graph": other_graph}
    chosen = SensitivityOptions(**own, workers=workers, scheduler=scheduler)
    result = result_of(data, formula, options)
    study = sensitivity_of(result, chosen)
    emit([*([] if result is data else result.notices), *study.notices])
    return study


def sensitivity_of(result: Result, options: SensitivityOptions) -> Study:
    least = result.settings.suppress_below
    shown = ~hidden_rows(result, least)  # a withheld row's move or rank would tell of its count
    if not result.outcome.filled[shown].any():
        raise InputError("Every count is 0 or withheld, so there are no areas to compare or rank.")
    with_level = result.level_from != "none"
    base = Answer.of(result, shown, with_level=with_level)
    tried, notices = _try_scenarios(result, options, shown, with_level)
    table = pd.DataFrame(
        {"assumption": scenario.assumption, "setting": scenario.setting + " *" * scenario.yardstick}
        | answer.total
        | answer.movement_from(base)
        for scenario, answer in [(Scenario("as fitted", ""), base), *tried]
    )
    plausible = [(scenario, answer) for scenario, answer in tried if not scenario.yardstick]
    judged = table[1:][[not scenario.yardstick for scenario, _ in tried]]
    counts = about_counts(judged, per_head=result.problem.exposure is not None)
    rates = about_rates(judged, differ=bool(np.ptp(base.rate_ranks)))
    verdicts = [about_size(judged, with_level=with_level), counts, rates]
    study = result.studies["sensitivity"] = Study(
        title="Sensitivity to the assumptions",
        verdict=joined(verdicts),
        method=_method(result),
        table=table,
        areas=_areas(result, shown, base, plausible),
        count_columns=("total", "lower", "upper", "estimate", "least", "greatest"),
        code=counts.code,
        notices=(*notices, *warnings_of(verdicts)),
        result=result,
        codes={"rates": rates.code},
        blind_below=least,
    )
    return study


def _try_scenarios(
    result: Result, options: SensitivityOptions, shown: Bools, with_level: bool
) -> tuple[list[tuple[Scenario, Answer]], list[Notice]]:
    scenarios, graphs = list_scenarios(result, options)
    jobs = [Job(str(at), (scenario, shown, with_level)) for at, scenario in enumerate(scenarios)]
    subject = Subject(result.problem, graphs)
    finished = run_variants(_answer, jobs, subject, options, "Trying assumptions")
    tried, notices = [], []
    for scenario, job in zip(scenarios, finished, strict=True):
        left_out = f'"{scenario_name(scenario.assumption, scenario.setting)}" is left out.'
        rate, fitted = scenario.changes.get("rate"), job.error is None and job.value.converged
        if fitted and (rate is None or math.isclose(job.value.total["rate"], rate, rel_tol=0.01)):
            tried.append((scenario, job.value))
        elif fitted or (rate is not None and scenario.yardstick and job.error is None):
            message = f"{left_out} The anchors or the bounds do not allow that rate."
            notices.append(note("rate-not-reachable", message))
        else:
            message = f"{left_out} {job.error or 'It did not converge.'}"
            notices.append(Notice("scenario-failed", message, without_counts=left_out))
    if all(scenario.yardstick for scenario, _ in tried):
        raise FitError(f"No scenario could be fitted. {notices[0].message}")
    return tried, notices


def _answer(subject: Subject, job: tuple[Scenario, Bools, bool]) -> Answer:
    scenario, shown, with_level = job
    result = subject.fit(scenario.variant, subject.problem.anchors, **scenario.changes)
    return Answer.of(result, shown, with_level=with_level)


def _areas(
    result: Result, shown: Bools, base: Answer, tried: list[tuple[Scenario, Answer]]
) -> pd.DataFrame:
    counts = np.array([answer.counts for _, answer in tried])
    ranks = np.array([base.ranks, *(answer.ranks for _, answer in tried)])
    changes = relative_change(counts, base.counts)
    assumptions = np.array([scenario.assumption for scenario, _ in tried])
    level = np.nan if result.level_from == "none" else 1.0
    return (
        result.problem.table.loc[shown, result.problem.keys]
        .reset_index(drop=True)
        .assign(
            estimate=level * base.counts,
            least=level * np.minimum(counts.min(axis=0), base.counts),
            greatest=level * np.maximum(counts.max(axis=0), base.counts),
            largest_change=changes.max(axis=0),
            moved_most_by=np.where(changes.any(axis=0), assumptions[changes.argmax(axis=0)], ""),
            places_up=base.ranks - ranks.min(axis=0),
            places_down=ranks.max(axis=0) - base.ranks,
        )
    )


def _method(result: Result) -> str:
    ranked = "corrected count" + ("" if result.problem.exposure is None else " per head")
    text = (
        "The fit was repeated with one assumption changed at a time. Areas are put in order by "
        f"{ranked} and by reporting rate. An order kept at 1 is unchanged, and at 0 is unrelated "
        "(a rank correlation). A * marks a row that is only for comparison, and that the verdict "
        "leaves out: scrambled neighbours, or an assumption that the anchors overrule."
    )
    if result.level_from == "none":
        text += " With no level, areas are compared by their part of the whole."
    return text

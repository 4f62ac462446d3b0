"""How well would the nowcast have done on past dates?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from groud.api import run
from groud.backtesting.dates import delay_to_replay, replay_dates
from groud.backtesting.replay import BLENDED, GROUD, METHODS, UNCORRECTED, Replays, replay
from groud.backtesting.verdicts import about_coverage, about_scores
from groud.batching.portable import portable
from groud.errors import InputError, Notice, counted, emit, name_some
from groud.findings import Study
from groud.jobs.run import Job, run_jobs
from groud.nowcasting.result import Nowcast
from groud.prepare.delays.arrivals import iso, read_arrivals
from groud.prepare.log import Log
from groud.progress import progress_bar
from groud.results.result import Result
from groud.settings.delays import NowcastSettings
from groud.settings.studies import BacktestOptions
from groud.validation.verdicts import joined, warnings_of

_USUAL_HORIZONS = {"day": 7, "week": 4}
# Of the nowcast. Below, processes take longer to start than the replays take; above, each needs
# gigabytes.
_PARALLEL_ROWS = range(10_000, 200_000)
_LINE = ["scope", "as_of", "horizon"]


def backtest(
    reports: Any,
    *,
    dates: Any = None,
    horizons: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Study:
    """Nowcast past dates from what was known then, and score that against what came later.

    The rivals are the reports as they stood, a chain ladder and a blended ladder. The study has
    `verdict`, `code`, `codes`, `table` and `areas`. Its `result` is the nowcast at `as_of`, whose
    saved report shows it.

    Args:
        reports: a `Nowcast`; or else the reports, with the `options` of `groud.nowcast`. No report
            after their `as_of` is used, not even as the truth.
        dates: the dates to replay, or how many. By default 10 recent ones, evenly spaced.
        horizons: how many of the last periods of each replay are scored: 7 days, or 4 weeks.
        workers: how many local processes.
        scheduler: the address of a Dask scheduler, to use in their place.
    """
    if dates is None and np.ndim(options.get("as_of", "")):  # several can mean nothing else
        dates = options.pop("as_of")
    chosen = BacktestOptions(dates=dates, horizons=horizons, workers=workers, scheduler=scheduler)
    if not isinstance(reports, Result):
        now: Result = run(NowcastSettings.of({"reports": reports, **options}))
        emit(now.notices)
    elif options:
        raise InputError(
            f"A nowcast already has its settings, so {name_some(options)} cannot be given with it. "
            "Nowcast again, or pass the reports in its place."
        )
    else:
        now = reports
    study = backtest_of(now, chosen)
    emit(study.notices)
    return study


def backtest_of(now: Result, options: BacktestOptions) -> Study:
    if not isinstance(now, Nowcast):
        raise InputError("A backtest takes a nowcast or its reports. For a fit, use validate.")
    replays = _replays(now, options)
    days = replay_dates(options.dates, replays, now.timeline)
    with progress_bar() as report:
        finished = run_jobs(
            replay,
            [Job(iso(day), day) for day in days],
            shared=replays,
            workers=options.workers or (None if len(now.problem.node) in _PARALLEL_ROWS else 1),
            scheduler=options.scheduler,
            report=report,
            stage="Replaying dates",
        )
    failed = [(f"{job.key} could not be replayed.", job.error) for job in finished if job.error]
    if len(failed) == len(finished):
        raise InputError(" ".join(failed[0]))
    lines, areas = (
        pd.concat(job.value[part] for job in finished if not job.error) for part in (0, 1)
    )
    subjects = {"areas": "the areas", "total": "the total"}
    if now.problem.series.max() == 0:
        del subjects["areas"]
    verdicts = {}
    for scope, subject in subjects.items():
        own = lines[lines["scope"] == scope]
        verdicts[scope] = about_scores(own, subject)
        verdicts[f"{scope}_intervals"] = about_coverage(own, subject, now.settings.confidence)
    notices = [Notice("replay-failed", " ".join(it), without_counts=it[0]) for it in failed]
    study = now.studies["backtest"] = Study(
        title="Backtest on past dates",
        verdict=joined(verdicts.values()),
        method=_method(now, replays, sorted(set(lines["as_of"]))),
        table=_table(lines[lines["scope"].isin(subjects)]),
        areas=_by_area(areas, now.problem.id_column) if "areas" in subjects else None,
        count_columns=("score",),
        code=next(iter(verdicts.values())).code,
        notices=(*notices, *warnings_of(verdicts.values())),
        result=now,
        codes={question: verdict.code for question, verdict in verdicts.items()},
    )
    return study


def _replays(now: Nowcast, options: BacktestOptions) -> Replays:
    """Cases that are never reported never arrive, so the evidence on them is left out."""
    assert isinstance(now.settings, NowcastSettings)
    longest = now.settings.max_delay or delay_to_replay(now.max_delay, now.timeline)
    horizons = options.horizons or min(_USUAL_HORIZONS[now.period], longest)
    if horizons > longest + 1:
        raise InputError(
            f"--horizons may be at most {longest + 1}: with a --max-delay of {longest}, older "
            "counts are final."
        )
    arrivals = replace(read_arrivals(now.settings, Log()), anchors=None)
    light = portable(now.settings)
    assert isinstance(light, NowcastSettings)
    settings = replace(light, rate=None, anchors=None, max_delay=longest, period=now.period)
    return Replays(arrivals, settings, horizons)


def _figures(lines: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each value of the keys, a line for each method."""
    method = pd.Categorical(lines["method"], METHODS)
    sums = lines.assign(method=method).groupby([*keys, "method"]).sum(numeric_only=True)
    blended = sums["score"].xs(BLENDED, level="method").to_numpy().repeat(len(METHODS))
    has_interval = sums.index.get_level_values("method") != UNCORRECTED
    figures = {
        "score": sums["score"] / sums["counts"],
        "against_blended": sums["score"] / np.where(blended > 1e-6, blended, np.nan),
        "coverage": (sums["covered"] / sums["counts"]).where(has_interval),
        "coverage_50": (sums["covered_50"] / sums["counts"]).where(has_interval),
        "bias": sums["estimate"] / sums["truth"].where(sums["truth"] > 0) - 1,
    }
    return pd.DataFrame(figures).reset_index().astype({"method": str})


def _table(lines: pd.DataFrame) -> pd.DataFrame:
    """Overall, by horizon and by date. A blank key stands for all."""
    by_horizon = _figures(lines, ["scope", "horizon"])
    by_horizon = by_horizon.sort_values(["scope", "horizon"], ascending=[True, False])
    parts = [_figures(lines, ["scope"]), by_horizon, _figures(lines, ["scope", "as_of"])]
    table = pd.concat(parts, ignore_index=True)
    return table[[*_LINE, *table.columns.drop(_LINE)]]


def _by_area(areas: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Only ratios, since an area's score could give away a count that is withheld."""
    figures = _figures(areas, ["id"])
    own = figures[figures["method"] == GROUD].drop(columns=["method", "score"])
    return own.rename(columns={"id": id_column}).reset_index(drop=True)


def _method(now: Nowcast, replays: Replays, dates: list[str]) -> str:
    span = f", from {dates[0]} to {dates[-1]}" if len(dates) > 1 else f", {dates[0]}"
    length = now.timeline.length
    text = (
        f"The nowcast was made again for {counted(len(dates), 'past date')}{span}, from the "
        f"reports known on each. Its counts for the last {length(replays.horizons)} were compared "
        f"with those known {length(replays.max_delay)} after their date. The error is the weighted "
        "interval score, in cases: lower is better, and it punishes intervals that miss or are "
        "needlessly wide. The chain ladder scales each count up by the usual delay. The blended "
        f"ladder also uses the area's recent level. Horizon 0 is the replay's own {now.period}, "
        "and -1 the one before."
    )
    if now.settings.rate is not None or now.problem.anchors:
        text += " Only the correction for delay is tested: cases that are never reported cannot be."
    return text

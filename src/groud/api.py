"""The public ways to start a fit."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from groud.errors import InputError, emit
from groud.findings import Findings
from groud.outcome import Outcome
from groud.prepare.build import prepare
from groud.prepare.problem import Problem
from groud.progress import Reporter, progress_bar, silent
from groud.results.estimates import check_totals_by
from groud.results.result import Result
from groud.settings import Settings

if TYPE_CHECKING:
    from groud.prepare.inspection import Inspection

# For each command that writes a run.toml: its settings, and the function from those to a result.
_COMMANDS = {
    "fit": ("groud.settings:Settings", "groud.api:fit_settings"),
    "recapture": ("groud.settings.lists:RecaptureSettings", "groud.capture.api:recapture_settings"),
    "nowcast": ("groud.settings.delays:NowcastSettings", "groud.nowcasting.run:nowcast_settings"),
}


def fit(
    data: Any,
    formula: str,
    *,
    direction: str,
    id: str | None = None,
    graph: Any = None,
    exposure: str | None = None,
    rate: float | tuple[float, float] | None = None,
    anchors: Any = None,
    method: str = "calibrated",
    **options: Any,
) -> Result:
    """Correct the counts in `data`, a DataFrame, a GeoDataFrame or a path.

    Args:
        formula: the model of the true count, such as "cases ~ poverty + log(density)".
        direction: "under" if reports miss true cases, "over" if they add false ones, or "both".
        id: the column that identifies each area.
        graph: a `Graph`, a neighbour file, or a libpysal or NetworkX graph. By default, the
            contiguity of the polygons in `data` or `map`.
        exposure: a column that multiplies the expected count, such as the population.
        rate: overall reported / true, as a number, a 95% range, or (low, centre, high).
        anchors: outside evidence, as a table or a path.
        method: "calibrated" or "paper".
        options: any other flag of `groud fit --help`, with `_` for `-`; among them `map`,
            `map_id`, `reporting`, `proxy`, `share`, `time`, `suppressed`, `confidence`, `draws`,
            `seed`, `lambdas` and `bounds`.

    Counts alone cannot tell how much goes unreported overall. Without `rate` or `anchors` the
    calibrated method gives `relative_rate` only.
    """
    named = {"direction": direction, "id": id, "graph": graph, "exposure": exposure}
    named |= {"rate": rate, "anchors": anchors, "method": method}
    result = fit_settings(Settings.of({"data": data, "formula": formula, **named, **options}))
    emit(result.notices)
    return result


def rerun(config: str | Path, **changes: Any) -> Result:
    """Repeat the run that wrote `config`, a `run.toml`, with any of its keywords changed."""
    from groud.saving.run_file import command_of, load_run_of

    if (command := command_of(config)) not in _COMMANDS:
        raise InputError(
            f"{config} gives command = {command!r}, but a run is one of {', '.join(_COMMANDS)}."
        )
    kind, run = map(resolve_name, _COMMANDS[command])
    settings, notices = load_run_of(kind, config, changes)
    result: Result = run(settings)
    result.notices[:0] = notices
    emit(result.notices)
    return result


def check(data: Any, formula: str, **options: Any) -> "Inspection":
    """Show how the arguments of `fit` are understood, and every problem, without fitting."""
    from groud.prepare.inspection import inspect_inputs

    return inspect_inputs(Settings.of({"data": data, "formula": formula, **options}))


def fit_settings(settings: Settings) -> Result:
    with progress_bar() as report:
        report("Reading", 0)
        return fit_problem(prepare(settings), report=report)


def fit_problem(problem: Problem, *, diagnose: bool = True, report: Reporter = silent) -> Result:
    """Fit a checked problem. Warnings stay in the result; nothing is printed or raised."""
    check_totals_by(problem)
    if not diagnose and not problem.periods:
        return Result(problem, _estimate(problem, None, report), Findings())
    from groud.diagnostics.run import Diagnostics

    report("Checking the counts", 0)
    diagnostics = Diagnostics(problem)
    problem = diagnostics.with_steps()
    outcome = _estimate(problem, None, report)
    report("Checking the fit", 1)
    return Result(problem, outcome, diagnostics.findings(outcome) if diagnose else Findings())


def refit(result: Result, *, anchors: Any = None, **changes: Any) -> Result:
    """Fit again with other evidence or assumptions, reusing what the counts told. No diagnostics.

    `anchors` is a tuple of `Anchor`. `changes` are settings that leave the data alone: `rate`,
    `share`, `confidence`, `lambdas`, `bounds`.
    """
    problem = replace(
        result.problem,
        settings=replace(result.settings, **changes),
        anchors=result.problem.anchors if anchors is None else tuple(anchors),
    )
    return Result(problem, _estimate(problem, result.outcome, silent), Findings())


def _estimate(problem: Problem, earlier: Outcome | None, report: Reporter) -> Outcome:
    if problem.settings.method == "paper":
        from groud.paper.adapter import fit_paper

        return fit_paper(problem)
    from groud.calibrated.adapter import fit_calibrated

    return fit_calibrated(problem, earlier, report)

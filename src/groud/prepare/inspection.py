"""How the input was understood, and everything that is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from groud.arrays import Floats
from groud.errors import Notice, counted, name_some
from groud.graph.describe import as_text
from groud.model.evidence.collection import KINDS
from groud.prepare.build import build_problem
from groud.prepare.inputs import Inputs, gather_inputs
from groud.prepare.log import Log, reported_cases
from groud.prepare.problem import Design, Problem
from groud.prepare.standards import read_standard
from groud.settings import Settings
from groud.settings.model import rate_in_words

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `groud.check` found. Print it to see everything.

    Attributes:
        ok: whether the input is ready to fit.
        errors: every problem, with its remedy.
        notices: the notes and warnings, each with a `code` and a `message`.
    """

    understood: tuple[tuple[str, str], ...]  # a heading and its text
    errors: tuple[str, ...]
    notices: tuple[Notice, ...]

    @property
    def ok(self) -> bool:
        return not self.errors

    def summary(self, *, messages: bool = True) -> str:
        width = max((len(heading) for heading, _ in self.understood), default=0) + 2
        lines = [
            f"{heading if not number else '':{width}}{line}"
            for heading, text in self.understood
            for number, line in enumerate(text.splitlines())
        ]
        if messages:
            lines += [f"{item.level} [{item.code}]: {item.message}" for item in self.notices]
            lines += [f"error: {error}" for error in self.errors]
            lines.append(self.verdict)
        return "\n".join(lines)

    @property
    def verdict(self) -> str:
        if self.errors:
            return f"Mend {counted(len(self.errors), 'problem')} before fitting."
        return "The input is ready to fit."

    def __repr__(self) -> str:
        return self.summary()


def inspect_inputs(settings: Settings) -> Inspection:
    log = Log()
    inputs = gather_inputs(settings, log)
    problem = build_problem(inputs, settings, log)
    if problem and settings.standard is not None:
        standard = log.attempt(read_standard, problem, settings.standard)
        log.notices += standard.notices if standard else ()
    understood = list(_as_read(inputs)) if inputs else []
    if problem:
        understood += _as_checked(problem)
    elif inputs and inputs.graph:
        understood.append(("Graph", as_text(inputs.graph)))
        log.notices += inputs.graph.notices
    return Inspection(tuple(understood), tuple(log.errors), tuple(dict.fromkeys(log.notices)))


def _as_read(inputs: Inputs) -> Iterator[tuple[str, str]]:
    table = inputs.table
    facts = [counted(len(table), "row")]
    if separator := table.origin.separator:
        facts.append(f"separated by {_SEPARATORS.get(separator, repr(separator))}")
    if "," in table.marks.values():
        facts.append("decimal commas")
    yield "Table", f"{table.name}: {', '.join(facts)}"
    sources: dict[str, list[str]] = {}
    for column in table.frame.columns:
        sources.setdefault(table.origin_of(column).name, []).append(column)
    for name, columns in sources.items():
        joined = "" if name == table.name else f"from {name}: "
        yield "Joined" if joined else "Columns", joined + name_some(columns, 20)
    yield (
        "Id",
        f"{inputs.id_column}, such as {name_some(table.text(inputs.id_column).unique()[:3])}",
    )


def _as_checked(problem: Problem) -> Iterator[tuple[str, str]]:
    areas, rows, periods = len(problem.graph.ids), len(problem.node), problem.periods
    if periods:
        uneven = ", unevenly spaced" * (not np.allclose(np.diff(problem.period_times), 1))
        absent = len(np.unique(problem.series)) * len(periods) - rows
        yield (
            "Time",
            (
                f"{problem.time_column}: {counted(len(periods), 'period')}, {periods[0]} to "
                f"{periods[-1]}{uneven}" + f"; {counted(absent, 'row')} absent" * (absent > 0)
            ),
        )
    for stratum in problem.strata:
        kind = "age band" if stratum.ages else "level"
        kind = "ordered " * (stratum.positions is not None and not stratum.ages) + kind
        levels = f"{counted(len(stratum.levels), kind)}, {name_some(stratum.levels, 24)}"
        yield "Strata", f"{stratum.column}: {levels}"
    reported = problem.reported
    yield (
        "Counts",
        (
            f"{problem.count_column}: {reported_cases(reported)} in {counted(areas, 'area')}; "
            f"{np.count_nonzero(reported == 0):,} zero, "
            f"{np.count_nonzero(problem.low < problem.high):,} "
            f"suppressed, {np.count_nonzero(np.isnan(problem.low)):,} missing"
        ),
    )
    if problem.proxy is not None:
        yield (
            "Proxy",
            f"{problem.settings.proxy}: {_extent(problem.proxy[0][problem.proxy[0] >= 0])}",
        )
    if problem.exposure is not None:
        yield "Exposure", f"{problem.settings.exposure}: {_extent(problem.exposure)}"
    yield "Formula", _columns(problem.design) or "no terms"
    if problem.reporting.names:
        yield "Reporting", _columns(problem.reporting)
    if problem.breaks:
        yield "Breaks", "\n".join(_breaks(problem))
    yield "Graph", problem.graph.summary()
    if problem.polygons is not None:
        drawn = sum(polygon is not None for polygon in problem.polygons)
        yield "Map", f"{counted(drawn, 'polygon')}, {(problem.crs or 'no coordinate system')[:60]}"
    yield "Evidence", "\n".join(_evidence(problem))


def _extent(values: Floats) -> str:
    least, greatest = (
        f"{value:,.{9 if value > 1e6 else 6}g}" for value in (values.min(), values.max())
    )
    return f"{least} to {greatest}"


def _columns(design: Design, most: int = 20) -> str:
    lines = [
        name if name == "Intercept" else f"{name}: {_extent(design.matrix[:, at])}"
        for at, name in enumerate(design.names[:most])
    ]
    return "\n".join(
        lines + [f"and {len(design.names) - most:,} more"] * (len(design.names) > most)
    )


def _breaks(problem: Problem, most: int = 20) -> Iterator[str]:
    for item in problem.breaks[:most]:
        yield f"{item.label}: {counted(len(np.unique(problem.node[item.rows])), 'area')}"
    if len(problem.breaks) > most:
        yield f"and {len(problem.breaks) - most:,} more"


def _evidence(problem: Problem) -> Iterator[str]:
    rate = problem.settings.rate
    if isinstance(rate, tuple):
        yield f"overall rate from {rate_in_words(rate)}"
    elif rate:
        yield f"overall rate {rate:g}"
    for name, kind in KINDS.items():
        if anchors := [anchor for anchor in problem.anchors if anchor.kind == name]:
            rows = len(np.unique(np.concatenate([anchor.rows for anchor in anchors])))
            first = anchors[0]
            noun, value = name.replace("_", " "), kind.quoted(first.value, first.figures)
            yield (
                f"{counted(len(anchors), noun)} over {counted(rows, 'row')}, "
                f"such as {value} for {first.label}"
            )
    if ratio := problem.settings.proxy_ratio:
        yield f"the proxy, at {rate_in_words(ratio)} per case"
    if not rate and not ratio and not problem.anchors:
        yield "none. Counts alone cannot fix the overall level: give --rate or --anchors."

"""A command other than `fit` gets totals, files, a report and reruns from the same code."""

import json
import tomllib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import groud
from groud import api
from groud.findings import Findings
from groud.inference.posterior import DrawBlock
from groud.outcome import Decomposition, HeldDraws, Outcome, Sources, summarise_draws
from groud.prepare.build import prepare
from groud.publication import Presentation, Section
from groud.settings import Settings
from groud.settings.option import number, option, text


@dataclass(frozen=True, kw_only=True)
class Scaling(Settings):
    command = "scale"
    inherits = ("data", "id", "graph", "draws")

    direction: str = option("under", text, "")
    formula: str = option("cases ~ 1", text, "")
    factor: float = option(2.0, number, "")


class Scaled(groud.Result):
    def present(self, publication):
        table = pd.DataFrame({"factor": [self.settings.factor]})
        section = Section("The <factor>", ("Chosen by hand.",), {"Its value": table})
        own = Presentation("By hand", "All scaled.", "We multiplied.", "", (section,), {"k": table})
        return replace(publication, own=own)


def scale(settings):
    problem = prepare(settings)
    reports, rows = problem.low[:, None] * np.ones(settings.draws), len(problem.low)
    true, log_rate = settings.factor * reports, np.full(reports.shape, -np.log(settings.factor))
    draws = HeldDraws([DrawBlock(np.arange(rows), reports, reports, log_rate, true, true[:, 0])])
    outcome = Outcome(
        **summarise_draws(draws, rows, settings.confidence)[0],
        filled=problem.low,
        level_from="rate",
        converged=True,
        decomposition=Decomposition.whole(problem.low),
        sources=Sources("", "", "", ""),
        details={},
        notices=(),
        posterior=draws,
    )
    return Scaled(problem, outcome, Findings())


def test_another_command_is_saved_and_repeated(tmp_path, monkeypatch, run):
    data = pd.DataFrame({"id": ["a", "b", "c"], "cases": [3, 5, 9]})
    graph = groud.Graph.from_edges([("a", "b"), ("b", "c")])
    scale(Scaling.of({"data": data, "id": "id", "graph": graph, "factor": 3})).save(tmp_path)

    keys = tomllib.loads((tmp_path / "run.toml").read_text())
    assert set(keys) == {"format", "command", "factor", "record", *Scaling.inherits}
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["command"], summary["total"]["estimate"]) == ("scale", 51)
    assert pd.read_csv(tmp_path / "k.csv")["factor"].tolist() == [3]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(it in page for it in ("All scaled.", "We multiplied.", "The &lt;factor&gt;"))

    status, _, message = run("fit", "--config", tmp_path)
    assert (status, "a run of groud scale, not of groud fit" in message) == (2, True)
    with pytest.raises(groud.InputError, match="command = 'scale', but a run is one of fit"):
        groud.rerun(tmp_path)
    monkeypatch.setitem(api._COMMANDS, "scale", (f"{__name__}:Scaling", f"{__name__}:scale"))
    again = groud.rerun(tmp_path, factor=4)
    assert again.areas["estimate"].tolist() == [12, 20, 36]
    with pytest.raises(groud.InputError, match="There is no option 'lambdas'"):
        groud.rerun(tmp_path, lambdas="auto")
    with pytest.raises(groud.InputError, match="not of groud scale"):
        groud.validate(again)

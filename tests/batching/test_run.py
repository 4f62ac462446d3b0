import json
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import groud
from groud.batching import run as batch_module
from groud.version import MODEL_VERSION

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def command(causes, worlds, tmp_path):
    causes.to_csv(tmp_path / "counts.csv", index=False)
    worlds["flu"].edges.to_csv(tmp_path / "edges.csv", index=False)
    return [
        *("batch", tmp_path / "counts.csv", "reported ~ x1", "--direction", "under"),
        *("--id", "id", "--graph", tmp_path / "edges.csv", "--method", "paper", "--rate", "0.5"),
        *("--by", "cause", "--out", tmp_path / "out"),
    ]


def test_an_interrupted_batch_resumes(run, command, after_storing, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    after_storing(2, interrupt)
    with suppress(SystemExit):
        run(*command, "--workers", 2)
    out = tmp_path / "out"
    finished = {path: path.stat().st_mtime_ns for path in (out / "state").iterdir()}
    assert len(finished) == 2 and not (out / "areas.csv").exists()

    status, printed, _ = run(*command, "--workers", 1)
    assert status == 0 and "3 groups fitted by cause, 2 of them in an earlier run" in printed
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    again = ["batch", "--config", out / "run.toml", "--by", "cause", "--workers", 1]
    assert run(*again, "--out", tmp_path / "whole")[0] == 0
    for name in ("areas.csv", "totals.csv", "warnings.csv", "summary.json"):
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_only_groups_whose_inputs_changed_are_fitted_again(worlds, causes, options, tmp_path):
    anchors = pd.DataFrame({"cause": ["flu", "tb", "hiv"], "rate": 0.5})

    def resumed(data, **more):
        settings = options | {"anchors": anchors} | more
        return groud.batch(data, by="cause", out=tmp_path, workers=1, **settings).resumed

    assert resumed(causes) == ()
    causes = causes[1:].copy()  # which also moves every other group's rows
    assert resumed(causes) == ("tb", "hiv")
    causes.loc[70, "x1"] += 1e-9
    assert resumed(causes) == ("flu", "hiv")
    anchors.loc[2, "rate"] = 0.4
    assert resumed(causes, formats="parquet,xlsx") == ("flu", "tb")
    assert len(pd.read_parquet(tmp_path / "areas.parquet")) == 179
    options["lambdas"] = (1, 1)
    assert resumed(causes) == ()
    assert resumed(causes, graph=groud.Graph.from_edges(worlds["flu"].edges[1:])) == ()
    assert not (tmp_path / "areas.parquet").exists()


def test_a_bad_group_is_listed_and_the_status_is_1(run, command, causes, tmp_path):
    causes.loc[65, "reported"] = -4
    causes.to_csv(tmp_path / "counts.csv", index=False)
    status, _, errors = run(*command, "--workers", 1)
    assert status == 1 and "The group 'tb' failed" in errors
    (failure,) = pd.read_csv(tmp_path / "out" / "failures.csv").itertuples()
    assert failure.cause == "tb" and "counts.csv line 67" in failure.reason
    assert set(pd.read_csv(tmp_path / "out" / "areas.csv")["cause"]) == {"flu", "hiv"}
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [entry["group"] for entry in summary["groups"]] == ["flu", "hiv"]


def test_python_warns_of_a_failed_group(causes, options):
    causes.loc[65, "reported"] = -4
    with pytest.warns(groud.GroudWarning) as caught:
        done = groud.batch(causes, by="cause", workers=1, figures="png", **options)
    assert {"group-failed", "option-ignored"} <= {entry.message.code for entry in caught}
    assert done.failures["cause"].tolist() == ["tb"]


def test_a_mistake_common_to_all_groups_is_bad_input_and_spoils_nothing(run, command, tmp_path):
    run(*command, "--workers", 1)
    files = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    status, _, errors = run(*command, "--workers", 1, "--exposure", "exposur")
    assert status == 2 and errors.count("Did you mean 'exposure'") == 1
    assert files == {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}


def test_workers_and_a_scheduler_exclude_each_other(run, command):
    status, _, errors = run(*command, "--workers", 1, "--scheduler", "unused")
    assert status == 2 and "not both" in errors


def test_output_never_replaces_an_input(run, command, tmp_path):
    command[1] = (tmp_path / "counts.csv").rename(tmp_path / "areas.csv")
    status, _, errors = run(*command[:-1], tmp_path)
    assert status == 2 and "is an input" in errors


def test_names_of_groups_stay_text(causes, options, tmp_path):
    names = {"flu": "../up", "tb": "=1+1", "hiv": "é" * 300}
    data = causes.assign(code=causes["cause"].map(names))
    done = groud.batch(data, by="code", out=tmp_path / "out", workers=1, **options)
    assert done.totals()["code"].tolist() == list(names.values())
    assert list(done.warnings.columns) == ["code", "level", "code_2", "message"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert "'=1+1" in (tmp_path / "out" / "totals.csv").read_text(encoding="utf-8")


def test_withheld_counts_are_in_no_file_not_even_the_state(causes, options, tmp_path):
    causes["reported"] = causes["reported"] + 20.0
    causes.loc[[3, 65, 125], "reported"] = 7.03125
    options |= {"by": "cause", "out": tmp_path, "workers": 1, "rate": 0.5}

    def holders():
        return [path for path in tmp_path.rglob("*.*") if b"7.03125" in path.read_bytes()]

    groud.batch(causes, **options)
    assert len(holders()) >= 4
    causes.loc[65, "reported"] *= -1  # the message on this failure quotes the cell
    done = groud.batch(causes[:120], suppress_below=10, **options)
    assert "7.03125" in done.reasons["tb"] and holders() == []
    assert done.areas.loc[3, "reported":].isna().all()
    assert done.totals()["reported"][0] == done.areas["reported"].sum()


def test_state_of_format_1_is_resumed(run, tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(batch_module, "__version__", "99")
    status, printed, errors = run(
        *("batch", tmp_path / "counts.csv", "cases ~ 1", "--direction", "under", "--id", "id"),
        *("--graph", tmp_path / "edges.csv", "--method", "paper", "--rate", "0.5"),
        *("--by", "cause", "--out", tmp_path, "--workers", 1),
    )
    assert status == 0 and "2 of them in an earlier run" in printed
    assert "version-changed" in errors
    assert pd.read_csv(tmp_path / "totals.csv")["estimate"].round(6).tolist() == [200, 80]


def test_groups_of_an_older_calibrated_model_are_fitted_again(run, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    shutil.copytree(STORED.with_name("model_1"), tmp_path / "state", dirs_exist_ok=True)
    command = [
        *("batch", tmp_path / "counts.csv", "cases ~ 1", "--direction", "under", "--id", "id"),
        *("--graph", tmp_path / "edges.csv", "--rate", "0.5", "--draws", 50),
        *("--by", "cause", "--workers", 1, "--out"),
    ]
    status, printed, errors = run(*command, tmp_path)
    assert status == 0 and "earlier run" not in printed
    # The state of 'tb' is the paper's method's, which is no older model.
    assert "note [model-changed]: Another version of the model had fitted 'flu'." in errors
    assert json.loads((tmp_path / "summary.json").read_text())["model_version"] == MODEL_VERSION
    _, printed, errors = run(*command, tmp_path)
    assert "2 of them in an earlier run" in printed and "model-changed" not in errors

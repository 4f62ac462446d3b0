import json
import re
import shlex

import pandas as pd
import pytest

from groud.demo.example import thinned_counties


def test_the_bundled_births_are_libpysals():
    import libpysal
    import pyogrio

    source = pyogrio.read_dataframe(libpysal.examples.get_path("sids2.shp")).sort_values("FIPS")
    counties = thinned_counties()
    assert counties["fips"].tolist() == source["FIPS"].tolist()
    assert counties["true_count"].tolist() == source["BIR79"].tolist()
    assert counties["births_1974_78"].tolist() == source["BIR74"].tolist()


def test_the_demo_prints_its_true_errors_and_a_line_that_repeats_it(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, printed, _ = run("demo")
    folder = tmp_path / "groud-demo"
    assert status == 0

    areas = pd.read_csv(folder / "areas.csv").merge(pd.read_csv(folder / "truth.csv"), on="fips")
    audited = areas["fips"].isin(pd.read_csv(folder / "audit.csv")["fips"])
    multiplier = areas["true_count"][audited].sum() / areas["reported"][audited].sum()
    others = areas[~audited]
    errors = [
        100 * (guess - others["true_count"]).abs().sum() / others["true_count"].sum()
        for guess in (others["reported"], others["reported"] * multiplier, others["estimate"])
    ]
    shown = re.findall(r"(?:correction|multiplier) +([\d.]+)%", printed)
    assert list(map(float, shown)) == pytest.approx(errors, abs=0.051)
    assert errors[2] < errors[1] < errors[0]

    for text in (printed, (folder / "report.html").read_text(encoding="utf-8")):
        assert "thinned by a made-up pattern" in " ".join(text.split())
    assert "NOT real" in (folder / "SOURCE.txt").read_text()
    assert json.loads((folder / "summary.json").read_text())["warnings"][0]["code"] == "demo-data"

    assert run(*shlex.split(printed.splitlines()[-1])[1:])[0] == 0
    assert (folder / "again" / "areas.csv").read_bytes() == (folder / "areas.csv").read_bytes()


def test_a_second_demo_keeps_the_users_edits(run, tmp_path):
    (tmp_path / "audit.csv").write_text("mine")
    status, _, said = run("demo", "--out", tmp_path)
    assert (status, [path.name for path in tmp_path.iterdir()]) == (2, ["audit.csv"])
    assert "would replace audit.csv" in said


def test_the_demo_of_delays_prints_its_true_errors(run, tmp_path):
    status, printed, _ = run("demo", "--delays", "--out", tmp_path)
    areas = pd.read_csv(tmp_path / "areas.csv").merge(pd.read_csv(tmp_path / "final_births.csv"))
    week = areas[areas["date"] >= "2024-04-23"].groupby("fips").sum(numeric_only=True)
    errors = [
        100 * (week[column] - week["true_count"]).abs().sum() / week["true_count"].sum()
        for column in ("reported", "estimate")
    ]
    shown = re.findall(r"(?:so far|nowcast) +([\d.]+)%", printed)
    assert (status, list(map(float, shown))) == (0, pytest.approx(errors, abs=0.051))
    assert errors[1] < errors[0] / 2
    assert "the delays are made up" in (tmp_path / "report.html").read_text(encoding="utf-8")

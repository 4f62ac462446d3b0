"""Run the commands and the Python of the tutorial and the guide, in the order of the page."""

import json
import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parent.parent / "docs"


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Follow a page from an empty folder; gives the names that its Python defined."""
    monkeypatch.chdir(tmp_path)

    def call(page):
        names = {}
        text = (DOCS / page).read_text(encoding="utf-8")
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
            if language == "python":
                exec(code, names)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line)
                if program == "cd":
                    os.chdir(*arguments)
                else:
                    status, _, said = run(*arguments)
                    assert (program, status) == ("groud", 0), f"{line}\n{said}"
        return names

    return call


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_tutorial_does_what_it_says(follow):
    names = follow("tutorial.md")
    levels = [summary(folder)["level_from"] for folder in ("pattern", "by-rate", "audited")]
    assert levels == ["none", "rate", "anchors"]
    assert names["result"].totals()["estimate"][0] == pytest.approx(
        summary("audited")["total"]["estimate"]
    )
    assert set(summary("from-python")["studies"]) == {"validation", "sensitivity"}
    assert summary("public")["withheld"] > 0
    assert any(name.endswith(".png") for name in summary("public")["files"])
    assert pd.read_csv("public/areas.csv")["reported"].min() >= 300
    for path in re.findall(r"`([\w-]+/[\w.]+)`", (DOCS / "tutorial.md").read_text("utf-8")):
        assert Path(path).exists(), path


def test_the_page_on_strata_does_what_it_says(follow):
    names = follow("strata.md")
    rates = names["rates"]
    assert (
        rates["standardised"]
        .between(rates["standardised_lower"], rates["standardised_upper"])
        .all()
    )
    assert rates["incidence"].max() / rates["incidence"].min() > 2
    assert rates["standardised"].max() / rates["standardised"].min() < 1.3
    assert pd.read_csv("by-age/totals_id.csv")["standardised"].tolist() == pytest.approx(
        rates["standardised"].tolist()
    )


def test_the_guide_does_what_it_says(follow):
    names = follow("guide.md")

    def width(name):
        return (names[name].areas["upper"] - names[name].areas["lower"]).sum()

    assert width("by_audit") < width("by_rate")
    assert width("assumed") < width("by_rate")


def test_the_page_on_lists_does_what_it_says(follow):
    names = follow("lists.md")
    for result in (names["found"], names["result"]):
        total = result.totals().iloc[0]
        assert total["lower"] < names["areas"]["truth"].sum() < total["upper"]
    assert summary("lists")["total"]["reported"] == len(names["people"])


def test_the_page_on_delay_does_what_it_says(follow):
    weekly = follow("delay.md")["weekly"].iloc[-1]
    assert weekly["reported"] < weekly["lower"] < weekly["upper"]
    assert summary("now")["details"]["last_window"]["reported"] == weekly["reported"]

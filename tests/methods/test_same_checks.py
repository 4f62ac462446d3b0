"""`check` refuses what a run refuses, in the same words, whatever the method."""

import re

import numpy as np
import pandas as pd
import pytest

import groud

CHAIN = groud.Graph.from_edges(pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]}))
FIT = {"formula": "cases ~ 1", "direction": "under", "id": "id", "graph": CHAIN, "time": "day"}
LATE = {"id": "id", "count": "count", "max_delay": 2}
LISTS = {"lists": "one,two", "id": "id", "count": "n"}


def panel(days, last=1.0):
    dates = pd.date_range("2015-01-01", periods=days)
    table = pd.MultiIndex.from_product([list("abc"), dates], names=["id", "day"]).to_frame(False)
    mean = np.where(table["day"] == dates[-1], 400 * last, 400)
    return table.assign(cases=np.random.default_rng(0).poisson(mean), lower=table["id"] > "a")


def reports(days=40):
    late = pd.concat(
        panel(days).assign(report_date=lambda it, at=at: it["day"] + pd.Timedelta(days=at))
        for at in range(3)
    )
    late = late[late["report_date"] <= late["day"].max()].drop(columns="lower")
    return late.rename(columns={"day": "date", "cases": "count"})


def lists(both=37):
    rows = [(id, *it) for id in "abc" for it in [(1, 1, both), (1, 0, 52), (0, 1, 41)]]
    return pd.DataFrame(rows, columns=["id", "one", "two", "n"])


def by_age():
    return pd.concat(reports(130).assign(band=f"b{at}") for at in range(40)).query("id == 'a'")


@pytest.mark.parametrize(
    ("run", "table", "options", "fault"),
    [
        (groud.fit, lambda: panel(2100), FIT, "too many for one fit"),
        (groud.fit, lambda: panel(20, 0.3), FIT | {"direction": "over"}, "fall far short"),
        (groud.fit, lambda: panel(3), FIT | {"totals_by": "lower"}, "'lower'"),
        (groud.fit, lambda: panel(3), FIT | {"method": "paper", "lambdas": (1e-20, 1)}, "lambdas"),
        (groud.fit, lambda: panel(3), FIT | {"method": "paper", "direction": "both"}, "one way"),
        (
            groud.fit,
            lambda: panel(3),
            FIT | {"method": "paper", "formula": "cases ~ (1|lower)"},
            "paper method has no",
        ),
        (groud.nowcast, reports, LATE | {"as_of": "2014-01-01"}, "Nothing had been reported"),
        (groud.nowcast, reports, LATE | {"count": "none", "date": "nor"}, "has 2 problems"),
        (
            groud.nowcast,
            by_age,
            LATE | {"strata": "band", "history": 130, "rate": 0.5},
            "too many for one fit",
        ),
        (groud.recapture, lambda: lists(both=0), LISTS, "overlap"),
    ],
)
def test_check_makes_the_refusals_of_a_run(run, table, options, fault):
    with pytest.raises(groud.InputError, match=fault) as refusal:
        run(table(), **options)
    named = {} if run is groud.fit else {"method": run.__name__}
    found = groud.check(table(), **options, **named)
    assert not found.ok and all(error in str(refusal.value) for error in found.errors)
    assert len(found.errors) == max(str(refusal.value).count("\n- "), 1)


def test_limits_of_one_method_do_not_bind_another():
    assert groud.check(panel(2100), **FIT, method="paper").ok
    assert groud.check(panel(20, 0.3), **FIT | {"direction": "over"}, real_steps=True).ok


@pytest.mark.parametrize(
    ("method", "table", "options", "facts"),
    [
        ("nowcast", reports, LATE, ["as of 2015-02-09, with delays of up to 2 days", "351"]),
        ("recapture", lists, LISTS, ["one, two", "390 in all: 267 on one, 234 on two; 111 on"]),
    ],
)
def test_the_other_methods_are_described_and_screened(run, tmp_path, method, table, options, facts):
    table().to_csv(path := tmp_path / "in.csv", index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    status, shown, said = run("check", path, "--method", method, *flags)
    assert status == 0 and "ready to fit" in said and all(fact in shown for fact in facts)
    assert "islands]" not in said
    assert run("check", path, *flags) == (status, shown, said)  # the options tell the method

    (config := tmp_path / "run.toml").write_text(f'command = "{method}"', encoding="utf-8")
    status, screened, _ = run("check", path, "--config", config, *flags, "--suppress-below", 5)
    assert status == 0 and facts[0] in screened
    # Where a row is a case, the number of rows is a total that could give a withheld count away.
    assert not re.search(rf"\b{len(table())}\b|in all|reported cases", screened)
    assert screened.strip() in str(groud.check(path, **options, suppress_below=5))


def test_a_method_takes_only_its_own_options(run):
    assert "no option 'lists'" in run("check", "in.csv", "cases ~ 1", "--lists", "a,b")[2]
    assert "Did you mean 'nowcast'" in run("check", "in.csv", "--method", "nowcats")[2]

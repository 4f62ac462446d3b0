import pandas as pd
import pytest

from groud.errors import InputError
from groud.methods.inspection import inspect_inputs


@pytest.fixture
def years(areas):
    return pd.concat([areas.assign(year=year) for year in (2021, 2019, 2020)], ignore_index=True)


@pytest.fixture
def declared(make, years):
    """Each break as its areas and its first period."""

    def call(breaks, data=years, **options):
        problem = make(data, breaks=breaks, **{"time": "year", **options})
        for item in problem.breaks:
            whole = problem.table["id"].isin(problem.table["id"][item.rows])
            assert list(item.rows) == list(problem.table.index[whole])
        return [
            (sorted({*problem.table["id"][item.rows]}), problem.periods[item.period])
            for item in problem.breaks
        ]

    return call


NORTH, SOUTH = ["04", "05", "06"], ["01", "02", "03"]


@pytest.mark.parametrize(
    ("breaks", "expected"),
    [
        ("state,year\nN,2020\ns,2021\n", [(NORTH, "2020"), (SOUTH, "2021")]),
        ("id,year,note\n1,2020,new law\n2,2020,\n", [(["01"], "2020"), (["02"], "2020")]),
        ("id,state,year\n01,,2020\n,N,2020\n", [(["01"], "2020"), (NORTH, "2020")]),
        ("year\n2021\n", [(SOUTH + NORTH, "2021")]),
        ("state,year\nN,2020\nN,2020\nN,2021\n", [(NORTH, "2020"), (NORTH, "2021")]),
        (
            "id,year,break\n01,2020,a\n04,2020,\n02,2020,a\n",
            [(SOUTH[:2], "2020"), (["04"], "2020")],
        ),
        (pd.DataFrame({"id": [1.0], "year": [2021.0]}), [(["01"], "2021")]),
    ],
)
def test_a_line_is_a_break_in_the_rows_with_its_keys(declared, breaks, expected):
    assert declared(breaks) == expected


@pytest.mark.parametrize("factor", ["0.2", ""])
def test_the_lines_of_one_number_in_our_own_file_are_one_break(declared, years, factor):
    lines = [f"{id},2020,1,state S,{factor}" for id in SOUTH] + [f"06,2021,2,,{factor}"]
    text = "\n".join(["id,year,break,group,factor", *lines])
    data = years.assign(group="g", factor=2)
    assert declared(text, data) == [(SOUTH, "2020"), (["06"], "2021")]


@pytest.mark.parametrize("text", ["state,year,week\nN,2020,2\n", "state,year_week\nN,2020-W02\n"])
def test_time_may_come_in_parts(declared, years, text):
    weeks = years.assign(week=years["year"] - 2018, year=2020)
    assert declared(text, weeks, time="year,week") == [(NORTH, "2020-W02")]


def test_rows_and_periods_are_those_of_the_fit(declared, years):
    gaps = years.assign(x=years["x"].mask((years["year"] == 2019) | (years["id"] == "05")))
    found = declared("id,year\n05,2021\n04,2021\n", gaps, incomplete="drop")
    assert found == [(["04"], "2021")]


@pytest.mark.parametrize(
    ("breaks", "options", "message"),
    [
        ("state,year\nN,2020\n", {"method": "paper"}, "paper method has no breaks"),
        ("state,year\nN,2020\n", {"time": None}, "--breaks needs --time"),
        ("state,from\nN,2020\n", {}, "needs the column 'year'"),
        ("state,year\nN,2020\nS,\n", {}, r"no year \(breaks.csv line 3\)"),
        ("state,year\nN,2019\n", {}, r"first period.*'2019' \(breaks.csv line 2\)"),
        ("state,year\nN,2022\n", {}, "2019 to 2021, and not in '2022'"),
        ("state,year\nN,2020\nW,2020\n", {}, r"matches 1 break: \[state=W\].*--unmatched"),
        ("stat,year\nN,2020\n", {}, "'stat'.*no such column.*'state'"),
        (pd.DataFrame(columns=["state", "year"]), {}, "no break in|no rows"),
    ],
)
def test_bad_breaks_are_refused(declared, breaks, options, message):
    with pytest.raises(InputError, match=message):
        declared(breaks, **options)


def test_a_break_needs_rows_on_both_sides(declared, years):
    with pytest.raises(InputError, match=r"id=01 from 2020 .* no row of those areas before"):
        declared("id,year\n01,2020\n", years.query("id != '01' or year > 2019"), absent="skip")


def test_unmatched_breaks_may_be_dropped(make, years, said):
    problem = make(years, time="year", breaks="state,year\nN,2020\nW,2020\n", unmatched="drop")
    assert [item.label for item in problem.breaks] == ["state=N from 2020 (breaks.csv line 2)"]
    assert "[state=W]" in said(problem, "breaks-unmatched")
    assert [file.option for file in problem.inputs] == ["breaks"]


def test_check_shows_the_breaks(make, years):
    shown = make(years, time="year", breaks="state,year\nN,2020\n", using=inspect_inputs)
    assert dict(shown.understood)["Breaks"] == "state=N from 2020 (breaks.csv line 2): 3 areas"

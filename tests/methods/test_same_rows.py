"""Late reports and lists agree on which rows count, and in which area."""

import numpy as np
import pandas as pd
import pytest

import groud
from groud.methods import method_of, settings_of_any

DAYS = pd.date_range("2024-01-01", periods=30)
CELLS = {
    "nowcast": pd.DataFrame(
        [(DAYS[day], DAYS[day + lag]) for day in range(30) for lag in range(3) if day + lag < 30],
        columns=["date", "report_date"],
    ),
    "recapture": pd.DataFrame([(1, 1), (1, 0), (0, 1)], columns=["one", "two"]),
}
OPTIONS = {"nowcast": {"max_delay": 2, "history": 30}, "recapture": {"lists": "one,two"}}


@pytest.fixture(params=CELLS)
def method(request):
    return request.param


@pytest.fixture
def table(method):
    keys = pd.MultiIndex.from_product([["East", "North", "West"], ["F", "M"]], names=["id", "sex"])
    rows = keys.to_frame(index=False).merge(CELLS[method], how="cross")
    return rows.assign(n=np.random.default_rng(0).poisson(60, len(rows)))


@pytest.fixture
def counted(method):
    def by_area(table, **options):
        keywords = {"method": method, "id": "id", "count": "n", **OPTIONS[method], **options}
        problem = method_of(settings_of_any(table, None, keywords)[0]).prepare().problem
        return pd.Series(problem.low).groupby(problem.table["id"]).sum().to_dict()

    return by_area


def sums(table):
    return table.groupby("id")["n"].sum().to_dict()


def with_total(table, column, name):
    keys = [key for key in table if key not in (column, "n")]
    total = table.groupby(keys, as_index=False)["n"].sum().assign(**{column: name})
    return pd.concat([table, total], ignore_index=True)


def test_a_total_among_the_areas_counts_once(counted, table):
    assert counted(with_total(table, "id", "Scotland")) == sums(table)


@pytest.mark.parametrize("name", ["Total", "All", "Both sexes"])
def test_a_total_in_a_column_that_no_option_names_counts_once(counted, table, name):
    whole = with_total(table, "sex", name)
    assert counted(whole) == sums(table)
    assert counted(whole[(whole["id"] != "West") | (whole["sex"] == name)]) == sums(table)
    with pytest.raises(groud.InputError, match="counted twice"):
        counted(whole[whole["sex"] != "M"])


def test_a_level_that_only_sounds_like_a_total_is_kept(counted, table):
    assert counted(table.replace({"sex": {"F": "both", "M": "lab"}})) == sums(table)
    larger = table.assign(n=table["n"] * np.where(table["sex"] == "F", 3, 1))
    assert counted(larger.replace({"sex": {"F": "both", "M": "lab"}})) == sums(larger)


def test_spellings_of_an_area_are_one_area(counted, table):
    ids = table["id"].replace({"East": "01"})
    respelled = ids.where(table["sex"] == "F", ids.replace({"01": "1", "North": "north"}))
    assert counted(table.assign(id=respelled)) == sums(table.assign(id=ids))


def test_many_cases_without_an_area_are_not_dropped_unasked(counted, table):
    table = table.replace({"id": {"West": "Unknown"}})
    with pytest.raises(groud.InputError, match="--unmatched drop"):
        counted(table)
    assert counted(table, unmatched="drop") == sums(table[table["id"] != "Unknown"])

"""Rows that a table lacks: missing reports, omitted zeros, or areas that did not exist."""

import numpy as np
import pandas as pd
import pytest

import groud
from groud import InputError

IDS = [f"a{at:02}" for at in range(24)]
CHAIN = pd.DataFrame({"source": IDS[1:], "target": IDS[:-1]})
AGES = pd.DataFrame({"age": ["0-14", "15-64", "65+"], "share": [0.2, 0.7, 0.1]})


@pytest.fixture
def years():
    areas = pd.DataFrame({"id": IDS, "size": 1000 * np.arange(10, 34), "x": np.arange(24) % 5})
    table = areas.merge(pd.DataFrame({"year": range(2018, 2024)}), how="cross")
    table["pop"] = table["size"] + table["size"] // 100 * (table["year"] - 2018)
    table["after"] = (table["year"] > 2020).astype(int)
    return table.assign(cases=np.random.default_rng(0).poisson(table["pop"] / 100))


@pytest.fixture
def ages(years):
    """Rare cases by age."""
    table = years.query("year == 2018").merge(AGES, how="cross")
    table["pop"] = (table["pop"] * table["share"]).round()
    return table.assign(cases=np.random.default_rng(1).poisson(0.7, len(table)))


@pytest.fixture
def panel(make):
    def call(table, formula="cases ~ x + after", **options):
        return make(table, formula, **{"graph": CHAIN, "time": "year", "exposure": "pop"} | options)

    return call


@pytest.fixture
def by_age(make):
    def call(table, **options):
        return make(table, **{"graph": CHAIN, "strata": "age", "exposure": "pop"} | options)

    return call


def rows_of(problem, columns):
    return problem.table.sort_values(problem.keys)[columns].astype(float).to_numpy()


@pytest.mark.parametrize("year", [2018, 2021, 2023])
@pytest.mark.parametrize("as_file", [False, True])
def test_a_lacking_year_is_missing_and_has_its_columns(panel, years, year, as_file):
    lost = (years["year"] == year) & years["id"].isin(IDS[::4])
    problem = panel(years[~lost].to_csv(index=False) if as_file else years[~lost])
    assert np.isnan(problem.low).tolist() == [False] * 138 + [True] * 6
    columns = ["year", "x", "after", "pop"]
    tolerance = 0 if year == 2021 else 0.011
    np.testing.assert_allclose(rows_of(problem, columns), years[columns], rtol=tolerance)


@pytest.mark.parametrize("exposure", ["pop", None])
def test_the_total_of_a_year_includes_its_missing_rows(years, exposure):
    lost = (years["year"] == 2023) & years["id"].isin(IDS[::4])
    options = {"direction": "under", "id": "id", "graph": CHAIN, "time": "year", "rate": 1}
    result = groud.fit(years[~lost], "cases ~ 1", exposure=exposure, **options)
    last, truth = result.totals("year").iloc[-1], years["cases"][years["year"] == 2023].sum()
    assert last["lower"] < truth < last["upper"] < 1.1 * last["lower"]


@pytest.mark.parametrize(("absent", "added"), [("zero", [0]), ("missing", [np.nan]), ("skip", [])])
def test_what_the_user_says_holds(panel, years, absent, added):
    problem = panel(years.drop(2).to_csv(index=False), absent=absent, suppressed="=0")
    np.testing.assert_array_equal(problem.low[143:], added)


def split(years, keeps_name):
    """From 2021, a05 is two areas."""
    parent = (years["id"] == "a05") & (years["year"] > 2020)
    half = years[parent].assign(pop=years["pop"] // 2, cases=years["cases"] // 2)
    halves = [half.assign(id="a05" if keeps_name else "north"), half.assign(id="south")]
    return pd.concat([years[~parent], *halves], ignore_index=True)


@pytest.mark.parametrize("exposure", ["pop", None])
@pytest.mark.parametrize("keeps_name", [False, True])
@pytest.mark.parametrize("merges", [False, True])
def test_an_area_that_splits_or_merges_did_not_exist(panel, years, exposure, keeps_name, merges):
    table = split(years, keeps_name)
    table["year"] = 4041 - table["year"] if merges else table["year"]
    links = pd.DataFrame({"source": ["north", "south"], "target": ["a04", "a06"]})
    problem = panel(table, graph=pd.concat([CHAIN, links]), exposure=exposure)
    assert len(problem.low) == len(table)
    assert len(panel(table.drop(60), exposure=exposure).low) == len(table)


def test_a_split_beside_an_area_that_stops_reporting_is_asked_about(panel, years):
    table = split(years, keeps_name=False).query("id != 'a06' or year < 2021")
    with pytest.raises(InputError, match=r"may or may not have existed.*--absent"):
        panel(table)


def test_without_a_population_a_late_start_may_be_an_opening(panel, years):
    table = years[~years["id"].isin(IDS[::4]) | (years["year"] > 2020)]
    assert len(panel(table).low) == len(years)
    with pytest.raises(InputError, match=r"start late.*--absent"):
        panel(table, exposure=None)
    assert len(panel(table.drop(8), exposure=None, absent="gaps").low) == len(table)


def test_a_table_that_lacks_most_rows_is_asked_about(panel, years):
    with pytest.raises(InputError, match=r"Most rows are absent.*--absent"):
        panel(years[::5])


def test_small_counts_without_a_zero_are_asked_about(panel, years):
    rare = years.assign(cases=np.random.default_rng(2).poisson(1.5, len(years)))
    with pytest.raises(InputError, match=r"never zero.*--absent zero"):
        panel(rare.query("cases > 0"))
    problem = panel(rare.query("cases > 0"), absent="zero")
    np.testing.assert_array_equal(rows_of(problem, ["cases"]), rare[["cases"]])
    assert np.isnan(panel(rare.drop(2)).low[-1])


def test_strata_without_cases_have_their_population_from_even_shares(by_age, ages):
    listed = ages.query("cases > 0 or age == '65+'")
    with pytest.raises(InputError, match=r"never zero.*a0\d, age .*--absent zero"):
        by_age(listed)
    found = rows_of(by_age(listed, absent="zero"), ["cases", "pop", "share"])
    np.testing.assert_allclose(found, ages[["cases", "pop", "share"]], rtol=1e-3)


def test_uneven_shares_need_a_table_of_populations(by_age, ages):
    ages["pop"] *= np.random.default_rng(3).integers(1, 4, len(ages))
    listed, populations = ages.query("cases > 0"), ages[["id", "age", "pop", "x"]]
    assert listed["id"].nunique() < len(IDS)
    whole_areas = populations.groupby("id", as_index=False)["pop"].sum()
    for options in [{}, {"covariates": whole_areas}]:
        with pytest.raises(InputError, match=r"needs the population.*--covariates"):
            by_age(listed, absent="zero", **options)
    for table in (listed.drop(columns="x"), listed[["id", "age", "cases"]]):
        problem = by_age(table, absent="zero", covariates=populations)
        np.testing.assert_array_equal(rows_of(problem, ["cases", "pop"]), ages[["cases", "pop"]])


def test_strata_that_an_area_never_has(by_age, ages):
    common = ages.assign(cases=ages["cases"] + 20)
    assert len(by_age(common.drop(0)).low) == len(ages) - 1
    with pytest.raises(InputError, match=r"never have a row.*--absent"):
        by_age(common.drop([0, 3, 6, 9]))


def test_areas_without_a_case_come_from_the_graph(make, ages):
    areas = ages.query("age == '65+'")[["id", "cases", "pop", "x"]]
    listed, options = areas.query("cases > 0"), {"graph": CHAIN, "exposure": "pop"}
    with pytest.raises(InputError, match=r"areas without a case.*--absent"):
        make(listed, **options)
    with pytest.raises(InputError, match="--covariates"):
        make(listed, absent="zero", **options)
    populations = areas.drop(columns="cases")
    problem = make(listed[["id", "cases"]], absent="zero", covariates=populations, **options)
    np.testing.assert_array_equal(rows_of(problem, ["cases", "pop"]), areas[["cases", "pop"]])
    assert [notice.code for notice in problem.notices] == ["rows-absent"]


def test_a_row_that_was_left_out_is_not_added_again(panel, years):
    years.loc[2, "x"] = None
    assert len(panel(years, incomplete="drop").low) == len(years) - 1


def test_an_added_row_has_no_proxy_and_keeps_no_other_rows_values(panel, years):
    table = years.assign(deaths=years["cases"] // 9, visits=range(len(years))).drop(2)
    options = {"proxy": "deaths", "keep": "visits,size", "suppressed": "=0"}
    problem = panel(table.to_csv(index=False), **options)
    assert np.isnan(problem.proxy[0, -1])
    assert problem.table[["visits", "size"]].iloc[-1].tolist() == ["", "10000"]


def test_each_group_of_a_batch_gets_its_own_absent_rows(years):
    table = pd.concat([years.drop(2).assign(kind="a"), years.assign(kind="b")])
    options = {"direction": "under", "id": "id", "graph": CHAIN, "time": "year", "rate": 1}
    areas = groud.batch(table, "cases ~ 1", by="kind", method="paper", workers=1, **options).areas
    assert areas[areas["reported"].isna()][["kind", "id", "year"]].values.tolist() == [
        ["a", "a00", 2020]
    ]


def test_the_choice_is_stored(years, tmp_path):
    options = {"direction": "under", "id": "id", "graph": CHAIN, "time": "year", "rate": 1}
    groud.fit(years.drop(2), "cases ~ 1", absent="zero", **options).save(tmp_path)
    assert groud.rerun(tmp_path / "run.toml").areas["reported"].iloc[-1] == 0

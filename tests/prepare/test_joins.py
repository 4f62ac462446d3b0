import pandas as pd
import pytest

from groud import InputError


def test_columns_are_joined_by_id_and_the_data_win(make, areas, said):
    extra = "ID;cases;z\n1;0;1.001\n2;0;2,5\n3;0;3\n4;0;4\n5;0;5\n6;0;6\n7;0;7\nTotal;0;9\n"
    problem = make(formula="cases ~ z", covariates=extra)
    assert problem.design.matrix[:, 1].tolist() == [6, 5, 4, 3, 2.5, 1001]
    assert problem.low.tolist() == areas["cases"].tolist()
    assert "'cases'" in said(problem, "column-chosen")
    assert said(problem, "covariates-unused").endswith(": 7.")


def test_a_table_with_the_time_column_is_joined_by_period_too(make, areas, panel):
    yearly = panel[["id"]].assign(year=panel["year"].astype(float), z=range(12))[::-1]
    data, steady = panel[["id", "year", "cases"]], areas[["id", "x"]]
    problem = make(data, "cases ~ z + x", time="year", covariates=[yearly, steady])
    assert problem.design.matrix[:, 1:].T.tolist() == [list(range(12)), panel["x"].tolist()]


def test_the_id_column_may_have_another_name(make, areas, said):
    extra = pd.DataFrame({"GEOID": areas["id"], "z": range(10, 16)})
    assert "GEOID" in said(make(formula="cases ~ z", covariates=extra), "column-chosen")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("id,z\n01,1\n02,2\n03,3\n04,4\n05,5\n", r"covariates.csv has no row for 1 area: 06"),
        ("id,z\n01,1\n02,\n", r"'z' is blank for 1 area: 02 \(covariates.csv line 3\)"),
        ("id,z\n01,1\n02,2\n01,3\n", r"more than one row for 01 \(covariates.csv lines 2, 4\)"),
        ("id,z\nA,1\nB,2\n", "No row of covariates.csv matches"),
        ("code,z\nA,1\nB,2\n", "no column 'id' to join by"),
        ("id,z\n", "no row with an id"),
    ],
)
def test_bad_covariate_tables(make, extra, message):
    with pytest.raises(InputError, match=message):
        make(formula="cases ~ z", covariates=extra)


def test_lyme_by_year_takes_its_covariates_from_the_areas(make, data_dir):
    folder = data_dir / "us_counties_lyme"
    options = {"covariates": folder / "areas.csv", "graph": folder / "edges.csv", "time": "year"}
    problem = make(folder / "by_year.csv", "reported ~ 1", exposure="population", **options)
    assert len(problem.table) == 31_420 and len(problem.graph.ids) == 3142
    in_2016 = (problem.table["state"] == "MA") & (problem.period == problem.periods.index("2016"))
    assert problem.low[in_2016].sum() == 198

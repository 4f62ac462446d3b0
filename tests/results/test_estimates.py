import numpy as np
import pytest

import groud
from groud.intervals import equal_tails


@pytest.fixture(scope="module")
def world():
    return groud.simulate(50, periods=3, seed=1)


def fit(world, areas, **options):
    options |= {"direction": "under", "id": "id", "time": "period", "exposure": "exposure"}
    return groud.fit(areas, world.formula, graph=world.graph, rate=(0.5, 0.7), **options)


@pytest.fixture(scope="module")
def result(world):
    return fit(world, world.areas.sample(frac=1, random_state=0), draws=399, confidence=0.9)


def test_interval_ends_leave_equal_tails():
    assert equal_tails(np.arange(1.0, 200), 0.9) == (10, 190)


def test_totals_add_up_and_take_their_intervals_from_joint_draws(result):
    table, draws = result.problem.table, result.draws
    totals = result.totals(by=["region", "period"])
    assert totals.columns[2:].tolist() == result.areas.columns[2:].tolist()
    assert totals["estimate"].sum() == pytest.approx(result.totals()["estimate"][0])
    for group in totals.itertuples():
        rows = ((table["region"] == group.region) & (table["period"] == group.period)).to_numpy()
        assert group.estimate == pytest.approx(result.areas["estimate"][rows].sum())
        assert (group.lower, group.upper) == tuple(np.sort(draws[:, rows].sum(axis=1))[[19, -20]])
    assert totals["estimate"].sum() == pytest.approx(np.median(draws.sum(axis=1)), rel=0.005)
    assert (result.areas["estimate"] <= np.quantile(draws, 0.7, axis=0)).all()
    assert (result.areas["estimate"] >= np.quantile(draws, 0.4, axis=0)).all()


def test_groups_of_one_row_equal_the_areas(result):
    areas = result.areas.sort_values(["id", "period"])
    np.testing.assert_allclose(
        result.totals(by=["id", "period"]).iloc[:, 2:], areas.iloc[:, 2:], rtol=1e-4
    )


def test_rows_with_a_blank_key_form_a_group(world):
    areas = world.areas.assign(zone=np.where(world.areas["x"] < 0.5, "west", None))
    totals = fit(world, areas, draws=20).totals(by="Zone")
    assert len(totals) == 2
    assert totals["reported"].sum() == areas["reported"].sum()


def test_change_takes_its_intervals_from_joint_draws(world, result):
    first, last = world.areas["period"].min(), world.areas["period"].max()
    areas = result.problem.table
    early, late = (result.draws[:, areas["period"] == at].sum(axis=1) for at in (first, last))
    change = result.change(first, last).iloc[0]
    assert (change["lower"], change["upper"]) == tuple(np.sort(late - early)[[19, -20]])
    assert change["ratio_lower"] == np.sort(late / early)[19]
    assert change["change"] == pytest.approx(np.median(late - early), abs=0.01 * early.mean())
    assert len(result.change(first, last, by="id")) == 50


def test_relative_rates_lie_inside_their_intervals(result):
    table = result.relative_rates
    assert table["relative_rate"].tolist() == result.areas["relative_rate"].tolist()
    assert table.eval("0 < lower < relative_rate < upper").all()


def test_probabilities_count_the_rate_draws(result):
    np.testing.assert_allclose(
        result.probability(below=0.55), (result.rate_draws < 0.55).mean(axis=0)
    )
    both = result.probability(below=0.55) + result.probability(above=0.55)
    np.testing.assert_allclose(both, 1)


def test_mistakes_are_explained(world, result):
    with pytest.raises(groud.InputError, match="Did you mean 'region'"):
        result.totals(by="regoin")
    with pytest.raises(groud.InputError, match="no period 1850"):
        result.change(1850, 1851)
    with pytest.raises(groud.InputError, match="threshold"):
        result.probability()
    paper = fit(world, world.areas, method="paper")
    assert paper.totals()[["lower", "upper"]].isna().all(axis=None)
    with pytest.raises(groud.InputError, match="no draws"):
        paper.probability(below=0.5)


def test_a_grouping_is_spelled_as_freely_as_any_column(world):
    areas = world.areas.rename(columns={"region": "Health Region"})
    result = fit(world, areas, method="paper", totals_by="health_region")
    assert result.totals(by="health_region").columns[0] == "Health Region"


def test_groupings_that_would_garble_a_result_are_refused(world, tmp_path):
    areas = world.areas.assign(rate="a", start="b")
    result = fit(world, areas, method="paper")
    assert result.totals(by="start")["start"].tolist() == ["b"]
    for call, message in [
        (lambda: result.totals(by="Rate"), "column 'rate' of their own"),
        (lambda: result.save(tmp_path, totals_by="rate"), "column 'rate' of their own"),
        (lambda: result.change(1, 2, by="start"), "column 'start' of their own"),
        (lambda: fit(world, areas, totals_by="start"), "column 'start' of their own"),
        (lambda: result.change(1, 2, by="period"), "cannot be by 'period'"),
        (lambda: result.totals(by=areas["region"]), "names of the data's columns"),
    ]:
        with pytest.raises(groud.InputError, match=message):
            call()


def test_editing_a_table_changes_nothing_that_is_saved(world, tmp_path):
    result = fit(world, world.areas, method="paper")
    summary = result.summary()
    result.save(tmp_path / "before")
    result.areas["id"] = result.areas["id"].to_numpy()[::-1]
    del result.areas["reported"]
    result.coefficients["estimate"] = 0
    result.diagnostics["code"] = "mine"
    result.save(tmp_path / "after")
    assert "reported" not in result.areas
    assert result.summary() == summary
    for name in ("areas.csv", "coefficients.csv", "diagnostics.csv"):
        assert (tmp_path / "before" / name).read_bytes() == (tmp_path / "after" / name).read_bytes()

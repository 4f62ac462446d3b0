import numpy as np
import pandas as pd
import pytest

import groud


@pytest.fixture
def costs(audit_world):
    return audit_world.areas.set_index("id")["exposure"].rename("cost")


def test_every_form_of_the_costs_gives_one_plan(audited, audit_world, costs, tmp_path):
    path = tmp_path / "costs.csv"
    table = costs[::-1].reset_index().set_axis(["ID", "Euros"], axis=1)
    path.write_text(f"Costs\n\n{table.to_csv(index=False, sep=';', decimal=',')}Total;1\n")
    plan = groud.plan(audited, 3, cost="Exposure")
    assert plan["cost"].tolist() == costs[plan["id"]].tolist()
    assert plan["cost"].sum() < costs[groud.plan(audited, 3)["id"]].sum()
    unaudited = costs.drop(audit_world.anchors["id"])
    by_row = audit_world.areas["exposure"]
    for cost in (unaudited, costs.to_dict(), costs.to_frame(), table, path, by_row, list(costs)):
        pd.testing.assert_frame_equal(groud.plan(audited, 3, cost=cost), plan)


def test_a_budget_is_kept_and_spent(audited, costs, audit_world):
    plan = groud.plan(audited, cost=costs, budget=6000)
    left = costs.drop([*plan["id"], *audit_world.anchors["id"]])
    assert 0 <= 6000 - plan["cost"].sum() < left.min()
    assert len(groud.plan(audited, cost=0.1, budget=1.2)) == 12


def test_a_budget_that_allows_it_buys_the_best_areas_and_not_the_cheap_ones(audited, costs):
    plan = groud.plan(audited, 3, cost=costs, budget=1e6)
    assert plan["id"].tolist() == groud.plan(audited, 3)["id"].tolist()


def test_free_audits_come_first_and_skipped_areas_never(audited, costs):
    first, *_, last = groud.plan(audited)["id"]
    costs = costs.mask(costs.index == last, 0).drop(first)
    plan = groud.plan(audited, 20, cost=costs, skip=[first])
    assert (plan["id"][0], first in set(plan["id"])) == (last, False)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-5, r"cannot be negative: '-5' \(the costs row 3\)"),
        (np.nan, "no cost in the costs for 1 area: A03"),
        ("dear", "must hold numbers, but has 'dear'"),
        (np.inf, "must hold numbers"),
    ],
)
def test_a_bad_cost_is_named(audited, costs, value, message):
    with pytest.raises(groud.InputError, match=message):
        groud.plan(audited, cost=costs.to_dict() | {"A03": value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "--n cannot be 0"),
        ({"target": "map"}, "not one of total, areas"),
        ({"cost": -1}, "not negative"),
        ({"cost": "exposur"}, "neither a column of the data nor a file. Did you mean 'exposure'"),
        ({"cost": "region"}, "must hold numbers"),
        ({"cost": [1, 2]}, "one for each of the fit's 40 rows"),
        ({"cost": {}}, "no cost in the costs for 34 areas"),
        ({"cost": pd.DataFrame({"id": ["A01"] * 2, "cost": 1})}, "more than one row for A01"),
        ({"cost": pd.DataFrame({"id": ["A01"], "a": 1, "b": 2})}, "no column 'cost'"),
        ({"budget": 5}, "A budget needs --cost"),
        ({"cost": 10, "budget": 5}, "pays for no audit: the cheapest costs 10"),
        ({"skip": "A01,B7"}, "1 area that the fit lacks: B7"),
    ],
)
def test_bad_options_are_refused(audited, options, message):
    with pytest.raises(groud.InputError, match=message):
        groud.plan(audited, **options)

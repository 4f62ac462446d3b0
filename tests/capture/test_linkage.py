"""Records that were not linked, in a population whose size is known."""

import numpy as np
import pandas as pd
import pytest

import groud
from groud.capture.linkage import judge_linkage
from groud.capture.loglinear import LogLinear
from studies.recapture_worlds import unlink

LISTS, AREAS, EACH = ["a", "b", "c"], 16, 400


@pytest.fixture(scope="module")
def people():
    rng, size = np.random.default_rng(0), AREAS * EACH
    on = rng.random((size, 3)) < rng.beta(6, 6, (size, 1)) * [0.9, 0.7, 0.5]
    rest = {"id": np.arange(size) // EACH, "year": rng.integers(2020, 2024, size)}
    return pd.DataFrame(1 * on, columns=LISTS).assign(**rest, luck=rng.random(size))


def estimate(people, rows, only=None, **options):
    data = unlink(people, LISTS, people.eval(rows), only)
    return groud.recapture(data, LISTS, id="id", draws=200, **options)


def assert_right(result, widest):
    total, areas = result.totals().iloc[0], result.areas
    assert total["lower"] < AREAS * EACH < total["upper"] < widest * total["lower"]
    assert ((areas["lower"] < EACH) & (areas["upper"] > EACH)).mean() > 0.9


@pytest.mark.parametrize(("rows", "only"), [("id == 0", None), ("id < 8", None), ("id < 3", "c")])
def test_unlinked_areas_are_estimated_from_the_others(people, rows, only):
    result = estimate(people, rows, only)
    assert_right(result, 1.7)
    assert result.areas["estimate"][0] == pytest.approx(EACH, rel=0.2)
    assert [it.code for it in result.warnings] == ["unlinked-records"]


def test_a_partly_linked_area_holds_both_readings_until_an_option_settles_it(people):
    doubted, linked, unlinked = (
        estimate(people, "id == 0 and luck < 0.75", **it).areas.iloc[0]
        for it in ({}, {"linked": True}, {"unlinked": 0})
    )
    assert doubted["lower"] < EACH < linked["lower"] < linked["estimate"] < doubted["upper"]
    assert unlinked["lower"] < EACH < unlinked["upper"] < linked["lower"]


@pytest.mark.parametrize(
    ("rows", "only", "remedy", "widest"),
    [
        ("year == 2023", None, "year=2023", 1.6),
        ("year == 2023", "b", "year=2023", 1.6),
        ("year == 2023 and luck < 0.8", None, "year=2023", 1.6),
        ("luck < 1", "c", "c", 4),
        ("luck < 0.9", "c", "c", 4),
    ],
)
def test_an_unlinked_year_or_list_stops_and_the_option_mends_it(people, rows, only, remedy, widest):
    with pytest.raises(groud.InputError, match=f"--unlinked {remedy}[.,] .* --linked"):
        estimate(people, rows, only)
    assert_right(estimate(people, rows, only, unlinked=remedy), widest)


def test_a_partly_linked_list_lowers_the_lower_end(people):
    assert_right(estimate(people, "luck < 0.5", "c"), 12)


def test_two_blocks_of_lists_that_never_meet_are_refused():
    pair = pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1], "n": 50})
    data = pd.concat([pair, pair.rename(columns={"a": "c", "b": "d"})]).fillna(0)
    with pytest.raises(groud.InputError, match="--unlinked c,d"):
        groud.recapture(data, "a,b,c,d", "n")


def test_columns_that_follow_from_the_lists_are_no_fault(people):
    sources = people[LISTS].sum(axis=1)
    derived = people.assign(sources=sources, confirmed=(sources > 1) | (people["b"] == 1))
    result = estimate(derived, "luck < 0")
    assert_right(result, 1.5)
    assert result.warnings == []


def test_an_area_without_links_is_judged_by_its_size():
    usual = np.tile([90.0, 70, 40, 50, 25, 20, 12], (20, 1))
    few, many = (judge_linkage(np.vstack([usual, [n, n, 0, n, 0, 0, 0]])).faulty for n in (1, 30))
    assert not few.any() and many.tolist() == [0] * 20 + [1]


def test_records_per_person_is_the_mean_number_of_lists():
    rng, model = np.random.default_rng(0), LogLinear(np.ones((2, 7)))
    theta, u = rng.normal(0, 0.3, model.design.shape[1]), rng.normal(-1, 0.5, (2, 3))
    counted = np.array([[1, 1, 1], [1, 0, 1]]) > 0
    direct = (model.chances(theta, u, 0)[0] @ model.on * counted).sum(axis=1)
    found = model.records_per_person(theta[:, None], u[..., None], counted)
    assert found[:, 0] == pytest.approx(direct, rel=1e-3)

"""Anchors whose study shares only a part of their error."""

import numpy as np
import pytest

import groud


@pytest.fixture(scope="module")
def fit():
    world = groud.simulate(60, exposure=50_000)
    true = world.areas["reported"].to_numpy() * np.exp(
        np.random.default_rng(0).normal(1.2, 0.2, 60)
    )

    def call(kind="true_count", **changes):
        value = true if kind == "true_count" else world.areas["reported"] / true
        ends = {"lower": -0.5, "upper": 0.5, "shared_lower": -0.3, "shared_upper": 0.3}
        anchors = world.areas[["id"]].assign(
            **{kind: value, "study": "s"}, **{name: value * np.exp(it) for name, it in ends.items()}
        )
        given = {"id": "id", "graph": world.graph, "anchors": anchors.assign(**changes)}
        return groud.fit(world.areas, world.formula, direction="under", **given)

    return call


def test_each_count_has_its_whole_range_and_the_total_the_shared_part(fit):
    draws = fit().draws
    assert np.log(draws).std(axis=0).mean() == pytest.approx(0.5 / 1.96, rel=0.1)
    assert np.log(draws.sum(axis=1)).std() == pytest.approx(0.3 / 1.96, rel=0.12)


def test_rates_leave_the_total_the_shared_part(fit):
    assert np.log(fit("rate").draws.sum(axis=1)).std() == pytest.approx(0.3 / 1.96, rel=0.15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": ""}, "need a label under study"),
        ({"shared_upper": None}, "go together"),
        ({"shared_lower": 0}, "within lower and upper"),
    ],
)
def test_a_shared_part_must_make_sense(fit, change, message):
    with pytest.raises(groud.InputError, match=message):
        fit(**change)

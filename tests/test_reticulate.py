"""Python's side of use from R: values as reticulate passes them, and types that it converts."""

import datetime
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import groud
from groud.reticulate import for_r
from groud.settings import Settings
from groud.settings.studies import SensitivityOptions, ValidationOptions
from groud.settings.worlds import WorldOptions

NA_INTEGER = -(2**31)
BASE = {"data": "cases.csv", "formula": "cases ~ 1", "direction": "under"}


@pytest.fixture
def in_r(monkeypatch):
    monkeypatch.setitem(sys.modules, "rpytools", type(sys)("rpytools"))


def assert_plain(table):
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            assert column.cat.categories.dtype in (object, int, float), name
        elif column.dtype.kind not in "iufbM":
            assert column.dtype == object, name
            assert {type(cell) for cell in column.dropna()} <= {str}, name


@pytest.mark.parametrize(
    ("options", "base"),
    [
        (Settings, BASE),
        (WorldOptions, {"periods": 20, "delay": 2}),
        (ValidationOptions, {}),
        (SensitivityOptions, {}),
    ],
)
def test_every_whole_number_may_be_a_float(options, base):
    whole = [it.name for it in fields(options) if "whole" in repr(it.metadata["parse"])]
    assert whole
    for name in whole:
        value = getattr(options(**base | {name: 10.0}), name)
        assert (value, type(value)) == (10, int)
        for wrong in (10.5, float("nan"), float("inf"), True, NA_INTEGER):
            with pytest.raises(groud.InputError, match="whole number"):
                options(**base | {name: wrong})


def test_numbers_that_name_things_may_be_floats():
    given = {"sheet": 2.0, "first_period": 40.0, "crs": 4326.0, "incident_range": [2019.0, 2020.0]}
    settings = Settings.of(BASE | given)
    parsed = [getattr(settings, name) for name in given]
    assert parsed == ["2", "40", "EPSG:4326", ("2019", "2020")]


def test_a_frame_from_r_gives_the_clean_result(in_r):
    world = groud.simulate(12.0, periods=2.0, seed=1.0)
    number = world.areas["id"].str[1:].astype(int) * 100_000
    clean = world.areas.assign(id=number.astype(str), period=world.areas["period"] + 2018)
    clean["reported"] = clean["reported"].mask(clean.index == 3)
    edges = world.edges.apply(lambda ids: ids.str[1:].astype(int) * 100_000)
    anchors = pd.DataFrame({"id": [100_000], "period": [2019], "rate": [0.5]})
    options = {"direction": "under", "id": "id", "time": "period", "draws": 20.0}
    expected = groud.fit(clean, "reported ~ region", graph=edges, anchors=anchors, **options)
    arrived = clean.assign(
        id=number.astype(float),
        period=clean["period"].astype(float),
        reported=clean["reported"].fillna(NA_INTEGER).astype(np.int32),
        region=pd.Categorical(clean["region"], sorted({*clean["region"], "unused"})),
    )
    na_real = np.array([0x7FF00000000007A2]).view(float)
    anchors = anchors.astype(float).assign(lower=False, upper=na_real)
    found = groud.fit(
        arrived, "reported ~ region", graph=edges.astype(float), anchors=anchors, **options
    )
    pd.testing.assert_frame_equal(found.areas, expected.areas, check_dtype=False)
    pd.testing.assert_frame_equal(found.change(2019.0, 2020.0), expected.change(2019, 2020))


def test_every_table_converts_to_a_plain_data_frame(in_r):
    world = groud.simulate(20, periods=2)
    dates = [datetime.date(2020, month, 1) for month in world.areas["period"]]
    table = world.areas.assign(period=dates, region=world.areas["region"].astype("string"))
    table["region"] = table["region"].astype("category")
    options = {"direction": "under", "id": "id", "time": "period", "graph": world.graph}
    options |= {"rate": [0.5, 0.7], "draws": 20.0, "keep": ["region", "x1"]}
    result = groud.fit(table, "reported ~ s(x1) + (1|region)", **options)
    study = groud.sensitivity(result, rates=0.5, shares=0.5, workers=1.0)
    batch = groud.batch(table.assign(kind="a"), "reported ~ 1", by="kind", workers=1.0, **options)
    for frame in [
        *(world.areas, world.anchors, world.edges, world.graph.edges()),
        *(result.areas, result.relative_rates, result.coefficients, result.effects),
        *(result.diagnostics, *result.findings.tables.values(), study.table, study.areas),
        result.totals(["region", "period"]),
        result.change(dates[0], dates[-1], "region"),
        *(batch.failures, *batch.tables.values()),
    ]:
        assert_plain(frame)
    assert result.areas["period"][0] == "2020-01-01"
    at = result.effects.query("term == 's(x1)'")["at"].astype(float)
    assert list(at) == list(result.outcome.effects.query("term == 's(x1)'")["at"])


def test_gaps_stay_gaps_and_numbers_numbers(in_r):
    cells = {"text": ["a", None], "flag": [True, None], "number": [1.5, None], "mixed": ["a", 1.5]}
    table = for_r(pd.DataFrame(cells, index=[5, 2], dtype=object))
    assert [column.dtype.kind for _, column in table.items()] == ["O", "b", "f", "O"]
    assert list(table.loc[1].isna()) == [True, True, True, False]


def test_outside_r_tables_keep_their_types():
    table = pd.DataFrame({"day": [datetime.date(2020, 1, 1)]})
    assert for_r(table) is table

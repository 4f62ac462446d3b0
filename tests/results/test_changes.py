"""A change counts all of a group's areas at both ends, and allows for those that are withheld."""

import json

import numpy as np
import pandas as pd
import pytest

import groud

LARGE = {f"big{at}": ("rest", 40 + at, 60 + at) for at in range(4)}
SPLIT = {"old": ("x", 90, None), "north": ("x", None, 50), "south": ("x", None, 45)}


def panel(areas):
    """Each area has a group, then its count in 2020 and 2021, or None for no row."""
    rows = [
        (id, id.title(), group, year, cases)
        for id, (group, *counts) in areas.items()
        for year, cases in zip((2020, 2021), counts, strict=True)
        if cases is not None
    ]
    return pd.DataFrame(rows, columns=["id", "name", "group", "year", "cases"])


@pytest.mark.parametrize("step", [1, -1], ids=["split", "merged"])
def test_a_group_counts_all_its_areas_at_both_ends(chain, tmp_path, recwarn, step):
    areas = {id: (group, *counts[::step]) for id, (group, *counts) in SPLIT.items()}
    result = chain(panel(areas | LARGE), time="year", totals_by="group")
    changes = result.change(2020, 2021, "group")
    assert changes["reported_change"].tolist() == [80, 5 * step]
    assert result.change(2020, 2021)["reported_change"].tolist() == [80 + 5 * step]
    totals = result.totals(["group", "year"])["estimate"]
    np.testing.assert_allclose(changes[["start", "end"]].to_numpy().ravel(), totals)
    assert result.change(2020, 2021, "id")["id"].tolist() == [*LARGE]
    assert not recwarn.list
    result.save(tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "change_group.csv"), changes, check_dtype=False
    )
    notes = json.loads((tmp_path / "summary.json").read_text())["notes"]
    (said,) = (it["message"] for it in notes if it["code"] == "change-areas-differ")
    assert f"Only in {2021 if step > 0 else 2020}: North (north), South (south)." in said


def test_areas_that_are_all_renumbered_have_a_change_together(chain, published):
    result = chain(panel(SPLIT), time="year", totals_by="id")
    assert result.change(2020, 2021)["reported_change"].tolist() == [5]
    assert result.change(2020, 2021, "id").empty
    assert published(result).changes["id"].empty


def test_a_district_that_keeps_its_id_is_compared_with_both_halves(chain):
    halves = {"old": ("x", 90, 50), "new": ("x", None, 45)}
    result = chain(panel(halves | LARGE), time="year")
    with pytest.warns(groud.GroudWarning, match=r"Only in 2021: New \(new\).*--absent missing"):
        assert result.change(2020, 2021, "group")["reported_change"].tolist() == [80, 5]


def test_an_area_that_moves_counts_in_its_last_group_at_both_ends(chain, published):
    table = panel({"mover": ("x", 500, 507), "stayer": ("x", 10, 30), **LARGE})
    table.loc[1, "group"] = "rest"
    result = chain(table, time="year", totals_by="group")
    assert result.change(2020, 2021)["reported_change"].tolist() == [107]
    assert result.change(2020, 2021, "group")["reported_change"].tolist() == [87, 20]
    assert "group of 2021 at both ends: Mover (mover)." in published(result).notes[-1].message


def test_a_fall_to_a_withheld_count_stays_in_the_change(chain, published):
    table = panel({"a": ("rest", 900, 4), **LARGE}).assign(people=1000)
    options = {"method": "calibrated", "draws": 200, "exposure": "people", "per": 1000}
    result = chain(table, time="year", suppress_below=5, **options)
    change = published(result).changes[""].iloc[0]
    whole = result.change(2020, 2021, per=1000).iloc[0]
    assert (change["reported_change"], change["left_out"]) == (80 - 900, 1)
    for name in ("ratio", "incidence_change", "incidence_ratio"):
        assert change[name] == pytest.approx(whole[name], rel=0.1)
        assert change[f"{name}_lower"] < whole[name] < change[f"{name}_upper"]


def test_a_change_that_withheld_counts_could_sway_is_blank(chain, published):
    areas = {"a": ("few", 1, 20), "b": ("few", 6, 20)}
    options = {"method": "calibrated", "draws": 50, "totals_by": "group", "suppress_below": 5}
    result = chain(panel(areas | LARGE), time="year", **options)
    changes = published(result).changes["group"].set_index("group")
    assert changes["left_out"].to_dict() == {"few": 1, "rest": 0}
    assert changes.loc["few", "reported_change":"ratio_upper"].isna().all()
    assert changes.loc["rest", "reported_change"] == 80


def test_whole_pools_stay_in_the_change(chain, published):
    areas = {"a": ("few", 1, 4), "b": ("few", 2, 0), "c": ("few", 3, 4)}
    result = chain(panel(areas | LARGE), time="year", totals_by="group", suppress_below=5)
    publication = published(result)
    pd.testing.assert_frame_equal(publication.changes["group"], result.change(2020, 2021, "group"))

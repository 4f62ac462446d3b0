import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import groud
from studies.recapture_worlds import make_world, unlink


def width(result):
    total = result.totals().iloc[0]
    return np.log(total["upper"] / total["lower"])


def test_a_known_population_is_recovered(world, found):
    areas, total = found.areas.merge(world.areas, on="id"), found.totals().iloc[0]
    assert found.converged and total["reported"] == len(world.people)
    assert total["lower"] < areas["true"].sum() < total["upper"] < 2 * total["lower"]
    assert areas["true"].between(areas["lower"], areas["upper"]).mean() > 0.85
    assert total["estimate"] * total["rate"] == pytest.approx(total["reported"], rel=0.01)
    assert found.draws.shape == (1000, 25)
    assert (found.draws >= found.areas["reported"].to_numpy()).all()


def test_every_table_gives_the_published_estimate(world):
    people = unlink(world.people, world.lists, world.people["id"] == "A0003")
    result = groud.recapture(people, world.lists, id="id", missed_factor=2, draws=400)
    total, lists = result.totals().iloc[0], result.completeness
    assert total["estimate"] == pytest.approx(result.areas["estimate"].sum())
    assert total["estimate"] == pytest.approx(np.median(result.draws.sum(axis=1)), rel=0.05)
    assert [*lists["reported"] / lists["rate"]] == pytest.approx([total["estimate"]] * 3)
    assert [*result.anchors("a")["true_count"]] == pytest.approx(result.areas["estimate"], abs=0.01)
    stated = result.sensitivity.set_index("missed_factor").loc[2]
    assert stated["estimate"] == round(total["estimate"])
    assert stated.tolist() == pytest.approx(total[stated.index].tolist(), rel=0.02)


def test_people_and_patterns_in_any_order_give_one_answer(world, found):
    counted = world.people.value_counts().reset_index().sample(frac=1, random_state=0)
    again = groud.recapture(counted, world.lists, "count", "id", world.graph)
    pd.testing.assert_frame_equal(again.areas, found.areas)


def test_a_dependent_pair_is_found_and_allowed_for():
    every = (np.arange(16)[:, None] >> np.arange(4)) & 1
    odds = np.exp(-every.sum(axis=1) + 1.5 * every[:, 0] * every[:, 2])
    data = pd.DataFrame(every, columns=[*"abcd"]).assign(n=np.rint(20_000 * odds / odds.sum()))
    result = groud.recapture(data[1:], "a,b,c,d", "n")
    assert result.areas["estimate"][0] == pytest.approx(20_000, rel=0.04)
    tied = result.pairs.query("probability > 0.5")
    assert tied[["first", "second"]].to_numpy().tolist() == [["a", "c"]]
    assert tied["odds_ratio"].item() == pytest.approx(np.exp(1.5), rel=0.1)


def test_an_area_without_overlaps_or_people_borrows_from_its_neighbours():
    ids, rows = [f"{at:02}" for at in range(30)], []
    for at, chance in enumerate(np.linspace(0.15, 0.75, 30)):
        one, both = (
            (2, 0) if at in (3, 26) else np.rint([400 * chance * (1 - chance), 400 * chance**2])
        )
        rows += [(ids[at], 1, 0, one), (ids[at], 0, 1, one), (ids[at], 1, 1, both)] * (at != 15)
    data = pd.DataFrame(rows, columns=["id", "a", "b", "n"])
    graph = groud.Graph.from_edges(list(pairwise(ids)))
    placed, alike = (groud.recapture(data, "a,b", "n", "id", it).areas for it in (graph, None))
    assert placed["id"].tolist() == ids and len(alike) == 29
    assert placed["reported"][15] == 0 < placed["estimate"][15] <= placed["upper"][15]
    assert placed["rate"][26] - placed["rate"][3] > 0.3 > abs(alike["rate"][25] - alike["rate"][3])


def test_an_area_where_every_list_fails_is_not_shrunk_away(patterns):
    areas = [patterns.assign(id=f"{at:02}") for at in range(40)]
    failing = patterns.assign(id="x", n=[113, 113, 113, 6, 6, 6, 0])  # each list has 5% of 2,500
    result = groud.recapture(pd.concat([*areas, failing]), "a,b,c", "n", "id")
    assert result.areas["lower"][40] < 2500 < result.areas["upper"][40]
    assert [(it.code, " in x " in it.message) for it in result.warnings] == [
        ("capture-outlier", True)
    ]


def test_the_interval_holds_doubt_about_the_highest_order(patterns):
    many = patterns.assign(n=1000 * patterns["n"])
    default, known = (groud.recapture(many, "a,b,c", "n", missed_factor=it) for it in (None, 1))
    assert width(default) > 1.1 * width(known)
    at_one = default.sensitivity.set_index("missed_factor").loc[1]
    assert at_one.tolist() == pytest.approx(known.areas[at_one.index].iloc[0].tolist(), rel=0.02)
    assert "no data can test" in " ".join(default.summary().split())


@pytest.mark.parametrize("odds_ratio", [1, 1.5, 4])
def test_two_lists_allow_for_their_dependence(odds_ratio):
    data = pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1], "n": [3000, 2000, 2000]})
    result = groud.recapture(data, "a,b", "n", confidence=0.9)
    total = result.totals().iloc[0]
    assert total["lower"] < 7000 + 3000 * odds_ratio < total["upper"] < 3 * total["lower"]
    assert [it.code for it in result.warnings] == ["two-lists"]
    assert "assumes a factor of 0.50 to 7.00" in " ".join(result.summary().split())


def test_lists_whose_pairs_differ_leave_more_doubt():
    """Lists a and b agree, but only among people who are not on c."""
    a, b, c = ((np.arange(8)[:, None] >> np.arange(3)) & 1).T
    people = np.rint(4000 * np.exp(-a - b - c + 1.5 * a * b - 0.8 * a * b * c))
    data = pd.DataFrame({"a": a, "b": b, "c": c, "n": people})[1:]
    total = groud.recapture(data, "a,b,c", "n").totals().iloc[0]
    assert total["lower"] < people.sum() < total["upper"]


def test_anchors_carry_the_shared_error_into_a_fit():
    world = make_world("referral", 3, 12, 4, 0)
    found = groud.recapture(world.people, world.lists, id="id", graph=world.graph)
    given = {"id": "id", "graph": world.graph, "exposure": "population"}
    fitted = groud.fit(world.areas, "a ~ 1", direction="under", anchors=found.anchors("a"), **given)
    assert width(fitted) == pytest.approx(width(found), rel=0.2)
    assert fitted.areas["estimate"].sum() == pytest.approx(found.areas["estimate"].sum(), rel=0.06)
    spans = [(it.areas["upper"] - it.areas["lower"]).sum() for it in (fitted, found)]
    assert spans[0] == pytest.approx(spans[1], rel=0.2)
    assert not {"evidence-conflict", "anchor-wrong-side"} & {it.code for it in fitted.warnings}


def test_one_population_gives_the_lists_rate(patterns):
    result = groud.recapture(patterns, "a,b,c", "n", confidence=0.5)
    anchor = result.anchors("B").iloc[0]
    assert anchor["rate"] == pytest.approx(142 / result.areas["estimate"][0])
    assert anchor["lower"] == pytest.approx(142 / np.quantile(result.draws, 0.975), rel=0.02)
    with pytest.raises(groud.InputError, match="There is no list 'd'"):
        result.anchors("d")


def test_the_command_writes_a_folder_that_repeats_the_run(world, found, run, tmp_path):
    world.people.rename(columns={"c": "<c>"}).to_csv(tmp_path / "people.csv", index=False)
    given = ["--lists", "a,b,<c>", "--id", "id", "--graph", world.graph.save(tmp_path / "g.csv")]
    status, shown, _ = run("recapture", tmp_path / "people.csv", *given, "--out", tmp_path / "out")
    assert (status, "twice as" in shown) == (0, True)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["total"]["estimate"] == pytest.approx(found.areas["estimate"].sum())
    assert {"anchors_a.csv", "sensitivity.csv", "pairs.csv"} <= set(summary["files"])
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "What cannot be tested" in page and "&lt;c&gt;" in page and "<c>" not in page
    again = groud.rerun(tmp_path / "out").areas["estimate"].sum()
    assert again == pytest.approx(summary["total"]["estimate"], rel=1e-12)


def test_the_saved_copy_holds_nobodys_name(world, tmp_path):
    people = world.people.assign(name=world.people.index.map("person {}".format))
    people = people.assign(side=people["id"] < "A0010", year=people.index % 4)
    options = {"id": "id", "totals_by": "side", "unlinked": "year=3", "draws": 100}
    result = groud.recapture(people, world.lists, **options)
    result.save(tmp_path)
    assert {*pd.read_parquet(tmp_path / "inputs" / "data.parquet")} == {*people} - {"name"}
    pd.testing.assert_frame_equal(groud.rerun(tmp_path).areas, result.areas)


def test_withheld_counts_stay_out_of_every_table(found, tmp_path):
    least = int(found.areas["reported"].min()) + 1
    names = {path.name for path in found.save(tmp_path, suppress_below=least)}
    assert not names & {"anchors_a.csv", "completeness.csv"}
    total = json.loads((tmp_path / "summary.json").read_text())["total"]
    at = pd.read_csv(tmp_path / "sensitivity.csv").set_index("missed_factor")["estimate"]
    assert total["reported"] < found.areas["reported"].sum()
    assert 2 * at[0.5] - at[1] == pytest.approx(total["reported"], abs=5)


def test_kosovos_interval_holds_the_later_count_by_name(data_dir):
    path = data_dir / "case_lists" / "kosovo_killings" / "lists.csv"
    total = groud.recapture(path, "exh,aba,osce,hrw", "count").totals().iloc[0]
    assert total["reported"] == 4400 < total["lower"] < 9790 < total["upper"] < 4 * total["lower"]

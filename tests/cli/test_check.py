from pathlib import Path

import groud

INPUTS = Path(__file__).parent.parent / "inputs"
FLAGS = ["--direction", "under", "--id", "id", "--graph", INPUTS / "edges.csv"]


def test_check_shows_how_the_input_was_understood(run, tmp_path):
    data, out = INPUTS / "european_spreadsheet.csv", tmp_path / "out"
    status, shown, said = run(
        "check", data, "cases ~ poverty", *FLAGS, "--exposure", "population", "--out", out
    )
    assert status == 0 and not out.exists()
    for fact in ("semicolons, decimal commas", "1,718 reported cases", "13,255 to 2,352,490"):
        assert fact in shown
    assert "format-assumed" in said and "ready to fit" in said


def test_check_gives_every_problem_at_once(run, tmp_path):
    text = (INPUTS / "recoded_id.csv").read_text(encoding="utf-8")
    text = text.replace(",55,", ",-55,").replace(",30.0", ",").replace("01031", "01029")
    (tmp_path / "bad.csv").write_text(text, encoding="utf-8")
    more = ["--exposure", "populaton", "--anchors", tmp_path / "absent.csv"]
    status, shown, said = run("check", tmp_path / "bad.csv", "cases ~ poverty", *FLAGS, *more)
    assert status == 2 and "16 rows" in shown and "Mend 6 problems" in said
    for fault in ("negative", "is blank", "01999", "more than one row", "Did you mean", "absent"):
        assert fault in said


def test_check_in_python():
    options = {"direction": "under", "graph": INPUTS / "edges.csv"}
    anchors = {"id": [1001], "true_count": [90]}
    good = groud.check(INPUTS / "unknown_area.csv", "cases ~ poverty", anchors=anchors, **options)
    assert good.ok and "31 cases have no area" in str(good) and "1 true count" in str(good)
    bad = groud.check(INPUTS / "repeated_id.csv", "cases ~ poverty", **options)
    assert not bad.ok and "01009" in bad.errors[0]


def test_check_covers_the_columns_of_the_output_options(run):
    more = ["--totals-by", "nme", "--label", "nam"]
    status, _, said = run("check", INPUTS / "clean.csv", "cases ~ poverty", *FLAGS, *more)
    assert status == 2
    assert "'nme' for --totals-by" in said
    assert "'nam' for --label" in said


def test_check_refuses_a_folder_that_the_fit_would(run, tmp_path):
    (tmp_path / "areas.csv").write_text("mine", encoding="utf-8")
    status, _, said = run("check", INPUTS / "clean.csv", "cases ~ 1", *FLAGS, "--out", tmp_path)
    assert status == 2 and "would replace areas.csv" in said
    assert [path.name for path in tmp_path.iterdir()] == ["areas.csv"]

import numpy as np
import pandas as pd
import pytest

from groud import InputError


def claims(problem):
    return [
        (a.rows.tolist(), a.kind, a.value, a.interval, a.figures.get("sampled"))
        for a in problem.anchors
    ]


def test_every_kind_in_one_table(make, panel):
    anchors = (
        "ID,state,year,true_count,rate,lower,upper,sampled,found\n"
        "6.0,,2019,20,,15,30,,\n"
        ",s,,,60%,50%,75%,,\n"
        ",,2020-01-01,,,,,40,0\n"
        ",,,300,,,,,\n"
    )
    problem = make(panel, time="year", anchors=anchors)
    assert claims(problem) == [
        ([6], "true_count", 20, (15, 30), None),
        ([3, 4, 5, 9, 10, 11], "rate", 0.6, (0.5, 0.75), None),
        (list(range(6)), "sample", 0, None, 40),
        (list(range(12)), "true_count", 300, None, None),
    ]
    assert problem.anchors[1].label == "state=s (anchors.csv line 3)"


@pytest.mark.parametrize("anchors", ["rate\n0.6\n", "rate\n0,6\n", {"rate": [0.6]}])
def test_no_key_means_everything(make, anchors):
    assert claims(make(anchors=anchors)) == [(list(range(6)), "rate", 0.6, None, None)]


def test_a_region_is_covered_in_all_its_spellings(make, areas):
    problem = make(areas.assign(state=[*"NnNSSS"]), anchors="state,rate\nN,0.5\n")
    assert problem.anchors[0].rows.tolist() == [0, 1, 2]


def test_ids_in_the_index(make):
    for index in (pd.Index(["04"]), pd.Index([4], name="id")):
        assert make(anchors=pd.DataFrame({"true_count": [1]}, index)).anchors[0].rows == [2]


@pytest.mark.parametrize("seed", range(5))
def test_the_join_agrees_with_a_scan(make, panel, seed):
    rng = np.random.default_rng(seed)
    keys = panel.sample(20, replace=True, random_state=seed)[["id", "state", "year"]].astype(str)
    keys = keys.mask(rng.random(keys.shape) < 0.4, "")
    problem = make(panel, time="year", anchors=keys.assign(rate=0.5))
    for anchor, (_, key) in zip(problem.anchors, keys.iterrows(), strict=True):
        covered = ((panel[keys.columns].astype(str) == key) | (key == "")).all(axis=1)
        assert anchor.rows.tolist() == np.flatnonzero(covered).tolist()


def test_a_reversed_interval_is_mended(make, said):
    problem = make(anchors="id,true_count,lower,upper\n06,20,40,10\n")
    assert problem.anchors[0].interval == (10, 40)
    assert "line 2" in said(problem, "anchor-interval-reversed")


@pytest.mark.parametrize(
    ("last", "code"),
    [("Total,23,", "total-row"), (",23,", "total-row"), ("04,,", "input-unused")],
)
def test_rows_that_are_not_evidence(make, said, last, code):
    problem = make(anchors=f"id,true_count,Notes\n06,20,checked twice\n05,3,\n{last}\n")
    assert [anchor.value for anchor in problem.anchors] == [20, 3]
    assert "line 4" in said(problem, code) and "Notes" in said(problem, "input-unused")


def test_total_is_a_key_where_the_data_have_it(make, areas):
    assert len(make(areas.assign(sex="Total"), anchors="sex,rate\nTotal,0.5\n").anchors) == 1


def test_the_wrong_side_is_no_error(make):
    problem = make(anchors="id,true_count,rate\n03,0,\n04,,1.2\n06,,6000%\n")
    assert [anchor.value for anchor in problem.anchors] == [0, 1.2, 60]


@pytest.mark.parametrize(
    "audit", ["id,true_count\n06,30", "state,true_count\nN,50", "id,sampled,found\n06,9,5"]
)
def test_an_audit_in_a_panel_states_its_period(make, panel, audit):
    with pytest.raises(InputError, match=r"no column 'year'.*blank where a count is of all"):
        make(panel, time="year", anchors=audit)
    header, line = audit.splitlines()
    for year, periods in [("2019", {0}), ("", {0, 1})]:
        problem = make(panel, time="year", anchors=f"year,{header}\n{year},{line}\n")
        assert set(problem.period[problem.anchors[0].rows]) == periods


def test_evidence_that_needs_no_period(make, panel):
    assert make(panel, time="year", anchors="id,rate\n06,0.5\n").anchors
    assert make(panel[:6], time="year", anchors="id,true_count\n06,30\n").anchors
    eras = panel.assign(era=panel["year"] - 2000)
    assert make(eras, time="year", anchors="id,era,true_count\n06,19,30\n").anchors


def test_a_true_count_is_of_all_ages_unless_too_small_but_not_of_all_diseases(make, areas):
    table = pd.concat([areas.assign(age="0-4"), areas.assign(age="5+", pop=900)])
    ages = {"data": table, "strata": "age", "exposure": "pop"}
    assert make(**ages, anchors="id,true_count\n06,30\n").anchors[0].rows.tolist() == [0, 6]
    with pytest.raises(InputError, match="no column 'age'"):
        make(**ages, anchors="id,true_count\n06,15\n")
    table = pd.concat([areas.assign(disease=name) for name in ("flu", "measles")])
    diseases = {"data": table, "strata": "disease", "exposure": "pop"}
    with pytest.raises(InputError, match="no column 'disease'"):
        make(**diseases, anchors="id,true_count\n06,30\n")
    assert len(make(**diseases, anchors="id,disease,true_count\n06,,30\n").anchors[0].rows) == 2


def test_anchors_follow_rows_that_are_left_out(make, areas, said):
    anchors = "id,state,true_count\n06,,20\n,N,50\n99,,1\n"
    frame = areas.assign(x=[None, 1, 2, 3, 4, 5])
    problem = make(frame, anchors=anchors, incomplete="drop", unmatched="drop")
    # Of 19 reports 7 remain. The other 12 stand for twice, or half, as many cases each.
    interval = pytest.approx((50 * 7 / (7 + 24), 50 * 7 / (7 + 6)))
    assert claims(problem) == [([0, 1], "true_count", pytest.approx(50 * 7 / 19), interval, None)]
    assert "[id=06], [id=99]" in said(problem, "anchors-unmatched")
    assert "line 3" in said(problem, "anchor-rows-dropped")
    with pytest.raises(InputError, match="their part of it is unknown"):
        make(frame.replace(12, None), anchors=anchors, incomplete="drop", unmatched="drop")


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ("id,truth\n06,20\n", "'truth' of anchors.csv is not one of"),
        ("stat,rate\nN,0.5\n", "Did you mean 'state'"),
        ("id,sampled\n06,20\n", "needs a column true_count or rate"),
        ("id,rate\n06,\n", "There is no value in"),
        ("id,rate\n06,0.5\n99,0.5\n", r"\[id=99\] \(anchors.csv line 3\).*--unmatched drop"),
        ("id,state,rate\n06,S,0.5\n", r"No row of the data matches 1 anchor: \[id=06, state=S\]"),
        ("id,true_count\n06,-1\n", r"cannot be negative \(anchors.csv line 2\)"),
        ("id,true_count\n06,5%\n", "not a percentage"),
        ("id,rate\n06,0\n", "must be above 0"),
        ("id,rate\n05,0.5\n04,0.6\n06,60\n", "line 4 has 60. Write a percentage as 60%"),
        ("id,rate\n05,2.5\n06,4\n", "a multiplier as its inverse"),
        ("id,true_count,lower,upper\n06,20,16,\n", "both lower and upper"),
        ("id,true_count,rate\n06,20,0.6\n", "only one of"),
        ("id,sampled,found\n06,20,\n", "needs both"),
        ("id,sampled,found\n06,5,20\n", "cannot exceed"),
        ("id,rate,lower,upper\n06,,0.4,0.6\n", "need a true_count or rate"),
        ("id,rate,lower,upper\n06,60%,50,70\n", "same units"),
    ],
)
def test_bad_anchors(make, anchors, message):
    with pytest.raises(InputError, match=message):
        make(anchors=anchors)

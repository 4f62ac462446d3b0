import numpy as np
import pandas as pd
import pytest
from scipy import stats

import groud

PLAIN = {"weekend": 1, "speed_spread": 0, "speed_up": 1}


def with_delays(world):
    """The reports of the dates that are complete."""
    reports = world.reports.astype({"date": "datetime64[s]", "report_date": "datetime64[s]"})
    reports["delay"] = (reports["report_date"] - reports["date"]).dt.days
    age = (reports["report_date"].max() - reports["date"]).dt.days
    return reports[age >= world.options.max_delay]


def mean_delay(reports):
    return np.average(reports["delay"], weights=reports["count"])


def test_reports_add_up_to_the_final_counts_once_the_longest_delay_has_passed():
    world = groud.simulate(20, delay=3, periods=40)
    known = world.reports.groupby(["id", "date"])["count"].sum()
    final = world.areas.set_index(["id", "date"])["reported"]
    waiting = (final - known.reindex(final.index, fill_value=0)).groupby("date").sum()
    assert (waiting[:-12] == 0).all()
    assert (waiting[-5:] > 0).all()
    assert world.reports["report_date"].max() == world.areas["date"].max() == "2024-02-09"
    assert f"{waiting.sum():,} are still to come" in repr(world)


def test_the_usual_delay_is_negative_binomial():
    counts = with_delays(groud.simulate(50, delay=3, max_delay=8, **PLAIN)).groupby("delay")[
        "count"
    ]
    expected = stats.nbinom.pmf(np.arange(9), 3, 0.5)
    assert stats.chisquare(counts.sum(), expected / expected.sum() * counts.sum().sum())[1] > 0.001


def test_weekends_drift_and_speeds_by_area_show_in_the_reports():
    world = groud.simulate(50, delay=3, weekend=0.2, speed_up=2, exposure=30)
    reports = with_delays(world)
    by_day = reports.groupby(reports["report_date"].dt.day_of_week)["count"].sum()
    assert by_day[5:].max() < 0.4 * by_day[:5].min()
    early, late = (reports[reports["date"].dt.month == month] for month in (1, 4))
    assert mean_delay(late) < 0.8 * mean_delay(early)
    speed = world.areas.groupby("id")["speed"].first()
    assert stats.spearmanr(reports.groupby("id").apply(mean_delay), speed)[0] < -0.95


def test_weeks_start_on_mondays():
    world = groud.simulate(10, delay=1, period="week")
    assert world.areas["date"].nunique() == 80
    assert set(pd.to_datetime(world.reports["report_date"]).dt.day_of_week) == {0}


def test_options_of_delay_need_a_delay():
    with pytest.raises(groud.InputError, match="--speed-up needs --delay"):
        groud.simulate(speed_up=2)


def test_a_users_own_reports_are_never_replaced(tmp_path):
    late, plain = groud.simulate(10, delay=1, periods=9), groud.simulate(10)
    late.save(tmp_path)
    assert pd.read_csv(late.save(tmp_path)[3])["count"].sum() == late.reports["count"].sum()
    plain.save(tmp_path)
    assert not (tmp_path / "reports.csv").exists()
    (tmp_path / "reports.csv").write_text("mine")
    plain.save(tmp_path)
    with pytest.raises(groud.InputError, match=r"holds reports\.csv, and not from"):
        late.save(tmp_path)
    assert (tmp_path / "reports.csv").read_text() == "mine"

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from groud import InputError

POINTS = "lat,lon\n50.5,0.5\n50.5,0.7\n50.5,2.5\n50.5,5.0\n10,10\n,0.5\n"


@pytest.fixture
def strip(areas):
    """Six squares from west to east, from "06" to "01"."""
    squares = [shapely.box(at, 50, at + 1, 51) for at in range(6)]
    return gpd.GeoDataFrame(areas, geometry=squares, crs="EPSG:4326")


def test_incidents_by_id(make, said):
    log = "beat,kind\n6,a\n06,b\n1,a\n,a\n"
    problem = make(formula="calls ~ x", incidents=log, incident_id="beat")
    assert problem.low.tolist() == [2, 0, 0, 0, 0, 1]
    assert "1 incident with no area (incidents.csv line 5)" in said(problem, "cases-left-out")


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32631"])
def test_incidents_by_coordinates(make, strip, crs):
    options = {"incidents": POINTS.replace("5.0", "5.1"), "incident_points": "lat,lon"}
    problem = make(strip.to_crs(crs), "calls ~ x", graph=None, **options)
    assert problem.low.tolist() == [2, 0, 1, 0, 0, 1]
    assert [notice.code for notice in problem.notices].count("cases-left-out") == 2


def test_a_point_on_a_border_counts_once_whatever_the_order(make, strip):
    log = gpd.GeoDataFrame(geometry=[shapely.Point(5, 50.5)], crs="EPSG:4326")
    for frame in (strip, strip[::-1]):
        problem = make(frame, "calls ~ x", incidents=log)
        assert problem.table.query("calls > 0")["id"].tolist() == ["01"]


def test_dated_incidents_make_a_panel_with_zeros(make):
    log = "id,when\n06,1/31/2024 11:59 PM\n06,1/2/2024 8:00 AM\n05,3/1/2024 12:00 AM\n"
    options = {"time": "month", "incident_time": "when", "incident_period": "month"}
    problem = make(formula="calls ~ x", incidents=log, **options)
    assert problem.periods == ("2024-01", "2024-02", "2024-03")
    assert problem.low.tolist() == [2, 0, 0, 0, 0, 1] + [0] * 12


def test_incidents_fall_into_the_periods_of_a_panel(make, panel, said):
    dates = pd.to_datetime(["2019-12-31 23:00", "2020-01-01 01:00", "2021-05-05 00:00"])
    log = pd.DataFrame({"id": ["06", "05", "05"], "year": dates})
    problem = make(panel, "calls ~ x", incidents=log, time="year")
    assert problem.low.nonzero()[0].tolist() == [1, 6]
    assert "no period among the data's" in said(problem, "cases-left-out")


def test_incidents_fall_into_weeks_named_by_their_first_day(make, areas):
    weeks = pd.concat([areas.assign(week=day) for day in ("2024-01-08", "2024-01-15")])
    log = "id,week\n06,2024-01-08\n06,2024-01-14\n06,2024-01-21\n06,2024-01-22\n"
    options = {"incidents": log, "time": "week", "incident_period": "week"}
    assert make(weeks, "calls ~ x", **options).low[[0, 6]].tolist() == [2, 1]
    with pytest.raises(InputError, match="Weeks start on Monday"):
        make(weeks.replace("2024-01-15", "2024-01-21"), "calls ~ x", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "cases ~ x"}, "already has a column 'cases'"),
        ({"incidents": "id,t\n06,1\n99,1\n"}, r"'99' \(incidents.csv line 3\).*--unmatched drop"),
        ({"incidents": "id,t\n"}, "no rows in incidents.csv"),
        ({"incidents": POINTS}, "--incident-id, --incident-points"),
        ({"incidents": POINTS, "incident_points": "lon,lat"}, "need polygons"),
        ({"incidents": "id,t\n06,2024-01-05\n", "time": "t"}, "--incident-period"),
        ({"incidents": "id,t\n06,\n", "time": "t"}, "holds no dates"),
        ({"time": "t", "incident_period": "month"}, "2024 in column 't' does not lie within"),
        ({"incident_period": "month"}, "would have no effect"),
        ({"incident_points": "lon"}, "name two columns"),
    ],
)
def test_bad_incidents(make, options, message):
    with pytest.raises(InputError, match=message):
        make(**{"formula": "calls ~ x", "incidents": "id,t\n06,2024\n"} | options)


def test_swapped_coordinates(make, strip):
    log = POINTS.replace("lat,lon", "a,b")
    with pytest.raises(InputError, match="east then north"):
        make(strip, "calls ~ x", incidents=log, incident_points="a,b")


def test_polygons_follow_the_nodes(make, strip, said):
    problem = make(map=strip[:5])
    assert problem.polygons[0] is None and problem.polygons[5].bounds[0] == 0
    assert said(problem, "areas-not-on-map").endswith(": 01.")
    with pytest.raises(InputError, match="--map-id"):
        make(map=strip.assign(id=[*"abcdef"]))


def dated_log(*strays):
    days = [*pd.date_range("2023-01-01", "2023-12-31", freq="2D").astype(str), *strays]
    return "id,t\n" + "".join(f"06,{day}\n" for day in days)


@pytest.mark.parametrize("period", ["day", "month", "year"])
@pytest.mark.parametrize("strays", [["2203-05-06"], ["2013-05-06"], ["2013-05-06", "2203-05-06"]])
def test_a_mistyped_date_is_named_with_its_line(make, period, strays):
    options = {"incidents": dated_log(*strays), "time": "t", "incident_period": period}
    with pytest.raises(InputError, match=rf"'{strays[0]}'.*lines? 185.*--incident-range"):
        make(formula="calls ~ x", **options)


def test_a_range_says_what_the_log_covers(make, said):
    options = {"incidents": dated_log("2203-05-06"), "time": "t", "incident_period": "month"}
    problem = make(formula="calls ~ x", incident_range="2022-12:2023", **options)
    assert (problem.periods[0], len(problem.periods), problem.low.sum()) == ("2022-12", 13, 183)
    assert "line 185" in said(problem, "cases-left-out")
    with pytest.raises(InputError, match="give the first and the last"):
        make(formula="calls ~ x", incident_range="2024:2023", **options)


def test_a_nearer_stray_date_is_named_too(make):
    options = {"incidents": dated_log("2022-08-06"), "time": "t", "incident_period": "month"}
    with pytest.raises(InputError, match=r"2022-09 to 2022-12.*'2022-08-06' \(incidents.csv line"):
        make(formula="calls ~ x", **options)


@pytest.fixture
def count(make):
    """Count a log that has so many incidents at each of these times."""

    def call(times, period, each=3, **options):
        log = pd.DataFrame({"id": "06", "t": pd.Index(times).repeat(each)})
        return make(formula="calls ~ x", incidents=log, time="t", incident_period=period, **options)

    return call


@pytest.mark.parametrize(
    ("first", "last", "step", "period", "ends"),
    [
        ("2023-01-20", "2023-06-30", "D", "month", ("2023-02", "2023-06")),
        ("2023-01-01", "2023-06-12", "D", "month", ("2023-01", "2023-05")),
        ("2020-04-01", "2023-09-30", "D", "year", ("2021", "2022")),
        ("2020-04-01", "2023-09-30", "MS", "year", ("2021", "2022")),
        ("2023-02-10", "2023-12-31", "D", "quarter", ("2023-Q2", "2023-Q4")),
        ("2024-01-04", "2024-02-06", "B", "week", ("2024-W02", "2024-W05")),
        ("2024-01-01 14:00", "2024-01-09 09:00", "h", "day", ("2024-01-02", "2024-01-08")),
        # An office that is shut at weekends and on New Year's Day, and reports dated by month.
        ("2024-01-01", "2024-02-09", "B", "week", ("2024-W01", "2024-W06")),
        ("2023-04-03", "2023-09-29", "B", "month", ("2023-04", "2023-09")),
        ("2024-01-02", "2024-04-30", "B", "month", ("2024-01", "2024-04")),
        ("2023-01-01", "2023-06-01", "MS", "month", ("2023-01", "2023-06")),
    ],
)
def test_only_part_periods_are_left_out(count, first, last, step, period, ends):
    times = pd.date_range(first, last, freq=step)
    for cells in (times, times.strftime("%m/%d/%Y %I:%M %p")):
        periods = count(cells, period, each=9, date_order="mdy").periods
        assert (periods[0], periods[-1]) == ends


def test_a_sparse_or_seasonal_log_keeps_its_first_period(count):
    sparse = count(pd.date_range("2023-01-25", "2023-06-10", freq="8D"), "month", each=1)
    days = pd.date_range("2021", "2024")
    summers = count(days[days.month.isin([6, 7, 8])], "year")
    assert len(sparse.periods) == 6 and summers.periods == ("2021", "2022", "2023")


def test_a_range_settles_which_periods_are_whole(count, panel, said):
    days = pd.date_range("2023-01-20", "2023-06-30")
    assert len(count(days, "month", incident_range="2023-01:2023-06").periods) == 6
    problem = count(days, "month", incident_range="2023-01-20:2023-06-15")
    assert problem.low.sum() == 3 * (28 + 31 + 30 + 31)
    assert "2023-01, 2023-06 (126 incidents)" in said(problem, "part-periods")
    own = {"data": panel.rename(columns={"year": "t"})}
    days = pd.date_range("2019-09-01", "2020-12-31")
    assert count(days, "year", **own).periods == ("2020",)
    assert count(days, "year", **own, incident_range="2019:2020").periods == ("2019", "2020")
    with pytest.raises(InputError, match="covers no period in full"):
        count(days[:-150], "year", incident_range="2019-09:2020-07")


def test_a_silence_in_a_busy_log_is_asked_about(count):
    days = pd.date_range("2023-01-01", "2023-06-30")
    days = days[(days < "2023-03-10") | (days > "2023-04-30")]
    with pytest.raises(InputError, match=r"between 2023-03-09 and 2023-05-01.*--absent zero"):
        count(days, "month")
    assert count(days, "month", absent="zero").low[:6].tolist() == [93, 84, 27, 0, 93, 90]
    assert np.isnan(count(days, "month", absent="missing").low[:6]).nonzero()[0].tolist() == [2, 3]
    assert len(count(days, "month", absent="skip").periods) == 4


def test_many_incidents_without_an_area_are_asked_about(make):
    options = {
        "formula": "calls ~ x",
        "incidents": pd.DataFrame({"id": ["06", "05", "Unknown"] * 30}),
    }
    with pytest.raises(InputError, match=r"33% of the cases.*--unmatched drop"):
        make(**options)
    assert make(**options, unmatched="drop").low.sum() == 60


def test_rare_incidents_may_lie_years_apart(make):
    log = "id,t\n" + "".join(f"06,{year}-05-06\n" for year in (2001, 2007, 2009, 2010, 2014, 2023))
    problem = make(formula="calls ~ x", incidents=log, time="t", incident_period="year")
    assert len(problem.periods) == 23


@pytest.mark.parametrize(
    ("cells", "layout"),
    [
        (["45322.99", "45323.01"], None),
        (["45322.99", "45323.01"], "serial"),
        (["20240131T2359Z", "2024-W05-4T00:00:01,5+01"], None),
        (["31JAN2024:23:59:00", "2024-032"], None),
        (["2024-31-01 23:59", "2024-01-02 00:01"], "%Y-%d-%m %H:%M"),
    ],
)
def test_the_dates_of_a_log(make, cells, layout):
    log = pd.DataFrame({"id": "06", "t": cells})
    options = {"time": "t", "incident_period": "day", "period_format": layout}
    assert make(formula="n ~ x", incidents=log, **options).periods == ("2024-01-31", "2024-02-01")

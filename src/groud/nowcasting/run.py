"""The public way to start a nowcast."""

from typing import Any

from groud.errors import emit
from groud.nowcasting.adapter import fit_nowcast
from groud.nowcasting.result import Nowcast
from groud.prepare.delays.arrivals import Arrivals, read_arrivals
from groud.prepare.delays.panel import cut
from groud.progress import Reporter, progress_bar, silent
from groud.results.estimates import check_totals_by
from groud.settings.delays import NowcastSettings


def nowcast(
    reports: Any,
    *,
    id: str | None = None,
    date: str | None = None,
    report_date: str = "report_date",
    count: str | None = None,
    cumulative: bool | None = None,
    as_of: Any = None,
    max_delay: int | None = None,
    period: str | None = None,
    graph: Any = None,
    **options: Any,
) -> Nowcast:
    """Estimate what recent counts will be once their late reports are in.

    Args:
        reports: a DataFrame or a path, with one row per case, or per area, date and report date.
        id: the column that identifies each area. Without it and a graph, all is one area.
        date: the column of the event's date or week: by default "date", or "reference_date".
        report_date: the column of the date on which the row became known.
        count: the column of cases added, or removed. Without it, or with "1", each row is one
            case.
        cumulative: True if `count` holds running totals. False skips the check that it does not.
        as_of: the date of the nowcast; later reports have no effect. Default: the last report's.
        max_delay: the estimate is the count that will be known this many periods after its date.
            By default it is chosen from the data.
        period: "day" or "week". Default: days, unless the dates name weeks.
        graph: a `Graph`, a neighbour file, or a libpysal or NetworkX graph. Its areas without a
            report count as zero.
        options: any other flag of `groud nowcast --help`, with `_` for `-`; among them `map`,
            `strata`, `weeks`, `covariates`, `exposure`, `confidence`, `draws` and `seed`. `rate`
            or `anchors` add the cases that are never reported.
    """
    named = {"id": id, "date": date, "report_date": report_date, "count": count, "graph": graph}
    named |= {"cumulative": cumulative, "as_of": as_of, "max_delay": max_delay, "period": period}
    result = nowcast_settings(NowcastSettings.of({"reports": reports, **named, **options}))
    emit(result.notices)
    return result


def nowcast_settings(settings: NowcastSettings) -> Nowcast:
    with progress_bar() as report:
        report("Reading", 0)
        return nowcast_at(read_arrivals(settings), settings, report)


def nowcast_at(arrivals: Arrivals, settings: NowcastSettings, report: Reporter = silent) -> Nowcast:
    """As of `settings.as_of`. Warnings stay in the result; nothing is printed or raised."""
    known = cut(arrivals, settings)
    check_totals_by(known.problem)
    return Nowcast(known, *fit_nowcast(known.problem, known.triangle, report))

"""Sums over windows of several periods, and their quantiles in the forecast hubs' format."""

from typing import Any

import numpy as np
import pandas as pd

from groud.arrays import Bools, Floats, Ints, batches
from groud.errors import InputError
from groud.prepare.cases import WHOLE
from groud.prepare.delays.arrivals import iso
from groud.prepare.delays.timeline import Timeline
from groud.prepare.problem import Problem
from groud.results.groups import Groups, group_rows
from groud.results.tallies import Tallies
from groud.saving.tables import unused_name
from groud.settings.option import whole

# Those that the FluSight and COVID-19 hubs ask for.
HUB_LEVELS = (0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)
_DRAWS_AT_ONCE = 40_000_000


def checked_window(window: Any, problem: Problem) -> int:
    try:
        return int(whole(1, len(problem.periods))(window))
    except ValueError as error:
        raise InputError(
            f"window cannot be {window!r}: {error} The results cover that many periods; for more, "
            "nowcast again with a longer `history`."
        ) from None


def windows(problem: Problem, columns: list[str], length: int) -> tuple[list[Groups], Ints]:
    """Groupings that together hold each whole window once, and the order that sorts their groups.

    A row is in several windows, but in only one of those that end `length` periods apart. Unless
    `columns` has the date, there is only the last window.
    """
    time, periods = problem.time_column, len(problem.periods)
    if time not in columns:
        groups = group_rows(problem, columns).only(problem.period >= periods - length)
        return [groups], np.arange(groups.count)
    by_date = group_rows(problem, columns)
    others = group_rows(problem, [name for name in columns if name != time]).member_of
    ending = np.full((others.max() + 1, periods + length), -1)
    ending[others, problem.period] = by_date.member_of
    ending[:, : length - 1] = -1  # these would reach before the first row
    groupings, lines = [], []
    for phase in range(min(length, periods - length + 1)):
        line = ending[others, problem.period + (periods - 1 - phase - problem.period) % length]
        used = np.unique(line[line >= 0])
        groupings.append(Groups(by_date.keys, line).take(used))
        lines.append(used)
    return groupings, np.argsort(np.concatenate(lines))


def window_totals(tallies: Tallies, columns: list[str], length: int) -> pd.DataFrame:
    groupings, order = windows(tallies.problem, columns, length)
    table = pd.concat(tallies.totals(groupings), ignore_index=True).iloc[order]
    # Rates per head are those of the whole window, as in a 7-day incidence, not a period's mean.
    rates = [name for name in table if name.startswith(("incidence", "standardised"))]
    rates = [name for name in rates if name not in columns]
    return table.assign(**{name: length * table[name] for name in rates}).reset_index(drop=True)


def checked_levels(levels: Any) -> Floats:
    try:
        parsed = np.unique(np.array(HUB_LEVELS if levels is None else levels, dtype=float))
    except (ValueError, TypeError):
        parsed = np.empty(0)
    if not len(parsed) or not ((parsed > 0) & (parsed < 1)).all():
        raise InputError("Give `levels` as numbers between 0 and 1, such as [0.025, 0.5, 0.975].")
    return parsed


def hub_table(
    tallies: Tallies,
    timeline: Timeline,
    columns: list[str],
    length: int,
    levels: Floats,
    shown: Bools,
) -> pd.DataFrame:
    """One line for each group, date and level. A window needs its last period's rows `shown`."""
    problem = tallies.problem
    groupings, order = windows(problem, [*columns, *problem.time_columns], length)
    end, kept, values = (
        np.concatenate(parts)
        for parts in zip(*(_quantiles(tallies, it, levels, shown) for it in groupings), strict=True)
    )
    order = order[kept[order]]
    lines = np.repeat(order, len(levels))
    keys = pd.concat([groups.keys for groups in groupings], ignore_index=True).iloc[lines]
    days = timeline.days[-len(problem.periods) :] + timeline.ends_after
    places = [name for name in columns if name not in problem.strata_columns]
    place = problem.id_column if problem.id_column in places else next(iter(places), None)
    unit = f"{length} " * (length > 1) + ("day" if timeline.daily else "wk")
    table = {
        "reference_date": iso(days[-1]),
        "target": f"{unit} inc {problem.count_column}",
        "horizon": end[lines] - (len(days) - 1),
        "location": keys[place].array if place else WHOLE,
        "target_end_date": pd.Index(list(map(iso, days)))[end[lines]],
    }
    outputs = {
        "output_type": "quantile",
        "output_type_id": np.tile(levels, len(order)),
        "value": values[order].ravel(),
    }
    for name in columns:
        if name != place:
            table[unused_name(name, [*table, *outputs])] = keys[name].array
    return pd.DataFrame(table | outputs)


def _quantiles(
    tallies: Tallies, groups: Groups, levels: Floats, shown: Bools
) -> tuple[Ints, Bools, Floats]:
    """Each group's last period, whether it is wanted, and if so its quantiles."""
    period, draws = tallies.problem.period, tallies.problem.settings.draws
    end, inside = np.zeros(groups.count, dtype=np.int64), groups.member_of >= 0
    np.maximum.at(end, groups.member_of[inside], period[inside])
    wanted = groups.sum((shown & (period == end[groups.member_of])) * 1.0) > 0
    # Values that were really drawn, so that whole counts have whole quantiles.
    ranks = np.maximum(np.ceil(levels * draws - 1e-9).astype(int) - 1, 0)
    values = np.zeros((groups.count, len(levels)))
    for part in batches(int(wanted.sum()), draws, _DRAWS_AT_ONCE):
        these = np.flatnonzero(wanted)[part]
        values[these] = np.sort(tallies.draws(groups.take(these)), axis=1)[:, ranks]
    return end, wanted, values

"""The past dates to replay, as ordinals."""

from dataclasses import replace

import numpy as np

from groud.backtesting.replay import Replays
from groud.errors import InputError, name_some
from groud.prepare.delays.arrivals import iso, read_as_of
from groud.prepare.delays.timeline import Timeline

# By period: the complete ones that a replay should have to learn from, and the widest gap between
# replays, since recent ones say most about today's.
_SETTLED = {"day": 14, "week": 8}
_WIDEST_STEP = {"day": 15, "week": 4}


def replay_dates(wanted: int | tuple[str, ...], replays: Replays, timeline: Timeline) -> list[int]:
    """`wanted` is how many, or which. `timeline` is that of the present nowcast."""
    latest = timeline.as_of - replays.wait
    if isinstance(wanted, int):
        return _evenly_spaced(wanted, latest, replays, timeline)
    days = sorted({_day(it, replays) for it in wanted})
    if late := [iso(day) for day in days if day > latest]:
        raise InputError(
            f"The final counts for {name_some(late)} are not in by {iso(timeline.as_of)}. With a "
            f"--max-delay of {replays.settings.max_delay}, the last date that can be replayed is "
            f"{iso(latest)}."
        )
    return days


def delay_to_replay(chosen: int, timeline: Timeline) -> int:
    """The longest delay that groud chose, or a shorter one if the history cannot test that."""
    room = len(timeline) - _SETTLED[timeline.period]
    return chosen if 2 * chosen <= room else max(room // 3, 1)


def _day(spelled: str, replays: Replays) -> int:
    try:
        return read_as_of(replays.arrivals, replace(replays.settings, as_of=spelled))
    except InputError:
        raise InputError(
            f"--dates cannot hold {spelled!r}: give dates such as 2024-03-31, weeks such as "
            "2024-W13, or how many dates to replay."
        ) from None


def _evenly_spaced(count: int, latest: int, replays: Replays, timeline: Timeline) -> list[int]:
    length = 1 if timeline.daily else 7
    longest = replays.wait // length
    needed = 2 * longest + _SETTLED[timeline.period]
    if (room := len(timeline) - needed) < 0:
        raise InputError(
            f"The history is too short to backtest. It covers {timeline.length(len(timeline))}, "
            f"and a --max-delay of {longest} needs {needed}: enough to learn the delays, and then "
            "to see a nowcast's counts come in. Add earlier reports, or lower --max-delay."
        )
    step = int(np.clip(room // max(count - 1, 1), 1, _WIDEST_STEP[timeline.period]))
    if timeline.daily and step % 7 == 0:  # every replay would fall on one weekday
        step -= 1
    days = latest - length * np.arange(0, room + 1, step)[:count]
    if timeline.daily:  # nowcasts are made when there is news
        releases = np.unique(replays.arrivals.known_on)
        released = releases[np.searchsorted(releases, days, "right").clip(1) - 1]
        days = np.where(np.abs(days - released) < 7, released, days)
    return [int(day) for day in np.unique(days)]

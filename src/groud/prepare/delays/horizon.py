"""The longest delay that a nowcast allows for, and whether the history can support it."""

import numpy as np

from groud.arrays import Floats
from groud.errors import InputError
from groud.prepare.delays.arrivals import Arrivals, iso
from groud.prepare.delays.timeline import Placed, Timeline
from groud.prepare.log import Log

LEFT_BEYOND = 0.01  # the share of the reports that a chosen delay may leave out
_MUCH_BEYOND = 0.05
_FEWEST_COMPLETE = 3  # periods whose reports are all in
# By period: the longest delay that is chosen unasked, how far back delays are looked at, and the
# complete periods that it takes to learn them well.
_LONGEST = {"day": 180, "week": 52}
_LOOK_BACK = {"day": 365, "week": 104}
_ENOUGH_COMPLETE = {"day": 14, "week": 8}


def choose_max_delay(timeline: Timeline, placed: Placed, log: Log) -> int:
    """The shortest delay from which the count stays close to where it is last seen to be."""
    visible = min(len(timeline) // 2, _LONGEST[timeline.period])
    known = _share_known(timeline, placed, max(visible, 1))
    unsettled = np.flatnonzero(np.abs(1 - known) > LEFT_BEYOND)
    chosen = max(int(unsettled[-1]) + 1 if len(unsettled) else 0, 1)
    log.note(
        "max-delay-chosen",
        f"Chose --max-delay {chosen}: after {timeline.length(chosen)}, counts are within "
        f"{LEFT_BEYOND:.0%} of those after {max(visible, 1)}, the longest delay looked at.",
    )
    if chosen > 0.8 * visible:
        log.warn(
            "max-delay-unsure",
            f"Counts were still changing after {timeline.length(chosen - 1)}, and the history "
            "shows little beyond that. The final counts may differ from these estimates. Use a "
            "longer history, or set --max-delay.",
        )
    return chosen


def share_beyond(timeline: Timeline, placed: Placed, max_delay: int, log: Log) -> float:
    """Of the cases on complete dates, net of removals. Later reports may yet add to it."""
    end = len(timeline) - 1 - max_delay
    complete = (placed.event < end) & (placed.event >= max(end - _LOOK_BACK[timeline.period], 0))
    total = placed.added[complete].sum()
    share = placed.added[complete & (placed.delay > max_delay)].sum() / total if total > 0 else 0
    if abs(share) > _MUCH_BEYOND:
        log.warn(
            "beyond-max-delay",
            f"{beyond_in_words(timeline.length(max_delay), share)} The estimates leave such "
            "reports out, so recent dates do not compare with older ones. Raise --max-delay.",
        )
    return float(share)


def beyond_in_words(delay: str, share: float) -> str:
    if share == 0:
        return f"No report has changed a count after more than {delay}."
    size = f"{abs(share):.1%}" if abs(share) >= 0.0005 else "under 0.1%"
    if share < 0:
        return f"After more than {delay}, removals have lowered the counts by {size}."
    return f"Of the cases on older dates, {size} were reported after more than {delay}."


def check_history(
    arrivals: Arrivals, timeline: Timeline, placed: Placed, max_delay: int, log: Log
) -> None:
    complete, table = len(timeline) - max_delay, arrivals.table
    if complete < _FEWEST_COMPLETE:
        start = placed.event == placed.event[placed.event >= 0].min()
        most = len(timeline) - _FEWEST_COMPLETE
        raise InputError(
            f"The history is too short. It covers {timeline.length(len(timeline))}, from "
            f"{timeline.label(0)} ({table.place(start)}) to {iso(timeline.as_of)}, and a "
            f"--max-delay of {max_delay} needs {max_delay + _FEWEST_COMPLETE}. Add earlier releases"
            + (f", or lower --max-delay to {most} or less." if most > 0 else ".")
        )
    since = int((placed.event + placed.delay).max())
    if len(timeline) - 1 - since > max_delay and not placed.released(len(timeline))[since:].all():
        last = arrivals.known_on == arrivals.known_on.max()
        raise InputError(
            f"The last report is of {iso(arrivals.known_on.max())} ({table.place(last)}), more "
            f"than --max-delay before {iso(timeline.as_of)}, so nothing tells of the dates to "
            "estimate. Give an earlier --as-of, or add the later reports."
        )
    if complete < _ENOUGH_COMPLETE[timeline.period]:
        log.warn(
            "history-short",
            f"Only {timeline.length(complete)} can be followed for all of --max-delay, so the "
            "delays are poorly known, and the intervals may be too narrow.",
        )


def _share_known(timeline: Timeline, placed: Placed, longest: int) -> Floats:
    """By delay, of the count at the longest. A chain ladder, since recent dates are cut short."""
    dates = min(len(timeline), _LOOK_BACK[timeline.period] + longest)
    event = placed.event - (len(timeline) - dates)
    used = (event >= 0) & (placed.delay <= longest)
    cell = event[used] * (longest + 1) + placed.delay[used]
    added = np.bincount(cell, placed.added[used], dates * (longest + 1))
    so_far = added.reshape(dates, -1).cumsum(axis=1)
    seen = np.add.outer(np.arange(dates), np.arange(1, longest + 1)) < dates
    before, after = (so_far[:, :-1] * seen).sum(axis=0), (so_far[:, 1:] * seen).sum(axis=0)
    kept = np.divide(before, after, out=np.ones(longest), where=after > 0)
    return np.append(np.cumprod(kept[::-1])[::-1], 1)

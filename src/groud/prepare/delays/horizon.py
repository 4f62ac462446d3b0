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
_USUAL_PAUSE = {"day": 7, "week": 2}  # between releases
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
    _check_silence(arrivals, timeline, placed, max_delay, log)
    if complete < _ENOUGH_COMPLETE[timeline.period]:
        log.warn(
            "history-short",
            f"Only {timeline.length(complete)} can be followed for all of --max-delay, so the "
            "delays are poorly known, and the intervals may be too narrow.",
        )


def _check_silence(
    arrivals: Arrivals, timeline: Timeline, placed: Placed, max_delay: int, log: Log
) -> None:
    """A long time without reports at the end: the file is stale, or its last date mistyped."""
    end, known, released = len(timeline) - 1, arrivals.known_on, placed.released(timeline)
    before = np.flatnonzero(placed.reports(timeline)[:-1])
    if not len(before) or end - before[-1] <= max(max_delay, _USUAL_PAUSE[timeline.period]):
        return
    last = f"{iso(known.max())} ({arrivals.table.place(known == known.max())})"
    silence = timeline.length(end - 1 - int(before[-1]))
    fact = f"Nothing was reported for {silence} before {iso(timeline.as_of)}."
    if not released[-2]:
        raise InputError(
            f"{fact} That is too long to tell anything of the dates to estimate. The last report "
            f"is of {last}. Mend it if it is mistyped, give an earlier --as-of, or add the "
            "missing releases."
        )
    log.warn("reports-stopped", f"{fact} They were taken to have had no cases to report.")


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

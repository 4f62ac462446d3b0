"""Reports that are missing from the end of a triangle, and would pass for a decline."""

from collections.abc import Iterator, Sequence

import numpy as np

from groud.arrays import Floats
from groud.errors import Notice, counted, name_some
from groud.model.triangle import WEEK, Triangle

_ALIKE_RELEASES = 3
_THIN = 0.2  # of the least of those
_LEAST_MISSED = 15  # reports; chance leaves out fewer
_SHARE_WEEKS = 4


def last_is_thin(reports: Floats, daily: bool) -> bool:
    """Whether the last period has only a few reports, against the last releases on its weekday."""
    alike = reports[:: -WEEK if daily else -1][1:]
    alike = alike[alike > 0][:_ALIKE_RELEASES]
    if len(alike) < _ALIKE_RELEASES or np.median(alike) < _LEAST_MISSED:
        return False
    return bool(0 < reports[-1] < _THIN * alike.min())


def silent_areas(triangle: Triangle, ids: Sequence[str]) -> Iterator[Notice]:
    """Silences are measured in all areas' reports, so that a day without a release is none."""
    reports = np.zeros((len(ids), triangle.dates))
    for delay in range(min(triangle.max_delay + 1, triangle.dates)):
        cells = triangle.increments[:, :, : triangle.dates - delay, delay]
        reports[:, delay:] += np.abs(cells).sum(axis=1)
    reports *= triangle.released
    own, whole = reports.cumsum(axis=1), reports.sum(axis=0).cumsum()
    dates, areas = np.arange(triangle.dates), np.arange(len(ids))
    latest = np.maximum.accumulate(np.where(reports > 0, dates, 0), axis=1)
    silence, last = (whole - whole[latest]) * (own > 0), latest[:, -1]
    longest_before = (silence * (dates <= last[:, None])).max(axis=1)
    start = np.maximum(last - _SHARE_WEEKS * (1 if triangle.weekday is None else WEEK), 0)
    share = (own[areas, last] - own[areas, start]) / np.maximum(whole[last] - whole[start], 1)
    silent = (share * silence[:, -1] >= _LEAST_MISSED) & (silence[:, -1] > 2 * longest_before)
    if names := [ids[at] for at in np.flatnonzero(silent).tolist()]:
        fact = f"Reports have stopped from {counted(len(names), 'area')}, while others go on"
        advice = (
            "That is read as few cases, so if reports are held up there, those estimates and "
            "trends are wrong, and the total is too low. Check that the last releases are whole."
        )
        message = f"{fact}: {name_some(names)}. {advice}"
        yield Notice("area-silent", message, "warning", f"{fact}. {advice}", tuple(names))

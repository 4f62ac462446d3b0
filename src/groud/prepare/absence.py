"""What a combination of area, period and stratum without a row means, where nobody has said.

A gap inside a series is a missing report. So is a lacking end, unless the area's people are found
in its neighbours, as after a split or a merger. A file that may omit its zeros is refused.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from groud.arrays import Bools, Floats, Ints, Sparse
from groud.errors import InputError

CHOICES = (
    "Say what an absent row means: --absent zero (no case), --absent missing (unknown, and to be "
    "estimated) or --absent skip (it did not exist)."
)
# Where this many zeros are due, a file that lists them has none only one time in twenty.
_ZEROS_DUE = 3
# What one side of a redrawn border gains, over what the other loses, at least.
_CONSERVED_PEOPLE, _CONSERVED_CASES = 0.85, 0.5
_ONE_SPLIT = 4  # areas, at most
# A change in size is abrupt beyond so many standard deviations, and this share.
_ABRUPT_SDS, _ABRUPT_LEAST = 4, 0.02
# Reports seldom go missing for so many periods on end by chance.
_LONG_ABSENCE = 3
# Doubt about no more areas than this, or no greater share of any period's rows, stops nothing.
_FEW_AREAS, _FEW_ROWS = 2, 0.02


@dataclass(frozen=True)
class Grid:
    """The table as areas × periods × strata."""

    listed: Bools
    counts: Floats  # NaN unless listed and exact
    exposure: Floats | None
    adjacency: Sparse  # of the areas
    describe: Callable[[Bools], str]  # such as "3 rows, such as A in 2021"


def omits_zeros(counts: Floats) -> bool:
    """Whether there is no zero among counts so small that some are due, by Chao's lower bound."""
    zeros, ones, twos = (int(np.count_nonzero(counts == value)) for value in range(3))
    return not zeros and ones * (ones - 1) / (2 * (twos + 1)) >= _ZEROS_DUE


def missing_by_default(grid: Grid) -> Bools:
    """The absent cells that are missing reports. The others did not exist."""
    absent = ~grid.listed
    _refuse_omitted_zeros(grid)
    if absent.sum() > grid.listed.sum():
        raise InputError(f"Most rows are absent: {grid.describe(absent)}. {CHOICES}")
    due = absent & _existing(grid)[:, :, None] & _in_use(grid.listed)
    in_area = grid.listed.any(axis=1, keepdims=True)
    if _matters(unheard := due & ~in_area):
        raise InputError(
            f"Some areas never have a row for some strata: {grid.describe(unheard)}. {CHOICES}"
        )
    return np.asarray(due & in_area)


def inside_series(listed: Bools) -> Bools:
    """Areas × periods × strata: the periods from each area's first to its last, in its strata."""
    span = _within_span(np.asarray(listed.any(axis=2)))
    return np.asarray(span[:, :, None] & listed.any(axis=1, keepdims=True) & _in_use(listed))


def _in_use(listed: Bools) -> Bools:
    """Periods × strata, since a stratum may be introduced or retired."""
    return _within_span(np.asarray(listed.any(axis=0)).T).T


def _refuse_omitted_zeros(grid: Grid) -> None:
    absent, doubtful = ~grid.listed, np.full(grid.listed.shape[2], omits_zeros(grid.counts))
    for stratum in range(len(doubtful)):
        counts = grid.counts[:, :, stratum][grid.listed[:, :, stratum]]
        rare = 2 * len(counts) < absent[:, :, stratum].size and np.isin(counts, (1, 2)).all()
        doubtful[stratum] |= rare or omits_zeros(counts)
    if (absent & doubtful).any():
        raise InputError(
            "The counts are small but never zero, so rows without a case may have been left out: "
            f"{grid.describe(absent & doubtful)}. {CHOICES}"
        )


def _matters(cells: Bools) -> bool:
    areas, share = cells.any(axis=(1, 2)).sum(), cells.mean(axis=(0, 2)).max()
    return bool(areas > _FEW_AREAS and share > _FEW_ROWS)


def _within_span(listed: Bools) -> Bools:
    """From the first to the last that is listed, along each row."""
    since = np.logical_or.accumulate(listed, axis=1)
    return np.asarray(since & np.logical_or.accumulate(listed[:, ::-1], axis=1)[:, ::-1])


def _existing(grid: Grid) -> Bools:
    """Areas × periods: whether the area was there to report."""
    listed = np.asarray(grid.listed.any(axis=2))
    span = _within_span(listed)
    if span.all():
        return span
    longest_gap = np.diff(np.nonzero(listed)[1]).max(initial=1) - 1
    ends = _ends(grid, span)
    has_people = grid.exposure is not None
    balanced = ends["balance"] >= (_CONSERVED_PEOPLE if has_people else _CONSERVED_CASES)
    # Where reports go missing anyway, one area's absence can offset another's by chance.
    long = max(_LONG_ABSENCE, longest_gap + 1)
    no_chance = (ends["longest"] >= long) | (balanced.all() and not longest_gap)
    exact = has_people & (ends["balance"] >= 1 - _ABRUPT_LEAST)
    redrawn = exact | (balanced & no_chance)
    tangled = ~redrawn & ends["is_lesser"] & (ends["away"] >= long)
    tangled |= redrawn & ~exact & (ends["longest"] < long) & (ends["members"] > _ONE_SPLIT)
    # A clinic can open or close, as a population cannot.
    unsure = ~redrawn & (not has_people) & (ends["away"] > max(longest_gap, 1))

    def cells(which: pd.Series) -> Bools:
        found = np.zeros(listed.shape, dtype=bool)
        for end in ends[which].itertuples():
            found[end.area, end.start : end.start + end.away] = True
        return found

    if tangled.any() or _matters(cells(unsure)[:, :, None]):
        raise InputError(
            "Some areas start late or end early, and may or may not have existed then: "
            f"{grid.describe(cells(tangled | unsure)[:, :, None] & ~grid.listed)}. {CHOICES} "
            "--absent gaps takes only the rows inside a series for missing, and skips its ends."
        )
    return span | cells(~redrawn & ~unsure)


def _ends(grid: Grid, span: Bools) -> pd.DataFrame:
    """A row for each `area` that is `away` for so many first or last periods, from `start`.

    The areas around it that come, go or change in size at that moment are its cluster's `members`.
    `balance` is the lesser of their gains and losses over the greater, `is_lesser` tells the area's
    side, and `longest` is the longest that any is away.
    """
    periods = span.shape[1]
    first, end = span.argmax(axis=1), periods - span[:, ::-1].argmax(axis=1)
    amounts = grid.counts if grid.exposure is None else grid.exposure
    known = ~np.isnan(amounts).all(axis=2)
    sizes = pd.DataFrame(np.where(known, np.nansum(amounts, axis=2), np.nan))
    before, after = sizes.ffill(axis=1).to_numpy(), sizes.bfill(axis=1).to_numpy()
    found = []
    for border in np.setdiff1d([first, end], [0, periods]).tolist():
        away = np.select([first == border, end == border], [border, periods - border], 0)
        shift = _shifts(before[:, border - 1], after[:, border], away > 0, grid.exposure is None)
        area = np.flatnonzero((away > 0) | (shift != 0))
        cluster, shift = _clusters(grid.adjacency, area), shift[area]
        gain, loss = (
            np.bincount(cluster, np.maximum(side, 0))[cluster] for side in (shift, -shift)
        )
        lesser = np.minimum(gain, loss)
        columns = {
            "area": area,
            "start": np.where(first[area] == border, 0, border),
            "away": away[area],
            "members": np.bincount(cluster)[cluster],
            "balance": lesser / np.where(lesser > 0, np.maximum(gain, loss), 1),
            "is_lesser": (lesser > 0) & ((shift > 0) == (gain < loss)),
            "longest": pd.Series(away[area]).groupby(cluster).transform("max"),
        }
        found.append(pd.DataFrame(columns)[away[area] > 0])
    return pd.concat(found, ignore_index=True)


def _shifts(before: Floats, after: Floats, moves: Bools, are_counts: bool) -> Floats:
    """Each area's gain beyond the common growth, if it comes, goes or changes abruptly; or 0."""
    stays = (before > 0) & (after > 0) & ~moves
    growth = np.log(after[stays] / before[stays])
    trend = np.median(growth) if len(growth) else 0.0
    sd = 1.4826 * np.median(np.abs(growth - trend)) if len(growth) else 0.0
    if are_counts:
        sd = np.sqrt(sd**2 + 1 / before[stays] + 1 / after[stays])
    changed = moves.copy()
    changed[stays] = np.abs(growth - trend) > np.maximum(_ABRUPT_SDS * sd, _ABRUPT_LEAST)
    return np.where(changed, np.nan_to_num(after) - np.exp(trend) * np.nan_to_num(before), 0)


def _clusters(adjacency: Sparse, members: Ints) -> Ints:
    """Numbers the members that touch or share a neighbour. An island may lie anywhere."""
    links = adjacency[members]
    if not np.diff(links.indptr).all():
        return np.zeros(links.shape[0], dtype=np.int64)
    around = links + sparse.eye_array(adjacency.shape[0], format="csr")[members]
    return np.asarray(connected_components(around @ around.T, directed=False)[1])

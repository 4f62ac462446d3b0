"""Groups and clusters of areas whose reports are far from those just across their border.

Groups come from the user's columns and ids, and are tested over all periods and in each. Clusters
are the connected areas above or below some level. The counts chose their borders, so they must
clear a bar that rises with the length of the border.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from groud.arrays import Bools, Floats, Ints, Sparse
from groud.diagnostics.autocorrelation import LEAST_AREAS
from groud.diagnostics.baseline import by_cell, from_covariates
from groud.diagnostics.borders import LEAST_STEP, Borders, Step
from groud.diagnostics.check import Check
from groud.diagnostics.contrasts import contrast, p_of_greatest, score_limit
from groud.diagnostics.departure_words import Departure, departure_check
from groud.diagnostics.labels import LEAST_OVERLAP, Grouping, find_groupings
from groud.prepare.problem import Problem

_FALSE_ALARMS = 0.01  # per map
_COST_OF_CHOICE = 1.2  # in squared score, for each area along a cluster's border
_LEAST_CLUSTER = 3  # areas
_LEAST_CLUSTER_STEP = np.log(3.5)
_LEVEL_GAP = 0.7  # between the log levels at which clusters are cut
_MOST_LEVELS = 8
_MOST_SUSPECTS = 100  # of each grouping


@dataclass(frozen=True)
class Suspect:
    grouping: Grouping | None  # None for a cluster
    areas: Ints
    inner: Ints  # with `outer`, the pairs of neighbours across its border
    outer: Ints
    borders: Borders
    period: int | None  # None for all together

    def step(self, taken: Bools | None = None) -> Step | None:
        """Its step against the areas that are not `taken`, less what choosing it could explain."""
        free = slice(None) if taken is None else ~taken[self.inner] & ~taken[self.outer]
        step = self.borders.step(self.inner[free], self.outer[free], self.period or 0)
        if step is None or self.grouping is not None:
            return step
        if step.abrupt < _LEAST_CLUSTER_STEP:
            return None
        return replace(step, score=max(step.score**2 - _COST_OF_CHOICE * step.areas, 0) ** 0.5)


def departing_groups(
    problem: Problem, rows: Ints, expected: Floats, adjacency: Sparse
) -> Check | None:
    cells = by_cell(problem, rows, problem.low[rows], problem.high[rows], expected)
    counted = cells[2].any(axis=1)
    inner = np.repeat(np.arange(len(counted), dtype=np.int32), np.diff(adjacency.indptr))
    linked = counted[inner] & counted[adjacency.indices]
    inner, outer = inner[linked], adjacency.indices[linked].astype(np.int32)
    size = int(np.count_nonzero(np.bincount(inner)))
    if size < LEAST_AREAS:
        return None
    views = _views(cells, inner, outer)
    tests = size  # for the clusters
    candidates: list[tuple[Grouping | None, Ints, list[Borders]]] = []
    for grouping in find_groupings(problem):
        codes, column = grouping.codes, grouping.column
        modelled = any(
            column in used for used in (*problem.design.variables, *problem.reporting.variables)
        )
        # Scattered numbers are measurements, and a scattered term of a formula is a covariate.
        numeric = all(name.lstrip("-")[:1].isdigit() for name in grouping.names[:20] if name)
        if (modelled or numeric) and not (
            grouping.declared or _hangs_together(codes, inner, outer)
        ):
            continue
        own = views
        if modelled:  # its own terms would explain any departure away
            plain = by_cell(problem, rows, from_covariates(problem, rows, without=column))
            own = _views(np.concatenate([cells[:2], plain]), inner, outer)
        candidates.append((grouping, codes, own))
        tests += len(grouping.names) * sum(view.cells.shape[2] for view in own)
    candidates += [(None, codes, views[:1]) for codes in _clusters(views[0], inner, outer)]

    freedom = size / 2
    limit = score_limit(_FALSE_ALARMS, tests, freedom)
    steps = [
        (step.score, suspect)
        for candidate in candidates
        for suspect in _suspects(*candidate, inner, outer, limit)
        if (step := suspect.step())
    ]
    steps.sort(key=lambda item: -item[0])
    greatest = steps[0][0] if steps else 0.0
    p_value = p_of_greatest(greatest, tests, freedom)
    found = _strongest([suspect for score, suspect in steps if score > limit], cells, limit)
    return departure_check(problem, found, greatest, p_value)


def _views(cells: Floats, inner: Ints, outer: Ints) -> list[Borders]:
    """All periods together and, in a panel, each."""
    whole = Borders(cells.sum(axis=2, keepdims=True), inner, outer)
    return [whole, Borders(cells, inner, outer)] if cells.shape[2] > 1 else [whole]


def _hangs_together(codes: Ints, inner: Ints, outer: Ints) -> bool:
    """Whether neighbours share a group far more often than any two areas do."""
    by_chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    return bool((codes[inner] == codes[outer]).mean() - by_chance > 0.3 * (1 - by_chance))


def _clusters(borders: Borders, inner: Ints, outer: Ints) -> Iterator[Ints]:
    """For each of a few levels, the connected areas that lie on the same side of it."""
    low, high, due = borders.cells[:, :, 0]
    counts, size = np.clip(due, low, high), len(due)
    # Small counts borrow from their neighbours: about as much as one case tells.
    damped = 1 / (1 + borders.spread**2 * due)
    near, due_near = (np.bincount(inner, (part * damped)[outer], size) for part in (counts, due))
    around = (near + counts * damped + 0.5) / (due_near + due * damped + 0.5)
    borrowed = 2 / (1 + counts / 3)
    level = np.log(
        (counts + borrowed * np.minimum(around, 1)) / (due + borrowed / np.maximum(around, 1))
    )
    steep = level[outer] - level[inner] > LEAST_STEP
    least, most = np.partition(level[due > 0], [1, -2])[[1, -2]]
    cuts = np.linspace(least, most, min(int((most - least) / _LEVEL_GAP), _MOST_LEVELS) + 2)[1:-1]
    for above in level > cuts[:, None]:
        same = above[inner] == above[outer]
        if np.count_nonzero(steep & ~same) < _LEAST_CLUSTER:
            continue
        starts = np.concatenate([[0], np.bincount(inner[same], minlength=size).cumsum()])
        entries = np.ones(same.sum()), outer[same], starts.astype(outer.dtype)
        links = sparse.csr_array(entries, shape=(size, size))
        yield connected_components(links, connection="strong")[1]


def _suspects(
    grouping: Grouping | None,
    codes: Ints,
    views: list[Borders],
    inner: Ints,
    outer: Ints,
    limit: float,
) -> Iterator[Suspect]:
    """A quick look at all groups at once, which leaves few for the full test."""
    members = np.bincount(codes)
    # Of two sides of a border, it is the smaller that departs.
    eligible = (members >= (2 if grouping else _LEAST_CLUSTER)) & (members <= len(codes) / 2)
    if grouping is not None:
        eligible &= np.array(grouping.names, dtype=object) != ""
    own = codes[inner]
    across = np.flatnonzero(eligible[own] & (own != codes[outer]))
    if not len(across):
        return
    across = across[np.argsort(own[across], kind="stable")]
    inner, outer = inner[across], outer[across]
    starts = np.flatnonzero(np.diff(own[across], prepend=-1))
    groups, lengths = own[across[starts]], np.diff(starts, append=len(across))
    for by_period, borders in enumerate(views):
        sums = np.add.reduceat(borders.all_terms.take(across, axis=1), starts, axis=1)
        step = abs(borders.log_ratio(sums))
        steep = np.flatnonzero((step > LEAST_STEP).any(axis=1))
        if not len(steep):
            continue
        step, pairs_of = step[steep], lengths[steep]
        along = np.isin(codes[inner], groups[steep])
        pairs = borders.pairs(inner[along], outer[along])
        deviance = contrast(np.add.reduceat(pairs, pairs_of.cumsum() - pairs_of, axis=1))[1]
        # The most that a squared score could be, were all pairs independent.
        noise = (borders.spread / (step + 1e-9)) ** 2 / pairs_of[:, None]
        most = 1 / (1 / (deviance + 1e-9) + noise)
        if grouping is None:
            most -= _COST_OF_CHOICE * pairs_of[:, None]
        places, periods = np.nonzero((step > LEAST_STEP) & (most > limit**2))
        for at in np.argsort(-most[places, periods], kind="stable")[:_MOST_SUSPECTS]:
            place, period = steep[places[at]], int(periods[at]) if by_period else None
            border = slice(starts[place], starts[place] + lengths[place])
            areas = np.flatnonzero(codes == groups[place])
            yield Suspect(grouping, areas, inner[border], outer[border], borders, period)


def _strongest(suspects: list[Suspect], cells: Floats, limit: float) -> list[Departure]:
    """A departure also shows in its neighbours and its parts, so each found is then left out."""
    taken = np.zeros(cells.shape[1:], dtype=bool)
    found = []
    # A small cluster easily has the clearest step, but a named group tells the user more.
    size = next((len(suspect.areas) for suspect in suspects if suspect.grouping), 0)
    for suspect in sorted(suspects, key=lambda it: not it.grouping and len(it.areas) < size):
        if taken[suspect.areas][:, _periods(suspect)].any(axis=1).mean() > 0.5:
            continue
        if any(_explains(other, suspect, len(taken), limit) for other in suspects):
            continue
        # A cluster that is nearly a named group is that group.
        alike = [
            other
            for other in suspects
            if other.grouping and _overlap(other.areas, suspect.areas) > _least_overlap(suspect)
        ]
        alike.sort(key=lambda other: not (other.grouping and other.grouping.declared))
        views = [other for other in alike if np.array_equal(other.areas, alike[0].areas)]
        views = _plainest(views or [suspect])
        steps = [(view, view.step(taken[:, _periods(view)].max(axis=1))) for view in views]
        kept = [(view, step) for view, step in steps if step and step.score > limit]
        kept = [(view, step) for view, step in kept if step.size * kept[0][1].size > 0]
        if not kept:
            continue
        for view, _ in kept:
            taken[view.areas, _periods(view)] = True
        first, factor = kept[0][0], float(np.exp(np.median([step.size for _, step in kept])))
        periods = sorted({view.period for view, _ in kept if view.period is not None})
        largest_first = first.areas[np.argsort(-cells[2, first.areas].sum(axis=1), kind="stable")]
        found.append(Departure(first.grouping, largest_first, tuple(periods), factor))
    return found


def _explains(other: Suspect, suspect: Suspect, size: int, limit: float) -> bool:
    """Whether `other`, a neighbour, departs without `suspect`, and not the other way round."""
    if other is suspect or other.period != suspect.period:
        return False
    if not suspect.grouping or other.grouping is not suspect.grouping:
        return False

    def stands(one: Suspect, without: Suspect) -> bool:
        step = one.step(np.bincount(without.areas, minlength=size) > 0)
        return step is not None and step.score > limit

    most = np.isin(suspect.outer, other.areas).mean() > 0.5
    return bool(most) and stands(other, suspect) and not stands(suspect, other)


def _plainest(views: list[Suspect]) -> list[Suspect]:
    """A group that departs over all periods together needs no list of them."""
    return [view for view in views if view.period is None][:1] or views


def _periods(suspect: Suspect) -> slice:
    return slice(None) if suspect.period is None else slice(suspect.period, suspect.period + 1)


def _least_overlap(suspect: Suspect) -> float:
    return LEAST_OVERLAP if suspect.grouping is None else 0.95


def _overlap(first: Ints, second: Ints) -> float:
    if first[0] > second[-1] or second[0] > first[-1]:
        return 0.0
    shared = len(np.intersect1d(first, second, assume_unique=True))
    return shared / (len(first) + len(second) - shared)

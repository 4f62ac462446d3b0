"""A figure that is quoted several times is one doubt, unless `study` says otherwise."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from groud.model.evidence.collection import KINDS
from groud.prepare.problem import Anchor, Problem

_SHARED = 0.9  # of a range that several places have in common; they need not have the same rate


def one_doubt_each(problem: Problem) -> list[Anchor]:
    """The user's anchors. Taken as separate studies, a repeated range's error would average out."""
    kept, alike = [], defaultdict(list)
    for anchor in problem.anchors:
        if anchor.study is None and anchor.has_error:
            alike[anchor.claim].append(anchor)
        else:
            kept.append(anchor)
    for figure, same in alike.items():
        same = _over_all_periods(problem, same)
        kept += [_in_study(it, f"\0{figure}") for it in same] if len(same) > 1 else same
    return kept


def _over_all_periods(problem: Problem, same: list[Anchor]) -> list[Anchor]:
    """One rate for the same areas in several periods is their overall rate, which may yet drift."""
    if KINDS[same[0].kind].on_counts or len(same) == 1:
        return same
    by_place = defaultdict(list)
    for anchor in same:
        by_place[np.unique(problem.series[anchor.rows]).tobytes()].append(anchor)
    joined = []
    for some in by_place.values():
        # Small samples agree by chance, though hardly in every period.
        if len(some) > 1 and (some[0].interval or len(some) == len(problem.periods) > 2):
            rows = np.unique(np.concatenate([anchor.rows for anchor in some]))
            some = [replace(some[0], rows=rows, repeated=True)]
        joined += some
    return joined


def _in_study(anchor: Anchor, study: str) -> Anchor:
    if not anchor.interval:
        return anchor
    lower, upper = (anchor.value + _SHARED * (end - anchor.value) for end in anchor.interval)
    return replace(anchor, study=study, shared=(lower, upper), repeated=True)

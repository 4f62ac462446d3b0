"""Which anchors to hold out together, and which may be used to predict them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from groud.arrays import Bools, Ints
from groud.prepare.problem import Anchor, Problem
from groud.validation.scores import FEWEST_UNITS


@dataclass(frozen=True)
class Fold:
    """Places in `Problem.anchors`."""

    held: tuple[int, ...]
    training: tuple[int, ...]
    layer: int  # folds of one layer hold no row twice


def anchor_units(problem: Problem) -> Ints:
    """Number the anchors, with one number for those on the same areas.

    Audits of one area in several periods are one piece of evidence on how well other areas are
    predicted. Anchors on the whole map, such as yearly totals, differ by period instead.

    One figure that a study quotes for several places is one piece too. So are all the ranges of a
    study, which share an error, unless that leaves too few pieces for a verdict.
    """
    numbers: dict[tuple[bool, bytes], int] = {}
    units = []
    for anchor in problem.anchors:
        nodes = np.unique(problem.node[anchor.rows])
        whole_map = len(nodes) == len(problem.graph.ids)
        places = np.unique(problem.period[anchor.rows]) if whole_map else nodes
        units.append((whole_map, places.astype(">i8").tobytes()))
    for unit in sorted(set(units)):  # by id, so that the order of rows changes no fold
        numbers[unit] = len(numbers)
    anchors = problem.anchors
    figures = [(it.study, it.claim) if it.study and it.has_error else None for it in anchors]
    by_figure = _merged(np.array([numbers[unit] for unit in units], dtype=np.int64), figures)
    by_study = _merged(by_figure, [_shared_error(anchor) for anchor in anchors])
    return by_study if len(np.unique(by_study)) >= FEWEST_UNITS else by_figure


def split_studies(anchors: Sequence[Anchor], units: Ints) -> list[str]:
    """The studies whose anchors help to predict each other, although they share an error."""
    units_of = defaultdict(set)
    for anchor, unit in zip(anchors, units, strict=True):
        units_of[_shared_error(anchor)].add(unit)
    return sorted(study for study, own in units_of.items() if study and len(own) > 1)


def _shared_error(anchor: Anchor) -> str | None:
    return anchor.study if anchor.interval else None


def _merged(units: Ints, keys: Sequence[Hashable]) -> Ints:
    """Join the units that have a key in common. None is no key."""
    first: dict[Hashable, int] = {}
    pairs = zip(units, keys, strict=True)
    others = [unit if key is None else first.setdefault(key, unit) for unit, key in pairs]
    links = sparse.coo_array((np.ones(len(units)), (units, others)), shape=(units.max() + 1,) * 2)
    return np.asarray(connected_components(links, directed=False)[1][units], dtype=np.int64)


def make_folds(problem: Problem, units: Ints, count: int, rng: np.random.Generator) -> list[Fold]:
    """Folds whose training anchors share no row with the held ones.

    A regional total holds the truth of each audited area inside it, so neither may help to predict
    the other. A fold that is left with no evidence on the level is dropped.
    """
    members = defaultdict(list)
    for place, unit in enumerate(units):
        members[int(unit)].append(place)
    rows = {
        unit: np.concatenate([problem.anchors[at].rows for at in places])
        for unit, places in sorted(members.items())
    }
    folds = []
    for number, layer in enumerate(_layers(rows, len(problem.table))):
        for part in np.array_split(rng.permutation(layer), min(count, len(layer))):
            hidden = np.zeros(len(problem.table), dtype=bool)
            hidden[np.concatenate([rows[unit] for unit in part])] = True
            training = tuple(
                at for at, anchor in enumerate(problem.anchors) if not hidden[anchor.rows].any()
            )
            if training or problem.settings.rate is not None:
                held = tuple(at for unit in part for at in members[unit])
                folds.append(Fold(held, training, number))
    return folds


def _layers(rows: dict[int, Ints], size: int) -> list[list[int]]:
    """Sort units into sets that do not overlap, so that holding out some leaves the others."""
    layers: list[list[int]] = []
    covered: list[Bools] = []
    for unit in sorted(rows, key=lambda unit: len(rows[unit])):
        free = next((at for at, taken in enumerate(covered) if not taken[rows[unit]].any()), None)
        if free is None:
            free = len(layers)
            layers.append([])
            covered.append(np.zeros(size, dtype=bool))
        layers[free].append(unit)
        covered[free][rows[unit]] = True
    return layers

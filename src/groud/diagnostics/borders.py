"""The step in reports across the border of a group of areas.

Only pairs of neighbours are compared, so a smooth pattern, however strong, makes a small step. The
pairs are pooled by Mantel and Haenszel's ratio, with weights that bound what one pair can do.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from groud.arrays import Floats, Ints, batches
from groud.diagnostics.contrasts import contrast, ordinary_change

LEAST_STEP = np.log(3)
_LEAST_WITHOUT_ONE = np.log(2)  # or it is one outlying area, and not the group
_LEAST_ABRUPT = np.log(2.5)  # beyond the slope on either side
_SHARED = 0.25  # of a pair's spread: a slope that runs along the whole border does not average out
_SAMPLED_PAIRS = 4000
_BATCH_PAIRS = 100_000


@dataclass(frozen=True)
class Step:
    size: float  # log of the factor, inside over outside
    abrupt: float  # the part of it beyond the slope on either side, without a sign
    score: float  # in standard deviations, without a sign
    areas: int  # on either side of the border


class Borders:
    """`cells` holds the low and high ends of the counts and their expected values, by area."""

    def __init__(self, cells: Floats, inner: Ints, outer: Ints) -> None:
        """`inner`, which is sorted, and `outer` list every pair of neighbours both ways round."""
        self.cells, self.inner, self.outer = cells, inner, outer
        stride = 1 + len(inner) * cells.shape[2] // _SAMPLED_PAIRS
        stride = min(stride, 1 + len(inner) // 50)
        sample = self.pairs(inner[::stride], outer[::stride])
        self.spread = ordinary_change(sample.reshape(4, -1))[1]

    @cached_property
    def all_terms(self) -> Floats:
        parts = batches(len(self.inner), self.cells.shape[2], _BATCH_PAIRS)
        terms = [self.terms(self.pairs(self.inner[it], self.outer[it])) for it in parts]
        return np.concatenate(terms, axis=1)

    def pairs(self, inner: Ints, outer: Ints, layer: int | slice = slice(None)) -> Floats:
        """Rows for `contrast`, outside first. A range takes the value that makes the least step."""
        low, high, due = self.cells[:, :, layer].take(inner, axis=1)
        low_out, high_out, due_out = self.cells[:, :, layer].take(outer, axis=1)
        seen = (due > 0) & (due_out > 0)
        ratio = np.where(seen, due, 1) / np.where(seen, due_out, 1)
        inside = np.clip(np.clip(due_out, low_out, high_out) * ratio, low, high)
        outside = np.clip(inside / ratio, low_out, high_out)
        return np.where(seen, [outside, due_out, inside, due], 0)

    def terms(self, pairs: Floats) -> Floats:
        """What each pair adds above and below the line of the pooled ratio."""
        outside, due_out, inside, due = pairs
        terms = np.array([inside * due_out, outside * due]) / np.maximum(due + due_out, 1e-300)
        return np.asarray(terms / (1 + self.spread**2 * terms.mean(axis=0)))

    def step(self, inner: Ints, outer: Ints, layer: int) -> Step | None:
        """None unless the step is large, abrupt, and large without any one of the group's areas."""
        pairs = self.pairs(inner, outer, layer)
        terms = self.terms(pairs)
        if abs(size := float(self.log_ratio(terms.sum(axis=1)))) < LEAST_STEP:
            return None
        sides = [np.unique(side, return_inverse=True)[1] for side in (outer, inner)]
        own = np.array([np.bincount(sides[1], term) for term in terms])
        without_one = self.log_ratio(own.sum(axis=1, keepdims=True) - own)
        if (np.sign(size) * without_one).min() < _LEAST_WITHOUT_ONE:
            return None
        # An area with several neighbours across the border is still one observation.
        repeats = np.repeat([np.bincount(side)[side] for side in sides], 2, axis=0)
        pooled, deviance = contrast((pairs / repeats).sum(axis=1))
        if pooled * size <= 0 or deviance == 0:
            return None
        slope = self._slope(inner, outer, layer)
        if (abrupt := abs(size) - max(slope if size > 0 else -slope, 0)) < _LEAST_ABRUPT:
            return None
        weights = terms.sum(axis=0) / terms.sum()
        lumpiness = sum(float((np.bincount(side, weights) ** 2).sum()) for side in sides) / 2
        variance = size**2 / deviance + self.spread**2 * (lumpiness + _SHARED**2)
        return Step(
            size,
            abrupt,
            abrupt / float(np.sqrt(variance)),
            sum(int(side.max()) + 1 for side in sides),
        )

    def _slope(self, inner: Ints, outer: Ints, layer: int) -> float:
        """The step in the same direction just before and just after the border."""
        edge = np.union1d(inner, outer)
        starts, ends = (np.searchsorted(self.inner, edge, side) for side in ("left", "right"))
        lengths = ends - starts
        links = np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        links = links[~np.isin(self.outer[links], edge)]
        near, far = self.inner[links], self.outer[links]
        inside = np.isin(near, inner)
        pairs = self.pairs(np.where(inside, far, near), np.where(inside, near, far), layer)
        # With few cases, the slope is taken to be small.
        above, below = self.terms(pairs).sum(axis=1) + 2 / (1 + self.spread**2)
        return float(np.log(above / below))

    def log_ratio(self, sums: Floats) -> Floats:
        """A little is added on both sides, so that a group without a case has a finite step."""
        little = 0.1 / (1 + self.spread**2)
        return np.asarray(np.log((sums[0] + little) / (sums[1] + little)))

"""Evidence about counts conditions the counts, so that an exact one holds in every draw.

Rows that lie under the same anchors form an *atom*. The atoms' drawn counts are conditioned on the
anchors by Matheron's rule. Each atom's change is then allocated to its rows: cases are added in
proportion to their expected number, and removed at random. For Poisson counts that is the
multinomial split of a known total.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools, Floats, Ints, Sparse
from groud.model.evidence.count import HALF, TrueCount
from groud.reconciliation import least_squares_move

_MOST_PROJECTIONS = 50

# Some rows, their true counts (changed in place) and the variance of those: rows × draws.
Drawn = tuple[slice, Floats, Floats]


@dataclass(frozen=True)
class _Plan:
    change: Floats  # atoms × draws
    weight: Floats  # the sum of the weights that it is allocated by
    offset: Floats  # of systematic sampling; NaN where the change is not a whole number


class Allocation:
    def __init__(self, counts: TrueCount, usable: Bools, fixed: Bools) -> None:
        """`fixed` marks rows whose rate is exactly 1."""
        self._counts, reports, stated = counts, counts.reports, counts.stated
        usable = usable & ~counts.wrong_side & (np.diff(counts.members.indptr) > 0)
        pins = usable & counts.exact & (np.diff(stated.members.indptr) == 1)
        self.pinned = np.full(len(fixed), np.nan)
        self.pinned[stated.members[np.flatnonzero(pins)].indices] = stated.value[pins]
        self._least, self._most = reports.bounds(counts.side)
        self._free = np.isnan(self.pinned) & ~(fixed & (reports.low == reports.high))
        self._whole = not (np.nan_to_num(reports.low) % 1).any()

        self._anchors: Ints = np.flatnonzero(usable & ~pins)
        members = stated.members[self._anchors]
        signature = members.T @ np.random.default_rng(0).uniform(1, 2, len(self._anchors))
        self.covered: Bools = signature > 0
        _, first, atom = np.unique(signature[self.covered], return_index=True, return_inverse=True)
        self._atom = np.full(len(fixed), -1)
        self._atom[self.covered] = atom
        self._members: Sparse = members[:, np.flatnonzero(self.covered)[first]]
        self._plan: _Plan | None = None

    def plan(self, drawn: Iterable[Drawn], study_errors: Floats, rng: np.random.Generator) -> None:
        shape = (self._members.shape[1], study_errors.shape[1])
        true, variance, down, up = totals = np.zeros((4, *shape))
        for rows, counts, variances in drawn:
            inside, atoms, starts = self._runs(rows)
            if len(inside):
                down_up = self._weights(rows, inside, counts, variances)
                parts = counts[inside], variances[inside] * self._free[rows][inside, None], *down_up
                for total, part in zip(totals, parts, strict=True):
                    total[atoms] += np.add.reduceat(part, starts, axis=0, dtype=float)
        bounded = np.bincount(self._atom[self.covered], np.isinf(self._most[self.covered])) == 0
        limits = -down, np.where(bounded[:, None] | (up == 0), up, np.inf)
        change = self._conditioned(true, variance.mean(axis=1) + 1e-6, limits, study_errors, rng)
        whole = (np.abs(change - np.rint(change)) < 1e-5) & self._whole
        self._plan = _Plan(
            np.where(whole, np.rint(change), change),
            np.maximum(np.where(change < 0, down, up), 1e-300),
            np.where(whole, rng.uniform(1e-6, 1 - 1e-6, shape), np.nan),
        )

    def start(self) -> Floats:
        """What `allocate` carries from block to block."""
        return np.zeros(self._plan.change.shape if self._plan else 0)

    def allocate(self, drawn: Drawn, carried: Floats) -> None:
        """Condition the counts of a block. Blocks must come as `plan` saw them, and in order."""
        plan, (rows, counts, variances) = self._plan, drawn
        inside, atoms, starts = self._runs(rows)
        if not plan or not len(inside):
            return
        atom = self._atom[rows][inside]
        change, offset = plan.change[atom], plan.offset[atom]
        fraction = np.where(change < 0, *self._weights(rows, inside, counts, variances))
        fraction /= plan.weight[atom]
        after = np.cumsum(fraction, axis=0)
        restart = carried[atoms] - (after[starts] - fraction[starts])
        after += restart[np.searchsorted(atoms, atom)]
        before = np.roll(after, 1, axis=0)
        before[starts] = carried[atoms]
        carried[atoms] = after[np.append(starts[1:], len(after)) - 1]
        whole = np.floor(after * change + offset) - np.floor(before * change + offset)
        allocated = counts[inside] + np.where(np.isnan(offset), fraction * change, whole)
        bounds = (bound[rows][inside, None] for bound in (self._least, self._most))
        counts[inside] = np.clip(allocated, *bounds)

    def _runs(self, rows: slice) -> tuple[Ints, Ints, Ints]:
        """The block's covered rows in order of atom, those atoms, and where each begins."""
        atom = self._atom[rows]
        inside = np.argsort(atom, kind="stable")[np.count_nonzero(atom < 0) :]
        return inside, *np.unique(atom[inside], return_index=True)

    def _weights(
        self, rows: slice, inside: Ints, counts: Floats, variances: Floats
    ) -> tuple[Floats, Floats]:
        """By which cases are taken from rows, and by which they are given to them."""
        least, most, free = (it[rows][inside, None] for it in (self._least, self._most, self._free))
        up = np.where(np.isinf(most), variances[inside] + 1e-9, most - counts[inside])
        return (counts[inside] - least) * free, up * free

    def _conditioned(
        self,
        true: Floats,
        variance: Floats,
        limits: tuple[Floats, Floats],
        study_errors: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """The change in each atom's count."""
        counts, at, members = self._counts, self._anchors, self._members
        value, study = counts.stated.value[at, None] + HALF, counts.study[at]
        target = np.repeat(value - HALF, true.shape[1], axis=1)
        shared = np.flatnonzero(study >= 0)
        target[shared] = counts.in_study(study_errors[study[shared]], at[shared], rng)
        firm = counts.exact[at] | (study >= 0)
        change = np.zeros_like(true)
        if not firm.all():
            # A range is normal on the log scale, so it is linearised where the count lies.
            middle = (members @ true).mean(axis=1, keepdims=True) + HALF
            departure = np.log(middle / value)
            noise = (middle * counts.ranges.sd_towards(departure, at))[:, 0] ** 2 * ~firm
            error = counts.ranges.draw(true.shape[1], rng)[at]
            target[~firm] = (middle * (1 + error - departure) - HALF)[~firm]
            change = least_squares_move(members, variance, noise, target - members @ true)
            change = np.floor(change + rng.random(change.shape)) if self._whole else change
            variance = 1 / (1 / variance + members[~firm].T @ (1 / noise[~firm]))
        members, target = members[firm], target[firm]
        for _ in range(_MOST_PROJECTIONS):
            change = np.clip(change, *limits)
            missing = target - members @ (true + change)
            if np.abs(missing).max(initial=0) < 1e-7:
                break
            change += least_squares_move(members, variance, np.zeros(len(target)), missing)
        return np.clip(change, *limits)

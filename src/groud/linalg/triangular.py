"""Solves with a sparse L D Lᵀ factor, for many right-hand sides at once.

SciPy's kernel for Y += A X goes through A in order. Where Y is X itself and A is strictly lower
triangular, that is forward substitution: compiled, over all columns at once, and free of Python's
lock. Lᵀ is lower triangular too once its rows and columns are reversed. The kernel is not public,
so it is tried on an example first, and a slower solver stands in if it fails.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from groud.arrays import Floats, Ints, Sparse

_RUN_ENTRIES = 1_000_000
_MOST_RUNS_KEPT = 8  # a larger factor is rearranged run by run, to spare a copy of it

# Where some columns of −L start, and their index pointers, indices and values.
_Run = tuple[int, Ints, Ints, Floats]


class Factor:
    """Results have the precision of their right-hand sides."""

    def __init__(self, lower: Sparse, pivots: Floats) -> None:
        """`lower` is L without its unit diagonal, by columns."""
        self._lower, self.pivots = lower, pivots
        self._kept: dict[tuple[bool, Any], list[_Run]] = {}

    def solve_reversed(self, rhs: Floats) -> Floats:
        """The solution, last row first. Overwrites `rhs`."""
        self._substitute(rhs, backward=False)
        return self.back_reversed(rhs[::-1] / self.pivots[::-1, None].astype(rhs.dtype))

    def back_reversed(self, rhs: Floats) -> Floats:
        """L⁻ᵀ times `rhs`, in place. Both have their last row first."""
        self._substitute(rhs, backward=True)
        return rhs

    def _substitute(self, values: Floats, backward: bool) -> None:
        if not _kernel_substitutes():
            from scipy.sparse.linalg import spsolve_triangular

            whole = sparse.csc_matrix(self._lower + sparse.eye_array(len(values)))
            matrix, view = (whole.T, values[::-1]) if backward else (whole, values)
            view[:] = spsolve_triangular(matrix, view.astype(float), lower=not backward)
            return
        key = backward, values.dtype
        if key not in self._kept and self._lower.nnz <= _MOST_RUNS_KEPT * _RUN_ENTRIES:
            self._kept[key] = list(self._runs(*key))
        for run in self._kept.get(key) or self._runs(*key):
            _add_product(run, values, backward)

    def _runs(self, backward: bool, kind: Any) -> Iterator[_Run]:
        lower, size, step = self._lower, len(self.pivots), -1 if backward else 1
        starts = lower.nnz - lower.indptr[::-1] if backward else lower.indptr
        cuts = np.searchsorted(starts, np.arange(0, lower.nnz, _RUN_ENTRIES))
        for first, last in pairwise([*cuts.tolist(), size]):
            own = slice(starts[first], starts[last])
            indices = size - 1 - lower.indices[::-1][own] if backward else lower.indices[own]
            values = np.negative(lower.data[::step][own], dtype=kind)
            yield first, starts[first : last + 1] - own.start, indices, values


def _add_product(run: _Run, values: Floats, as_rows: bool) -> None:
    assert values.flags.c_contiguous
    (first, *entries), (size, width) = run, values.shape
    kernels, length = import_module("scipy.sparse._sparsetools"), len(run[1]) - 1
    whole, own = values.reshape(-1), values[first:].reshape(-1)
    if as_rows:
        kernels.csr_matvecs(length, size, width, *entries, whole, own)
    else:
        kernels.csc_matvecs(size, length, width, *entries, own, whole)


@cache
def _kernel_substitutes() -> bool:
    sums = np.ones((2, 3, 64))
    try:
        for values, form in zip(sums, ("csr", "csc"), strict=True):
            chain = sparse.eye_array(3, k=-1, format=form)
            _add_product((0, chain.indptr, chain.indices, chain.data), values, form == "csr")
    except (ImportError, AttributeError, TypeError, ValueError):
        return False
    return bool((sums[:, 2] == 3).all())

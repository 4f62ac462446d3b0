"""Draws of the rate's linear predictor, kept as its terms so that any rows can be worked out."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from groud.arrays import Floats, Ints, Sparse
from groud.model.terms import Design


@dataclass(frozen=True)
class TermDraws:
    """constant + pool[:, columns] · factor + Σ gain @ pull, as units × draws."""

    design: Design
    constant: Floats | None
    pool: Floats
    columns: Ints | slice
    factor: Floats
    updates: list[tuple[Floats | Sparse, Floats]] = field(default_factory=list)

    def only(self, draws: Ints) -> "TermDraws":
        columns = np.arange(self.pool.shape[1])[self.columns][draws]
        updates = [(gain, pull[:, draws]) for gain, pull in self.updates]
        return replace(self, columns=columns, factor=self.factor[draws], updates=updates)

    def at(self, units: slice | Ints) -> Floats:
        if isinstance(self.columns, slice):
            values = np.multiply(self.pool[units, self.columns], self.factor, dtype=np.float32)
        else:
            values = self.pool[units].astype(np.float32, copy=False).take(self.columns, axis=1)
            values *= self.factor
        if self.constant is not None:
            values += self.constant[units, None].astype(np.float32)
        for gain, pull in self.updates:
            own = gain[units]
            if own.size:
                values += own @ pull
        return np.asarray(values)


class Predictor:
    def __init__(self, terms: list[TermDraws]) -> None:
        self.terms = terms
        self._matrices, self._others, values = [], [], []
        for term in terms:
            if term.design is not None and term.design.ndim == 2:
                self._matrices.append(term.design)
                values.append(term.at(slice(None)))
            else:
                self._others.append(term)
        self._coefficients = np.vstack(values) if values else None

    def at(self, rows: slice) -> Floats:
        """Rows × draws."""
        total: Any = 0.0
        if self._coefficients is not None:
            design = np.hstack([matrix[rows] for matrix in self._matrices], dtype=np.float32)
            total = design @ self._coefficients
        for term in self._others:
            if term.design is None:
                total += term.at(rows)
            else:
                units, unit_of = np.unique(term.design[rows].astype(int), return_inverse=True)
                total += term.at(units)[unit_of]
        return np.asarray(total)

    def before_evidence(self) -> "Predictor":
        return Predictor([replace(term, updates=[]) for term in self.terms])

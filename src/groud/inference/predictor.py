"""Draws of the rate's linear predictor, kept as its terms so that any rows can be worked out."""

from dataclasses import dataclass, field, replace

import numpy as np

from groud.arrays import Floats, Ints, Sparse, dense
from groud.model.terms import Design

_NARROW = 12  # sites; so few join the one matrix product, as dense columns


@dataclass(frozen=True)
class TermDraws:
    """constant + pool[:, columns] · factor + Σ gain @ dual, as units × draws."""

    design: Design
    constant: Floats | None
    pool: Floats
    columns: Ints | slice
    factor: Floats
    updates: list[tuple[Floats | Sparse, Floats]] = field(default_factory=list)

    def only(self, draws: Ints) -> "TermDraws":
        columns = np.arange(self.pool.shape[1])[self.columns][draws]
        updates = [(gain, dual[:, draws]) for gain, dual in self.updates]
        return replace(self, columns=columns, factor=self.factor[draws], updates=updates)

    def at(self, units: slice | Ints) -> Floats:
        if isinstance(self.columns, slice):
            values = np.multiply(self.pool[units, self.columns], self.factor, dtype=np.float32)
        else:
            pool = self.pool[units].astype(np.float32, copy=False)
            values = pool.take(self.columns, axis=1, mode="wrap")  # spares the check of bounds
            values *= self.factor
        if self.constant is not None:
            values += self.constant[units, None].astype(np.float32)
        for gain, dual in self.updates:
            own = gain[units]
            if own.size:
                values += own @ dual
        return np.asarray(values)


class Predictor:
    """Whatever is of low rank goes into one matrix product, since each other term costs a pass."""

    def __init__(self, terms: list[TermDraws]) -> None:
        self.terms = terms
        draws, constants = len(terms[0].factor), []
        self._matrices: list[Floats | Ints] = []
        self._others: list[TermDraws] = []
        values = []
        for term in terms:
            if term.design is not None and term.design.ndim == 2:
                self._matrices.append(term.design)
                values.append(term.at(slice(None)))
            elif term.design is None:
                narrow = [len(dual) <= _NARROW for _, dual in term.updates]
                for (gain, dual), joins in zip(term.updates, narrow, strict=True):
                    self._matrices += [dense(gain)] * joins
                    values += [dual] * joins
                constants += [] if term.constant is None else [term.constant]
                wide = [it for it, joins in zip(term.updates, narrow, strict=True) if not joins]
                self._others.append(replace(term, constant=None, updates=wide))
            else:
                self._others.append(term)
        if constants:
            self._matrices.append(np.column_stack(constants).sum(axis=1, keepdims=True))
            values.append(np.ones((1, draws)))
        self._coefficients = np.vstack(values, dtype=np.float32) if values else None

    def at(self, rows: slice | Ints) -> Floats:
        """Rows × draws."""
        parts = (self._other(term, rows) for term in self._others)
        if self._coefficients is None:
            total = next(parts)
        else:
            design = np.hstack([matrix[rows] for matrix in self._matrices], dtype=np.float32)
            total = design @ self._coefficients
        for part in parts:
            total += part
        return np.asarray(total)

    @staticmethod
    def _other(term: TermDraws, rows: slice | Ints) -> Floats:
        if term.design is None:
            return term.at(rows)
        units, unit_of = np.unique(term.design[rows].astype(int), return_inverse=True)
        return np.asarray(term.at(units)[unit_of])

    def before_evidence(self) -> "Predictor":
        return Predictor([replace(term, updates=[]) for term in self.terms])

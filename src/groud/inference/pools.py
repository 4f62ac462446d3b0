"""Prior draws of step 2's terms. They depend on the counts alone, so refits share them."""

import numpy as np

from groud.arrays import Floats, Ints
from groud.inference.counts import CountsFit
from groud.model.terms import Term
from groud.model.unseen import unseen_terms


class Pools:
    def __init__(self, counts: CountsFit) -> None:
        self.counts, self.pattern = counts, counts.pattern
        self.terms = unseen_terms(counts.model, self.pattern)
        self._kept = {term.name: self._draw(term) for term in self.terms}

    def of(self, term: Term) -> Floats:
        """Units × pool, at a standard deviation of 1."""
        return self._kept[term.name] if term.name in self._kept else self._draw(term)

    def columns(self, name: str, size: int, draws: int) -> Ints | slice:
        """Which of a pool's columns each draw uses. Small pools are combined in many ways."""
        if size >= draws:
            return slice(draws)
        return np.asarray(self.counts.stream(f"columns of {name}").permutation(draws) % size)

    def _draw(self, term: Term) -> Floats:
        counts = self.counts
        rng = counts.stream(f"prior of {term.name}")
        fits = term.units * counts.draws <= len(counts.model.index) * counts.pool
        draws = term.draw(rng, counts.draws if fits else counts.pool)
        return draws.astype(np.float32) if draws.dtype == np.float64 else draws

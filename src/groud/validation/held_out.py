"""Predict anchors that a fit has not seen. Every kind is scored as the true count it implies."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from groud.arrays import SIDES, Floats
from groud.calibrated.specification import to_statements
from groud.intervals import equal_tails
from groud.model.evidence.base import Reports
from groud.model.evidence.collection import Collection
from groud.prepare.problem import Anchor
from groud.results.result import Result
from groud.validation.scores import inside


class HeldOut:
    """Anchors beside a fit by either method, read just as the calibrated model reads them."""

    def __init__(self, result: Result, anchors: Sequence[Anchor]) -> None:
        self._result, problem, found = result, result.problem, result.outcome
        expected = found.decomposition.expected
        reports = Reports(problem.low, problem.high, found.filled, expected, 0 * expected)
        stated = to_statements(anchors, np.arange(len(expected)))
        self._evidence = Collection(stated, reports, SIDES[result.direction])
        self.members = stated.members
        self.reported: Floats = stated.members @ found.filled
        self.truth: Floats = self._evidence.each(lambda kind: kind.implied_truth())
        self.sd: Floats = self._evidence.each(lambda kind: kind.implied_sd)

    def estimates(self) -> Floats:
        """The true count, in the terms in which each anchor implies one."""
        found, members = self._result.outcome, self.members
        expected = self._evidence.reports.expected
        by_rate = self.reported * (members @ (expected / found.rate)) / (members @ expected)
        return np.asarray(np.where(self._evidence.on_counts, members @ found.estimate, by_rate))

    def covered(self, rng: np.random.Generator) -> Floats:
        """Whether each anchor lies in the interval predicted for it, its own noise included."""
        evidence = self._evidence
        if self._result.outcome.posterior is None:
            return np.full(len(evidence), np.nan)
        predicted = evidence.replicate(*self._draws, rng)
        lower, upper = equal_tails(predicted, self._result.settings.confidence)
        return inside(evidence.each(lambda kind: kind.observed), lower, upper, ~evidence.wrong_side)

    def summed_draws(self, rng: np.random.Generator) -> Floats | None:
        """Draws of the sum of `truth`, with the anchors' own noise, which a study shares."""
        if self._result.outcome.posterior is None:
            return None
        (true, rate), study = self._draws, self._evidence.study
        implied = np.where(self._evidence.on_counts[:, None], true, self.reported[:, None] / rate)
        source = np.where(study < 0, -1 - np.arange(len(study)), study)
        noise = rng.standard_normal(true.shape)[np.unique(source, return_inverse=True)[1]]
        return np.asarray((implied * np.exp(self.sd[:, None] * noise)).sum(axis=0))

    @cached_property
    def _draws(self) -> tuple[Floats, Floats]:
        """Each anchor's true count and rate in each draw."""
        posterior, members = self._result.outcome.posterior, self.members.tocsc()
        assert posterior is not None
        true, reports, events = np.zeros((3, members.shape[0], self._result.settings.draws))
        for block in posterior.blocks():
            part = members[:, block.rows]
            true += part @ block.true
            reports += part @ block.weight
            events += part @ (block.weight / block.rate)
        return true, reports / events

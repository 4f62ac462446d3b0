"""Step 2's model: the terms of the rate's linear predictor, given what the counts showed."""

from dataclasses import dataclass

import numpy as np

from groud.arrays import Bools
from groud.model import priors
from groud.model.counts import CountModel
from groud.model.pattern import Pattern
from groud.model.proxy import Informed
from groud.model.shares import pattern_shares, shares_of_regressions, uncertain_shares
from groud.model.terms import Independent, Term
from groud.model.unseen import scaled


@dataclass(frozen=True)
class RateModel:
    counts: CountModel
    pattern: Pattern
    unseen: list[Term]
    share: tuple[float, float] | None
    side: int
    audited: Bools  # by row
    informed: Informed | None = None  # by a proxy

    def prior_scale(self, overall_log_rate: float | None) -> float:
        return self.pattern.prior_scale(overall_log_rate if self.side else None)

    def pattern_terms(self, scale: float) -> list[Term]:
        """The shares of the reports' unexplained pattern: first those of s and e."""
        pattern = self.pattern
        if self.share is None:
            return uncertain_shares(self.counts, pattern, self.side, scale)
        return [pattern_shares([pattern.smooth, pattern.local], np.array(self.share), 0.0)]

    def terms(self, scale: float) -> list[Term]:
        model, pattern, share, one = self.counts, self.pattern, self.share, np.ones(1)
        terms = [
            scaled(term, scale)
            for term in self.unseen
            if not (share and term.name == "unusual areas")  # a given share holds for them too
        ]
        constant = np.ones((len(model.index), 1))
        terms.append(Independent(name="level", sd=priors.LEVEL_SD, design=constant, scales=one))
        terms += self.pattern_terms(scale)
        terms += shares_of_regressions(model, pattern, share, self.side)
        if self.audited.any():
            design, sd = self.audited[:, None].astype(float), priors.SELECTION_SD
            terms.append(Independent(name="selection", design=design, sd=sd, scales=one))
        return self.informed.applied(terms) if self.informed else terms

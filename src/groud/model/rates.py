"""Step 2's model: the terms of the rate's linear predictor, given what the counts showed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from groud.arrays import Floats
from groud.model import priors
from groud.model.counts import CountModel
from groud.model.evidence.collection import Collection
from groud.model.pattern import Pattern
from groud.model.proxy import Informed
from groud.model.remoteness import remoteness
from groud.model.shares import pattern_shares, shares_of_regressions, uncertain_shares
from groud.model.terms import Independent, Term
from groud.model.unseen import scaled


@dataclass(frozen=True)
class RateModel:
    counts: CountModel
    pattern: Pattern
    unseen: list[Term]
    share: tuple[float, float] | None
    evidence: Collection
    informed: Informed | None = None  # by a proxy

    @property
    def side(self) -> int:
        return self.evidence.side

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
        if model.years is not None and share != (0, 0):
            design, sd = model.years[:, None], priors.DRIFT_PER_YEAR
            terms.append(Independent(name="steady drift", design=design, sd=sd, scales=one))
        if (audited := self.evidence.audited).any():
            design, tied = audited[:, None].astype(float), priors.SELECTION_SD
            terms.append(Independent(name="selection", design=design, sd=tied, scales=one))
            size = pattern.size(model)
            beyond = np.column_stack([size - size[audited].max(), size[audited].min() - size])
            design = np.clip(beyond, 0, priors.FARTHEST_SIZE)
            sd, both = priors.OUTSIZED_SD * scale, np.ones(2)
            terms.append(Independent(name="outsized", design=design, sd=sd, scales=both))
        if self._remoteness.any():
            terms.append(self._beyond_audit(scale))
        return self.informed.applied(terms) if self.informed else terms

    @cached_property
    def _remoteness(self) -> Floats:
        return remoteness(self.counts, self.evidence.stated.members)

    def _beyond_audit(self, scale: float) -> Term:
        remote, index = self._remoteness, self.counts.index
        pattern = index.area_means(self.pattern.smooth.mean)
        gap = np.clip(pattern - pattern[remote == 0].mean(), -1, 1)
        level_sd = priors.REMOTE_LEVEL_SD * min(pattern.std(), scale)
        scales = np.array([priors.REMOTE_SHARE_SD * (self.share is None), level_sd])
        design = np.column_stack([remote * gap, remote])
        return Independent(name="beyond the audit", design=design, scales=scales)

"""Step 2's model: the terms of the rate's linear predictor, given what the counts showed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from groud.model import priors
from groud.model.counts import CountModel
from groud.model.evidence.collection import Collection
from groud.model.pattern import Pattern
from groud.model.proxy import Informed
from groud.model.reach import Reach, reach_of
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
            scaled(_allowing_noise(term) if not self.side else term, scale)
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
        terms += self._beyond_audit(scale)
        return self.informed.applied(terms) if self.informed else terms

    @cached_property
    def _reach(self) -> Reach:
        pattern = self.counts.index.area_means(self.pattern.smooth.mean + self.pattern.local.mean)
        return reach_of(self.counts, self.evidence.stated.members, pattern)

    def _beyond_audit(self, scale: float) -> list[Term]:
        reach, means = self._reach, self.counts.index.area_means
        beyond = np.maximum(reach.remote, reach.unlike * ~reach.anchored)
        if not beyond.any():
            return []
        smooth = means(self.pattern.smooth.mean)
        pattern = smooth + reach.unlike * means(self.pattern.local.mean)
        gap = np.clip(pattern - pattern[reach.anchored].mean(), -1, 1)
        level_sd = priors.REMOTE_LEVEL_SD * min(smooth.std(), scale)
        scales = np.array([priors.REMOTE_SHARE_SD * (self.share is None), level_sd])
        design = np.column_stack([beyond * gap, reach.remote])
        return [Independent(name="beyond the audit", design=design, scales=scales)]


def _allowing_noise(term: Term) -> Term:
    if term.name not in priors.NOISY_TRUTH_TAILS or not isinstance(term.sd, priors.Exponential):
        return term
    return replace(term, sd=replace(term.sd, tail=priors.NOISY_TRUTH_TAILS[term.name]))

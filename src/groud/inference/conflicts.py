"""Anchors that do not fit with the others."""

import numpy as np

from groud.arrays import Bools, Floats
from groud.inference.rates import RatesFit
from groud.inference.sums import mean_weights

_CONFLICT_SCORE, _OUTLYING_SCORE = 3.5, 4.5
_CONFLICT_FRACTION = 0.01


def conflicting(fit: RatesFit, estimate: Floats, rate: Floats) -> Bools:
    """Anchors that the fitted rows do not meet, or that others on the same rows rule out."""
    evidence = fit.sites.evidence
    members, weight = evidence.stated.members, mean_weights(fit.sites) + 1e-30
    by_rate = np.log((members @ weight) / (members @ (weight / rate))) - evidence.centre
    by_count = np.log((members @ estimate + 0.5) / (evidence.stated.value + 0.5))
    off = np.abs(np.where(evidence.on_counts, by_count, by_rate))
    unmet = off > _CONFLICT_SCORE * evidence.own_sd + _CONFLICT_FRACTION
    # One odd area among many is variation, and its row follows it unless another anchor objects.
    ruled_out = (np.diff(members.indptr) > 1) & (_surprise(fit) > _CONFLICT_SCORE)
    doubted = (unmet | ruled_out | fit.disagreeing) & evidence.overlapping
    return np.asarray(doubted & ~evidence.is_prior & ~evidence.wrong_side)


def outlying(fit: RatesFit) -> Bools:
    far = _surprise(fit) > _OUTLYING_SCORE
    far[fit.sites.anchors] |= fit.blunders[fit.sites.site_of]
    return np.asarray(far & ~fit.sites.evidence.wrong_side)


def _surprise(fit: RatesFit) -> Floats:
    """How far each anchor's site lies from what all others predict, in standard deviations."""
    mode, sites, scores = fit.mode, fit.sites, np.zeros(len(fit.sites.evidence))
    assert mode is not None
    distance = np.abs(mode.sites.mean - mode.cavities.mean)
    by_site = distance / np.sqrt(mode.sites.variance + mode.cavities.variance)
    scores[sites.anchors] = by_site[sites.site_of]
    return np.where(sites.evidence.is_prior, 0, scores)

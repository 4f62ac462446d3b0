"""Which groups of records were not linked, going by how few links they have beside the others.

Of the links that a group could have, a binomial share is made. Its log odds are normal between
groups, but for a few exceptions: groups that were never linked, that were partly linked, or in
which the lists find few people. The last two look alike, so their priors alone divide them. The
mixture's parameters are integrated out on a grid.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import expit, log_expit, softmax

from groud.arrays import Bools, Floats, batches
from groud.capture import priors
from groud.capture.loglinear import patterns

_LOG_ODDS = np.arange(-12, 6, 0.1)
_MEANS = np.arange(-7, 4, 0.2)
_MOST_POSSIBLE = 300  # larger groups are scaled down, or their likelihood falls between grid points
_FEW = 10  # links, added to both sides so that a small list says little
_NEGLIGIBLE, _CERTAIN = 0.05, 0.95


@dataclass(frozen=True)
class Linkage:
    """By group."""

    faulty: Floats  # the probability that links were missed
    outlying: Bools  # whether it has far fewer links than the others, for a reason still in doubt

    @property
    def suspect(self) -> Bools:
        return self.outlying | (self.faulty > 0.5)


def links_made(counts: Floats, lists: Bools | None = None) -> tuple[Floats, Floats]:
    """With the most there could be, by group, among these lists. `counts` is groups × patterns."""
    on = patterns(counts.shape[1].bit_length())[1:]
    on = on if lists is None else on[:, lists]
    sizes = counts @ on
    return counts @ np.maximum(on.sum(axis=1) - 1, 0), sizes.sum(axis=1) - sizes.max(axis=1)


def links_across(counts: Floats, side: Bools) -> tuple[Floats, Floats]:
    """The same, between the lists on one side and all the others."""
    on = patterns(len(side))[1:]
    here, there = on[:, side].any(axis=1), on[:, ~side].any(axis=1)
    return counts @ (here & there), np.minimum(counts @ here, counts @ there)


def links_expected(counts: Floats, side: Bools) -> tuple[int, int, float]:
    """`links_across` for all groups together, and the share that is made among the other lists."""
    made, possible = (int(it.sum()) for it in links_across(counts, side))
    among, most = (it.sum() for it in links_made(counts, ~side))
    return made, possible, among / max(most, 1)


def least_linked(counts: Floats) -> float:
    """The least, over lists, of the links made over those expected; at most 1."""
    tallies = (
        links_expected(counts, it) for it in np.eye(counts.shape[1].bit_length(), dtype=bool)
    )
    return min(1, *((made + _FEW) / (most * share + _FEW) for made, most, share in tallies))


def judge_linkage(counts: Floats) -> Linkage:
    """A fault may part all the lists of a group, or one list from the rest."""
    groups, lists = len(counts), counts.shape[1].bit_length()
    if np.count_nonzero(counts.sum(axis=1)) < 2:
        return Linkage(np.zeros(groups), np.zeros(groups, dtype=bool))
    never, partly, poor = _exceptions(*links_made(counts))
    faulty, outlying = never + partly, partly + poor > 0.5
    linked = counts * (never < 0.5)[:, None]
    for side in np.eye(lists, dtype=bool) if lists > 2 else ():
        never, partly, _ = _exceptions(*links_across(linked, side), prior_odds=1 / lists)
        faulty = np.maximum(faulty, never + partly)
    faulty = np.where(faulty > _CERTAIN, 1, faulty * (faulty > _NEGLIGIBLE))
    return Linkage(faulty, outlying & (faulty < 1))


def _exceptions(made: Floats, possible: Floats, prior_odds: float = 1) -> Floats:
    """Each group's probabilities of being never linked, partly linked, and poorly captured.

    `prior_odds` multiplies the odds that there is any exception.
    """
    scale = np.minimum(1, _MOST_POSSIBLE / np.maximum(possible, 1))
    scaled = np.ceil(np.column_stack([made, possible]) * scale[:, None] - 1e-9)
    distinct, kind_of, repeats = np.unique(scaled, axis=0, return_inverse=True, return_counts=True)
    hits, misses = distinct[:, 0], distinct[:, 1] - distinct[:, 0]
    binomial = np.exp(
        np.outer(log_expit(_LOG_ODDS), hits) + np.outer(log_expit(-_LOG_ODDS), misses)
    )
    densities, shares, log_prior = _grid()

    def likelihoods(kinds: slice) -> Floats:
        """Means and sds × the ordinary state and the three exceptions × kinds of group."""
        linked = densities @ binomial[:, kinds] + 1e-300
        return np.asarray(np.insert(linked, 1, hits[kinds] == 0, axis=1))

    parts = list(batches(len(hits), log_prior.size))
    logs = log_prior + sum(np.log(shares @ likelihoods(it)) @ repeats[it] for it in parts)
    weights, chances = softmax(logs + np.log(prior_odds) * (shares[:, 0] < 1)), []
    for part in parts:
        by_state = likelihoods(part)
        each = shares.T @ (weights[..., None] / (shares @ by_state))
        chances.append((each * by_state).sum(axis=0)[1:])
    return np.asarray(np.hstack(chances)[:, kind_of.ravel()] * (possible > 0))


@cache
def _grid() -> tuple[Floats, Floats, Floats]:
    """Densities of the log odds by mean and sd; the states' shares; the log prior of each pair."""
    sds, weights = np.transpose([*priors.LINK_SDS.items()])
    away = (_LOG_ODDS - _MEANS[:, None, None]) / sds[:, None]
    ordinary = softmax(-(away**2) / 2, axis=2).reshape(-1, len(_LOG_ODDS))
    # From each log odds (rows) to every lower one.
    drop, share = _LOG_ODDS[:, None] - _LOG_ODDS, expit(_LOG_ODDS)
    partly = (drop >= 0) * share**priors.PARTLY_LINKED_POWER * (1 - share)
    poor = (drop >= 0) * np.exp(-((drop / priors.OUTLIER_SD) ** 2) / 2)
    lowered = (ordinary @ (it / it.sum(axis=1, keepdims=True)) for it in (partly, poor))
    shares, chances = [], []
    for (never, first), (few, second) in product(
        priors.NEVER_LINKED_SHARES.items(), priors.FEW_LINKS_SHARES.items()
    ):
        linked = [1 - few, few * priors.PARTLY_LINKED, few * (1 - priors.PARTLY_LINKED)]
        shares.append(np.insert((1 - never) * np.array(linked), 1, never))
        chances.append(first * second)
    log_prior = np.log(np.outer(np.tile(weights, len(_MEANS)), chances))
    return np.stack([ordinary, *lowered], axis=1), np.array(shares), log_prior

"""A true count: an audit of one area, or the total of a region.

Step 1 has used the reports, so the likelihood is that of the true count given them. A total that
holds exact counts speaks only of its other rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from groud.arrays import Bools, Floats, Ints, Sparse
from groud.model import families
from groud.model.evidence.base import Evidence
from groud.model.evidence.ranges import Ranges

# --------------------------------------------------------------------------------------------------
# Anchors that lie inside others.


def exact_inside(members: Sparse, exact: Bools) -> Sparse:
    """Anchors × anchors: for each, exact ones inside it that share no row with each other.

    Of two exact anchors on the same rows, the first is inside the second.
    """
    sizes, places = np.diff(members.indptr), np.flatnonzero(exact)
    overlap = (members @ members[places].T).tocoo()
    outer, inner = overlap.row, places[overlap.col]
    wider = (sizes[outer] > sizes[inner]) | (outer > inner) | ~exact[outer]
    kept = (overlap.data == sizes[inner]) & wider
    entries = (np.ones(kept.sum()), (outer[kept], inner[kept]))
    inside = sparse.csr_array(entries, shape=(len(sizes), len(sizes)))
    covered = (inside @ members).tocsr()
    for anchor in np.flatnonzero(inside @ sizes > np.diff(covered.indptr)):
        taken = np.zeros(members.shape[1], bool)
        own = np.arange(inside.indptr[anchor], inside.indptr[anchor + 1])
        for entry in own[np.argsort(-sizes[inside.indices[own]], kind="stable")]:
            part = inside.indices[entry]
            rows = members.indices[members.indptr[part] : members.indptr[part + 1]]
            inside.data[entry] = not taken[rows].any()
            taken[rows] |= bool(inside.data[entry])
    inside.eliminate_zeros()
    return inside


def remainder(members: Sparse, inside: Sparse) -> Sparse:
    left = (members - inside @ members).tocsr()
    left.eliminate_zeros()
    left.sort_indices()
    return left


# --------------------------------------------------------------------------------------------------
# A true count: an audit of one area, or the total of a region.

HALF = 0.5  # added to a count before its logarithm, so that a range may hold 0
_SUPPORT = np.arange(-7, 8)  # the counts that a range is summed over, in strides


class TrueCount(Evidence):
    kind = value_column = "true_count"
    count_columns = ("true_count",)
    nouns = ("audited area", "regional total")
    on_counts = True

    @staticmethod
    def implies(value: Any, figures: Mapping[str, Any], reported: Any) -> Any:
        return value

    def read(self) -> None:
        stated, reports = self.stated, self.reports
        value, lower, upper = np.log(np.array([stated.value, stated.lower, stated.upper]) + HALF)
        self.ranges = Ranges(value - lower, upper - value)
        least, most = (stated.members @ bound for bound in reports.bounds(self.side))
        self.wrong_side = (stated.value < least * (1 - 1e-9)) | (stated.value > most * (1 + 1e-9))
        self.exact = ~self.ranges.given & ~self.wrong_side
        shared = np.abs(np.log(stated.shared.T + HALF) - value)
        self.shared, self.own = self.ranges.split(shared, self.study >= 0)

        inside = exact_inside(stated.members, self.exact)
        self.members, self._known = remainder(stated.members, inside), inside @ stated.value
        self._reported = self.members @ reports.filled
        self._expected = self.members @ reports.expected + 1e-30
        rest = np.maximum(stated.value - self._known, 0)
        self._leverage = (stated.value + HALF) / (rest + HALF)
        self.centre = np.log((self._reported + HALF) / (rest + HALF))
        self._stated_sd = self.own.sd
        # A report that is suppressed or missing blurs the count, by no more than its own log sd.
        variance = self.members @ reports.variance
        self._report_sd = np.sqrt(
            np.minimum(
                variance / (stated.value + HALF) ** 2,
                np.log1p(variance / (self._reported + self._known + HALF) ** 2),
            )
        )
        # Where exact counts use up an exact total, the rest is just complete.
        beyond = (self.side * self.centre < 0) & ~self.wrong_side
        sure = self._stated_sd + self._report_sd == 0
        self._rest = np.where(beyond & sure, self._reported, rest)
        self.centre[beyond] = 0
        chance = (np.abs(rest - self._reported) + 1) / ((rest + 1) * (self._reported + 1))
        error = np.hypot(self._stated_sd, self._report_sd) * self._leverage
        self.sd = np.sqrt(chance + error**2)

    def log_likelihood(self, log_rate: Floats, at: Ints) -> Floats:
        excess = np.expm1(-log_rate)
        result = self._log_probability(self._rest[at, None], excess, at)
        if (unsure := (self._stated_sd + self._report_sd)[at] > 0).any():
            result[unsure] = self._summed_over_range(excess[unsure], at[unsure])
        return result

    def _log_probability(self, rest: Floats, excess: Floats, at: Ints) -> Floats:
        shape = (-1, *[1] * (excess.ndim - 1))
        reported, expected = (it[at].reshape(shape) for it in (self._reported, self._expected))
        return families.log_probability(rest, reported, expected, excess)

    def _summed_over_range(self, excess: Floats, at: Ints) -> Floats:
        """Over evenly spaced counts, placed where the rate and the range agree best."""
        reported, known = self._reported[at, None], self._known[at, None] + HALF
        correction = families.correction(reported, self._expected[at, None], excess, self.side)
        predicted = reported + correction + known
        stated = self._rest[at, None] + known

        def error_variance(departure: Floats) -> Floats:
            ranged = self.own.sd_towards(departure, at)
            return np.asarray(ranged**2 + self._report_sd[at, None] ** 2 + 1e-18)

        departure = np.log(predicted / stated)
        error, chance = error_variance(departure), families.variance(correction, excess)
        trust = error / (error + chance / predicted**2)
        middle = stated * np.exp(trust * departure)
        stride = np.ceil(0.6 * middle / predicted * np.sqrt(trust * chance) + 1e-9)
        # Whole numbers of misreported cases, unless the range is too narrow to hold one.
        wide = np.sqrt(error_variance(np.zeros(1))) * stated > 0.3
        origin = np.where(wide, reported + known, stated)
        counts = (origin + np.rint(middle - origin))[..., None] + stride[..., None] * _SUPPORT
        rest = counts - known[..., None]
        departures = np.log(np.maximum(counts, HALF) / stated[..., None]).reshape(len(at), -1)
        terms = (-0.5 * departures**2 / error_variance(departures)).reshape(counts.shape)
        terms += self._log_probability(np.maximum(rest, 0), excess[..., None], at)
        return np.asarray(logsumexp(np.where(rest < 0, -1e300, terms), axis=-1) + np.log(stride))

    def shared_error(self, normal: Floats, at: Ints) -> Floats:
        return np.asarray(-self.shared.at_normal(-normal, at) * self._leverage[at, None])

    def in_study(self, errors: Floats, at: Ints, rng: np.random.Generator) -> Floats:
        """Draws of the counts `at`, given their study's standard normal errors.

        A study's figures have already been weighed against each other, so their own errors are
        drawn as stated. These average out, which leaves its total with the shared error alone.
        """
        value = self.stated.value[at, None]
        change = (value + HALF) * np.expm1(self.shared.at_normal(-errors, at))
        counts, own = value + np.rint(change), np.flatnonzero(self.own.given[at])
        if len(own):
            normal = rng.standard_normal(change[own].shape)
            factor = np.exp(self.own.at_normal(normal, at[own]))
            factor /= factor.mean(axis=1, keepdims=True)
            drawn = (value[own] + change[own] + HALF) * factor - HALF
            counts[own] = np.floor(drawn + rng.random(drawn.shape))
        return np.asarray(counts)

    def replicate(self, true: Floats, rate: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(true + (true + HALF) * np.expm1(-self.ranges.draw(true.shape[1], rng)))

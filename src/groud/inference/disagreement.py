"""Evidence that contradicts itself.

Two ranges that exclude each other would pool to a narrow interval that agrees with neither. As in
a random-effects meta-analysis, the disagreement is added to the error instead.
"""

import numpy as np
from scipy import sparse

from groud.arrays import Bools, Floats, Sparse
from groud.inference.propagation import Mode
from groud.inference.sites import Sites
from groud.model import priors

_Z_80 = 1.28  # so that a 90% interval passes the figure that was missed


def disagreement(sites: Sites, mode: Mode) -> tuple[Bools, Sparse, Floats]:
    """The anchors that the fit misses; and for each of their sites, its rows and the error's sd.

    Exact figures still hold, so their rows are left out.
    """
    evidence, anchors, link = sites.evidence, sites.anchors, sites.link
    fitted = mode.marginals.mean[sites.site_of]
    gap = np.abs(link.log_rate(fitted) - evidence.centre[anchors])
    sd = np.maximum(evidence.sd, evidence.stated_sd)[anchors]
    stated = ~(evidence.exact | evidence.is_prior | evidence.wrong_side)[anchors]
    missed = stated & evidence.overlapping[anchors] & (gap > priors.DISAGREEMENT * sd)
    distance = np.abs(fitted - link.predictor(evidence.centre[anchors]))
    sds = np.zeros(len(sites))
    np.maximum.at(sds, sites.site_of[missed], distance[missed] / _Z_80)

    free = evidence.stated.members.T @ (1.0 * evidence.exact) == 0
    rows = sparse.diags_array(1.0 * free) @ sites.members[np.flatnonzero(sds)].T
    chosen = np.isin(np.arange(len(evidence)), anchors[missed])
    return chosen, sparse.csr_array(rows, dtype=np.float32), sds[sds > 0]

"""How far each area lies beyond the part of the map that the anchors cover."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from groud.arrays import Floats, Ints, Sparse
from groud.model.counts import CountModel
from groud.model.terms import as_matrix

_FARTHEST = 3.0  # in the typical distances to a random audit
_CHANCE, _CLEAR = 2.5, 0.3  # sds that chance explains, and the excess that leaves no doubt
_MOST_AUDITS, _FEWEST_AUDITS, _AREAS_SEARCHED = 20, 4, 200_000


def remoteness(model: CountModel, members: Sparse) -> Floats:
    """By row, from 0 to 1. It is 0 throughout unless the anchors, whose rows are `members`, leave
    more of the map far from them than as many random areas would.
    """
    index, graph = model.index, model.icar.precision
    areas = sparse.csr_array(members @ as_matrix(index.area, index.areas))
    areas = areas[np.diff(areas.indptr) < index.areas / 2]
    areas.sort_indices()
    # One area stands for each region, or neighbours in one region would seem to be a cluster.
    places = np.unique(areas.indices[(areas.indptr[:-1] + areas.indptr[1:]) // 2])
    if len(places) < 2 or not sparse.issparse(graph):  # in a dense graph all areas are near
        return np.zeros(len(index))
    graph = sparse.csr_matrix(abs(graph).tocoo())  # SciPy 1.14 takes only 32-bit indices here

    def steps(sources: Ints) -> Floats:
        return np.asarray(dijkstra(graph, indices=sources, unweighted=True, min_only=True))

    rng = np.random.default_rng(0)
    audits = int(np.clip(_AREAS_SEARCHED // index.areas, _FEWEST_AUDITS, _MOST_AUDITS))
    random = np.array([steps(rng.permutation(index.areas)[: len(places)]) for _ in range(audits)])
    if not (between := random[(random > 0) & np.isfinite(random)]).size:
        return np.zeros(len(index))
    typical = between.mean()
    usual = np.minimum(random / typical, _FARTHEST).mean(axis=1)
    excess = np.minimum(steps(places) / typical, _FARTHEST).mean() - usual.mean()
    lopsided = np.clip((excess - _CHANCE * usual.std()) / _CLEAR, 0, 1)
    distance = steps(np.unique(areas.indices)) / typical
    return np.asarray(lopsided * np.minimum(distance, 1)[index.area])

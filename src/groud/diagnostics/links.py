"""The graph as the checks see it that ask only who is next to whom, and not how strongly."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from groud.arrays import Sparse

_MOST_MEAN_LINKS = 500
_CLOSEST = 8


def closest_links(adjacency: Sparse) -> Sparse:
    """The graph, or each area's strongest links where nearly all areas are its neighbours."""
    size = adjacency.shape[0]
    if adjacency.nnz <= _MOST_MEAN_LINKS * size:
        return adjacency
    kept = np.concatenate(
        [
            start + np.argsort(-adjacency.data[start:end], kind="stable")[:_CLOSEST]
            for start, end in pairwise(adjacency.indptr)
        ]
    )
    rows = np.searchsorted(adjacency.indptr, kept, side="right") - 1
    links = sparse.csr_array((adjacency.data[kept], (rows, adjacency.indices[kept])), (size, size))
    return links.maximum(links.T)

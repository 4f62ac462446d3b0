import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import groud
from groud.diagnostics.run import closest_links


def _line(size):
    apart = abs(np.subtract.outer(np.arange(size), np.arange(size)))
    return apart, sparse.csr_array(np.where(apart > 0, 1 / (1 + apart), 0))


def test_a_large_graph_of_all_pairs_keeps_the_strongest_links_both_ways_round():
    apart, graph = _line(600)
    links = closest_links(graph).toarray() > 0
    assert (links == links.T).all()
    assert (links == ((apart > 0) & (apart <= 4)))[20:-20].all()


def test_a_smaller_graph_keeps_every_link():
    graph = _line(100)[1]
    assert closest_links(graph).nnz == graph.nnz


def test_a_break_in_small_counts_is_found_on_a_graph_of_all_pairs(checks_of):
    world = groud.simulate(520, world="sparse", seed=1, periods=6, break_at=4)
    places = world.areas[:520]
    graph = groud.Graph.from_matrix(squareform(1 / pdist(places[["x", "y"]])), ids=places["id"])
    found = set(checks_of(world.areas, graph, time="period")["reporting-break"].table["id"])
    broken = set(places.loc[places["region"] == "NE", "id"])
    assert len(found & broken) > 0.5 * len(found | broken)

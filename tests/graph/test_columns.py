import numpy as np
import pandas as pd
import pyproj
import pytest

from groud import Graph, InputError


def nearest_of(distance, k):
    distance = distance + np.diag(np.full(len(distance), np.inf))
    near = distance <= np.sort(distance, axis=1)[:, [k - 1]]
    return near | near.T


def mixed(seed, size=60, levels=4):
    rng = np.random.default_rng(seed)
    kinds = [f"kind {number}" for number in rng.permutation(size) % levels]
    columns = {"x": rng.normal(0, 50, size), "y": rng.random(size), "kind": kinds}
    return pd.DataFrame(columns, [f"a{number}" for number in range(size)])


def differences(table, gaussian):
    """The definition, pair by pair: weights 3, 1 and 2."""
    parts = []
    for name in "xy":
        values = table[name].to_numpy()
        apart = abs(values[:, None] - values)
        spread = np.nanstd(values) if gaussian else np.nanmax(values) - np.nanmin(values)
        parts.append((apart / spread) ** (1 + gaussian))
    parts.append(np.not_equal.outer(*[table["kind"].to_numpy(object)] * 2).astype(float))
    return np.ma.average(np.ma.masked_invalid(parts), axis=0, weights=[3, 1, 2]).filled()


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize("case", ["plain", "gaps", "many categories"])
def test_similarity_follows_its_definition(case, gaussian, k):
    table = mixed(0, 160, 80) if case == "many categories" else mixed(0)
    if case == "gaps":
        table.loc[table.index[::7], "y"] = np.nan
    apart = differences(table, gaussian)
    expected = np.exp(-apart / (2 * 1.5**2)) if gaussian else 1 - apart
    np.fill_diagonal(expected, 0)
    options = {"similarity": "gaussian", "bandwidth": 1.5} if gaussian else {}
    graph = Graph.from_features(table, {"x": 3, "y": 1, "kind": 2}, k=k, **options)
    assert graph.ids == tuple(table.index)
    expected *= nearest_of(apart, k) if k else 1
    np.testing.assert_allclose(graph.adjacency.toarray(), expected, atol=1e-9)


def test_rebuilds_the_vaers_weights(data_dir, links):
    folder = data_dir / "vaers_states"
    columns = ["reported_proportion", "vaccination_rates", "educational_level"]
    columns += ["mandatory_vaccination_laws", "political_party_affiliation"]
    graph = Graph.from_features(folder / "areas.csv", columns, weights=[6, 1, 1, 1, 1], id="id")
    assert links(graph) == pytest.approx(links(Graph.read(folder / "edges.csv")), abs=1e-9)


def test_ties_make_no_hubs_and_ignore_row_order(links):
    table = pd.DataFrame({"id": range(3000), "code": np.arange(3000) % 3})
    graph = Graph.from_features(table, categorical=["code"], k=5)
    assert set(graph.degrees) == {10}
    assert len(set(graph.components)) == 3
    assert links(graph) == links(Graph.from_features(table[::-1], categorical=["code"], k=5))


def test_a_long_table_gives_each_area_its_usual_values(links):
    table = mixed(1, 8).rename_axis("id").reset_index()
    periods = [table.assign(x=table.x - 1), table.assign(kind="odd"), table.assign(x=table.x + 1)]
    expected = links(Graph.from_features(table))
    assert links(Graph.from_features(pd.concat(periods))) == pytest.approx(expected)


def test_nearest_on_the_globe(codes):
    rng = np.random.default_rng(0)
    lon, lat = (rng.uniform(150, 210, 70) + 180) % 360 - 180, rng.uniform(60, 85, 70)
    pairs = np.broadcast_arrays(lon[:, None], lat[:, None], lon, lat)
    distance = pyproj.Geod(ellps="sphere").inv(*map(np.ravel, pairs))[2].reshape(70, 70)
    table = pd.DataFrame({"Longitude": lon, "LAT": lat})
    for graph in (
        Graph.from_points(table, k=3),
        Graph.from_points(table, ("LAT", "Longitude"), k=3),
        Graph.from_points(table.to_numpy(), crs="EPSG:4326", k=3),
    ):
        assert (graph.adjacency.toarray() == nearest_of(distance, 3)).all()
        assert "crs-assumed" not in codes(graph)
    assert "crs-assumed" in codes(Graph.from_points(table.to_numpy()))


def test_nearest_on_a_plane(links, codes):
    points = np.array([[0, 0], [0, 0], [500, 0], [600, 0], [np.nan, 0]])
    graph = Graph.from_points(points, ids="abcde", k=1)
    assert links(graph) == {("a", "b"): 1, ("c", "d"): 1}
    assert "areas-as-islands" in codes(graph)
    assert len(links(Graph.from_points(points, k=50))) == 6


def test_notices_about_features(codes):
    table = mixed(0, 6).assign(same=1, y=[1, 2, 3, 4, 5, None])
    assert codes(Graph.from_features(table)) == {"input-unused", "feature-gaps"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_features(np.arange(7000.0)), "k nearest.*--neighbours 10"),
        (lambda: Graph.from_features(mixed(0), ["knd"]), "Did you mean 'kind'"),
        (lambda: Graph.from_features(mixed(0), weights=[1]), "3 columns but 1 weights"),
        (lambda: Graph.from_features(mixed(0), {"x": 0}), "a weight above 0"),
        (lambda: Graph.from_features(mixed(0), ids="ab"), "60 rows but 2 ids"),
        (lambda: Graph.from_features(mixed(0).assign(x=np.nan)), "'x' of the table is empty"),
        (lambda: Graph.from_features(mixed(0).assign(id=None)), "no row with an id"),
        (lambda: Graph.from_features(mixed(0), bandwidth=0), "above 0"),
        (lambda: Graph.from_points(mixed(0)), "Name the two coordinate columns"),
        (lambda: Graph.from_points(mixed(0), ["x"]), "name two columns"),
        (lambda: Graph.from_points(np.full((3, 2), np.nan)), "has both coordinates"),
        (lambda: Graph.from_points(pd.DataFrame({"lon": [40], "lat": [-120]})), "their order"),
    ],
)
def test_bad_columns(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_too_many_to_compare(monkeypatch):
    monkeypatch.setattr("groud.graph.columns.MOST_COMPARED_AREAS", 100)
    with pytest.raises(InputError, match="every pair of areas must be compared"):
        Graph.from_features(mixed(0, 160, 80), k=3)

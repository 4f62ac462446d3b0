import geopandas as gpd
import numpy as np
import pytest
import shapely
from libpysal.graph import Graph as PysalGraph
from shapely import box

from groud import Graph, GroudWarning, InputError
from groud.graph.objects import graph_from_object

UTM = "EPSG:32631"


def frame(shapes, ids=None, crs=UTM):
    ids = ids or [f"{number:03d}" for number in range(len(shapes))]
    return gpd.GeoDataFrame({"id": list(ids)}, geometry=list(shapes), crs=crs)


def clean_map(kind):
    if kind == "grid":
        corners = [(x, y) for x in range(0, 900, 100) for y in range(0, 700, 100)]
        cells = [box(x, y, x + 100, y + 100) for x, y in corners]
    else:
        sites = shapely.multipoints(np.random.default_rng(kind).uniform(0, 1e5, (80, 2)))
        cells = shapely.get_parts(shapely.voronoi_polygons(sites))
    return frame(cells).assign(geometry=lambda cells: cells.translate(5e5, 6e6))


@pytest.mark.parametrize("contiguity", ["queen", "rook"])
@pytest.mark.parametrize("kind", ["grid", 1, 2])
def test_equals_libpysal_and_survives_a_centimetre(links, kind, contiguity):
    cells = clean_map(kind)
    oracle = PysalGraph.build_contiguity(cells.set_index("id"), rook=contiguity == "rook")
    expected = links(graph_from_object(oracle, None))
    assert len(expected) > 100
    moves = np.random.default_rng(0).uniform(-0.01, 0.01, (len(cells), 2))
    shifted = frame(list(map(shapely.affinity.translate, cells.geometry, *moves.T)))
    for version in (cells, cells[::-1], shifted, shifted.to_crs(4326)):
        assert links(Graph.from_polygons(version, "id", contiguity=contiguity)) == expected


@pytest.mark.parametrize("contiguity", ["queen", "rook"])
def test_real_outlines_equal_libpysal(data_dir, links, contiguity):
    path = data_dir / "brazil_leprosy" / "areas.geojson"
    regions = gpd.read_file(path).set_index("id")
    oracle = PysalGraph.build_contiguity(regions, rook=contiguity == "rook", strict=False)
    ours = links(Graph.from_polygons(path, "id", contiguity=contiguity))
    expected = links(graph_from_object(oracle, None))
    assert expected.keys() <= ours.keys()
    # libpysal needs a shared vertex, so it misses outlines that cross or meet mid-edge.
    for one, other in ours.keys() - expected.keys():
        assert regions.geometry[one].distance(regions.geometry[other]) < 1e-6


def test_edges_without_a_shared_vertex(links):
    bricks = frame([box(0, 0, 100, 50), box(30, 50, 70, 90), box(90, 10, 150, 30)], "abc")
    assert links(Graph.from_polygons(bricks, contiguity="rook")) == {("a", "b"): 1, ("a", "c"): 1}


def test_tolerance_is_in_metres(codes):
    apart = [box(0, 0, 100, 100), box(110, 0, 200, 100)]
    assert "mostly-islands" in codes(Graph.from_polygons(frame(apart), tolerance=4))
    assert not Graph.from_polygons(frame(apart, crs="EPSG:2263"), tolerance=4).islands  # in feet


def test_untidy_features(links):
    bow_tie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    shapes = [bow_tie, box(10, 0, 20, 10), box(50, 0, 60, 10), box(60, 0, 70, 10), None, bow_tie]
    graph = Graph.from_polygons(frame(shapes, ["a", "b", "b", "c", "d", None]))
    assert links(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert graph.islands == ("d",)
    expected = ["areas-not-on-map"] * 2 + ["islands"] + ["polygons-repaired"] * 2
    assert sorted(notice.code for notice in graph.notices) == expected


def test_a_long_table_repeats_its_shapes():
    graph = Graph.from_polygons(frame([box(0, 0, 1, 1), box(1, 0, 2, 1)] * 3, "ababab"))
    assert (graph.ids, graph.notices) == (("a", "b"), ())


def test_islands_go_to_the_nearest_outline(links):
    shapes = [box(0, 0, 1000, 1000), box(1000, 0, 1010, 10), box(1020, 100, 1030, 110)]
    graph = Graph.from_polygons(frame(shapes, ["big", "small", "isle"]), islands="nearest")
    assert links(graph) == {("big", "small"): 1, ("big", "isle"): 1}


def test_islands_across_the_date_line():
    shapes = [box(178, 50, 179, 51), box(-179, 50, -178, 51), box(-178, 50, -177, 51)]
    shapes += [box(165, 50, 166, 51), box(164, 50, 165, 51)]
    graph = Graph.from_polygons(frame(shapes, "abcde", "EPSG:4326"), islands="nearest")
    assert list(graph.neighbours("a")) == ["b"]


def test_a_missing_coordinate_system(codes):
    squares = [box(0, 0, 1, 1), box(1, 0, 2, 1)]
    assert codes(Graph.from_polygons(frame(squares, crs=None))) == {"crs-assumed"}
    assert not codes(Graph.from_polygons(frame(squares, crs=None), crs="planar"))
    assert not codes(Graph.from_polygons(clean_map("grid").set_crs(None, allow_override=True)))


def test_a_map_of_points(codes):
    graph = Graph.from_polygons(frame(shapely.points(np.arange(20.0) ** 2, 0)))
    assert "map-of-points" in codes(graph)
    assert set(graph.neighbours("000")) == {f"00{number}" for number in range(1, 7)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "fips"}, r"no column 'fips'.*--map-id.*id \(000\)"),
        ({"crs": "nowhere"}, "not a known coordinate system"),
        ({"crs": 4326}, "should hold longitude then latitude"),
        ({"tolerance": -1}, "from 0 up"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_polygons(clean_map("grid"), **options)


def test_no_shapes_or_a_pile_of_them(monkeypatch):
    with pytest.raises(InputError, match="no usable shapes"):
        Graph.from_polygons(frame([None, None]))
    monkeypatch.setattr("groud.graph.links.MOST_LINKS", 40)
    with pytest.raises(InputError, match="on top of each other"):
        Graph.from_polygons(frame([box(0, 0, 1, 1)] * 10))


def test_an_id_column_is_preferred_to_shuffled_row_numbers(links):
    cells = clean_map("grid")
    shuffled = cells.sample(frac=1, random_state=0)
    assert links(Graph.from_polygons(shuffled)) == links(Graph.from_polygons(cells, "id"))


@pytest.mark.parametrize("build", [Graph.from_polygons, Graph.from_points, Graph.from_features])
def test_row_numbers_that_could_be_taken_for_a_column_draw_a_warning(build, codes):
    cells = clean_map("grid").drop(columns="id").assign(beat=range(63), size=np.arange(63) % 5)
    shuffled = cells.sample(frac=1, random_state=0).reset_index(drop=True)
    with pytest.warns(GroudWarning, match="pass id='beat'"):
        build(shuffled)
    assert "numbered-areas" not in codes(build(cells)) | codes(build(shuffled, id="beat"))

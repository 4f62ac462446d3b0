"""Whatever the formats' specifications, or their own readers, allow."""

import gzip
import json
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely
from shapely import box

import groud
from groud import Graph, InputError
from groud.io.shapes import read_shapes

CASES = Path(__file__).parent / "cases"
PATH = {("1", "2"): 1, ("2", "3"): 1}
NAMES = ["São Um", "Açu Dois", "Três"]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def row_of(ids, **columns):
    squares = [box(at, 0, at + 1, 1) for at in range(len(ids))]
    return gpd.GeoDataFrame({"id": ids, **columns}, geometry=squares, crs=4326)


def collection(**geometries):
    features = [{"properties": {"id": id}, "geometry": it} for id, it in geometries.items()]
    return {"type": "FeatureCollection", "features": features}


def polygon(west, east, extra=()):
    ring = [[west, 0, *extra], [east, 0], [east, 1, *extra], [west, 1], [west, 0, *extra]]
    return {"type": "Polygon", "coordinates": [ring]}


@pytest.mark.parametrize(
    ("case", "arguments", "edges"),
    [
        ("census-length-zero-link", "adj.txt --graph-values weights", "99001,99003,100 99005,,"),
        ("census-length-zero-link", "adj.txt", "99001,99003,1 99003,99005,1"),
        ("gal-layer-starts-with-digit", "w.gal", "1,2,1 2,3,1"),
        ("geojson-antimeridian", "map.geojson --id id", "a,b,1 b,c,1 c,d,1"),
        ("geojson-antimeridian", "map.geojson --contiguity rook", "a,b,1 b,c,1 c,d,1"),
        ("geojson-feature-id-beats-property", "map.geojson --id id", "3,1,1 1,4,1 4,2,1"),
        ("geojson-four-element-positions", "map.geojson --id id", "a,b,1"),
        ("gpkg-fid-as-id", "map.gpkg --id fid", "10,20,1 20,30,1"),
        ("inla-free-layout", "w.graph", "1,2,1 2,3,1"),
        ("topojson-suffix", "map.topojson --id id", "a,,"),
    ],
)
def test_cases(run, monkeypatch, tmp_path, case, arguments, edges):
    monkeypatch.chdir(CASES / case)
    status, _, said = run("graph", *arguments.split(), "--out", tmp_path)
    assert status == 0
    assert (tmp_path / "edges.csv").read_text().split()[1:] == edges.split()
    assert ("1 link of weight 0 in adj.txt: 99003–99005" in said) == ("weights" in arguments)


@pytest.mark.parametrize("encoding", ["utf-8", None])
def test_a_shapefile_in_utf_8_without_a_code_page(monkeypatch, encoding):
    monkeypatch.chdir(CASES / "shapefile-utf8-without-cpg")
    options = {"direction": "under", "id": "area", "method": "paper", "encoding": encoding}
    graph = groud.fit("data.csv", "cases ~ 1", map="map.shp", **options).problem.graph
    assert len(graph.ids) == 6 and "São Um" in graph.ids and not graph.islands


BINARY = struct.pack("<12i", -1, 3, 1, 1, 2, 2, 2, 1, 3, 3, 1, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.gal", '0 3 "2020 tracts" 1ID\n1 1\n2\n2 2\n1 3\n3 1\n2'),
        ("g.gal", "0 3 2020 5\n1 1\n2\n2 2\n1 3\n3 1\n2"),
        ("g.gal", "1 3 map ID\n1 1\n2\n2 2\n1 3\n3 1\n2"),
        ("g.txt", "0 3 2020_tracts ID\n1 1\n2\n\n2 2\n1 3\n3 1\n2"),
        ("g.graph", "# made by hand\n3 # areas\n1 1 2 # the first\n2 2\n1\n3 3 1 02"),
        ("g.dat", "3 1 1 2 2 2 1 3 3 1 2"),
        ("g.dat", "# made by hand\n3\n1 1 2\n2 2 1 3\n3 1 2\n"),
        ("graph.dat", BINARY),
        ("g.graph", gzip.compress(BINARY, mtime=0)),
        ("g.gwt", '0 3 2020_tracts ID\n# by hand\n"1" "2" NA\n2 3 Inf\n\n'),
        ("g.kwt", "3\n1 1 1\n1 2 0.0\n2 3 1e-05\n"),
        ("g.txt", "0 3 map ID\n1 2 0.5\n2 3 0.7\n"),
    ],
)
def test_ways_to_write_a_path(file, links, name, content):
    assert links(Graph.read(file(name, content))) == PATH


def test_an_edge_list_from_zero_is_no_gal_header(file, links):
    assert links(Graph.read(file("g.txt", "0 1\n1 2\n"))) == {("0", "1"): 1, ("1", "2"): 1}


def test_ids_that_look_like_something_else(file):
    assert Graph.read(file("g.gal", "2\n1e+05 1\nA#1\nA#1 1\n100000\n")).ids == ("100000", "A#1")
    assert Graph.read(file("g.graph", "2 0 1 1\n1 1 0")).ids == ("0", "1")


def test_geoda_may_leave_out_islands(file, codes):
    graph = Graph.read(file("g.gal", "0 4 map ID\na 1\nb\nb 1\na\nc 0\n"))
    assert graph.ids == ("a", "b", "c") and graph.is_edge_list
    assert codes(graph) == {"areas-as-islands"}


@pytest.mark.parametrize(
    ("content", "message"),
    [(BINARY[:-6], "should be followed"), (gzip.compress(BINARY, mtime=0)[:-9], "unpacked")],
)
def test_a_binary_graph_that_is_cut_short(file, content, message):
    with pytest.raises(InputError, match=message):
        Graph.read(file("g.graph", content))


@pytest.mark.parametrize(
    ("weights", "expected", "level"),
    [
        (",,", [1, 1, 1], "warning"),
        ("5,,", [5, 5, 5], "warning"),
        ("0,,", [1, 1], "warning"),
        ("2,0,", [2, 2], "note"),
    ],
)
def test_empty_weights_are_never_filled_in_silence(file, links, weights, expected, level):
    rows = map(",".join, zip(["a,b", "b,c", "c,d"], weights.split(","), strict=True))
    graph = Graph.read(file("g.csv", "\n".join(["source,target,weight", *rows])))
    assert list(links(graph).values()) == expected
    assert ("weights-assumed", level) in {(it.code, it.level) for it in graph.notices}


def test_values_that_were_asked_for_must_be_there(file, links):
    with pytest.raises(InputError, match=r"column 'weight' of g\.csv is empty"):
        Graph.read(file("g.csv", "source,target,weight\na,b,\nb,c,\n"), values="distances")
    with_self = file("g.csv", "source,target,weight\na,a,\na,b,2\nb,c,3\nd,d,\n")
    assert links(Graph.read(with_self)) == {("a", "b"): 2, ("b", "c"): 3}
    assert Graph.read(with_self).islands == ("d",)


def test_every_geometry_of_geojson(file, links):
    nested = {"type": "GeometryCollection", "geometries": [polygon(2, 3)]}
    point = {"type": "Point", "coordinates": [9, 9, 9, 9]}
    document = collection(
        a=polygon(0, 1, extra=[5]),
        b={"type": "MultiPolygon", "coordinates": [[], polygon(1, 2, [5, 6, 7])["coordinates"]]},
        c={"type": "GeometryCollection", "geometries": [point, nested], "bbox": [0, 0, 9, 9]},
        d={"type": "Polygon", "coordinates": []},
        e={"type": "GeometryCollection", "geometries": []},
        f=None,
    )
    document["features"][0]["properties"] |= {"tags": ["x"], "more": {"deep": None}}
    graph = Graph.from_polygons(file("m.geojson", document), "id")
    assert links(graph) == {("a", "b"): 1, ("b", "c"): 1} and graph.islands == ("d", "e", "f")


def test_a_lone_feature_whose_id_property_is_empty(file):
    feature = {"type": "Feature", "id": 7, "properties": {"ID": None}, "geometry": polygon(0, 1)}
    assert Graph.from_polygons(file("m.json", feature), "id").ids == ("7",)


def test_an_outline_over_the_date_line_touches_only_its_neighbours(file, links, codes):
    shapes = {"a": polygon(178, 179), "b": polygon(179, -179), "c": polygon(-179, -178)}
    graph = Graph.from_polygons(file("m.json", collection(**shapes, far=polygon(0, 1))), "id")
    assert links(graph) == {("a", "b"): 1, ("b", "c"): 1} and "polygons-repaired" in codes(graph)
    band = gpd.GeoSeries([box(-180, -90, 180, 0), box(0, 0, 1, 1)], ["south", "a"], crs=4326)
    assert links(Graph.from_polygons(band)) == {("a", "south"): 1}


def topology(quantised):
    """Three squares in a row, each border stored once."""
    arcs = [
        [[1, 0], [1, 1]],
        [[1, 1], [0, 1], [0, 0], [1, 0]],
        [[2, 0], [2, 1]],
        [[1, 0], [2, 0]],
        [[2, 1], [1, 1]],
        [[2, 0], [3, 0], [3, 1], [2, 1]],
    ]
    areas = [
        {"type": "Polygon", "arcs": [[0, 1]], "id": "01", "properties": {"name": "Doña"}},
        {"type": "MultiPolygon", "arcs": [[[3, 2, 4, -1]]], "id": "02"},
        {"type": "GeometryCollection", "geometries": [{"type": "Polygon", "arcs": [[5, -3]]}]},
        {"type": None, "id": "04"},
    ]
    areas[2]["id"] = "03"
    objects = {"areas": {"type": "GeometryCollection", "geometries": areas}, "land": areas[0]}
    document = {"type": "Topology", "objects": objects, "arcs": arcs}
    if quantised:
        document["arcs"] = [np.diff(np.array(it) * 2, axis=0, prepend=0).tolist() for it in arcs]
        document["transform"] = {"scale": [0.5, 0.5], "translate": [0, 0]}
    return document


@pytest.mark.parametrize("quantised", [False, True])
def test_topojson(file, quantised):
    path = file("m.json", topology(quantised))
    shapes = read_shapes(path, "Areas")
    assert shapes.attributes["id"].tolist() == ["01", "02", "03", "04"]
    assert (shapes.attributes["name"][0], shapes.crs) == ("Doña", "EPSG:4326")
    assert shapely.equals(shapes.geometry[:3], row_of([1, 2, 3]).geometry.array).all()
    assert shapes.geometry[3] is None
    with pytest.raises(InputError, match="several layers: areas, land"):
        read_shapes(path)
    with pytest.raises(InputError, match=r"Feature 3 of m\.json has a broken"):
        read_shapes(file("m.json", topology(quantised) | {"arcs": [[[0, 0]]] * 5}), "areas")


def test_esri_json_is_named(file):
    document = {"features": [{"attributes": {"id": 1}, "geometry": {"rings": []}}]}
    with pytest.raises(InputError, match="is Esri JSON"):
        Graph.from_polygons(file("m.json", document), "id")


@pytest.mark.parametrize(
    ("written", "stated", "option", "names"),
    [
        ("UTF-8", "1252", None, NAMES),
        ("UTF-8", "UTF-8", "cp1252", NAMES),
        ("CP1252", None, None, ["José", "L’Île", "a"]),
        ("CP1252", None, "utf-8", ["José", "André", "a"]),
        ("CP1252", None, "utf-16", NAMES),
        ("CP1252", "UTF-8", None, NAMES),
        ("CP1251", None, "cp1251", ["Тверь", "Омск", "a"]),
        ("CP1251", "1251", "cp1252", ["Тверь", "Омск", "a"]),
    ],
)
def test_code_pages_of_shapefiles(tmp_path, written, stated, option, names):
    row_of(names).to_file(tmp_path / "m.shp", encoding=written)
    (tmp_path / "m.cpg").unlink(missing_ok=True)
    if stated:
        (tmp_path / "m.cpg").write_text(stated)
    assert Graph.from_polygons(tmp_path / "m.shp", "id", encoding=option).ids == tuple(names)


def test_the_key_of_a_geopackage_is_a_column_only_when_named(tmp_path):
    row_of(["a", "b", "c"], cases=[5, 6, 7]).to_file(tmp_path / "m.gpkg")
    options = {"direction": "under", "method": "paper"}
    for id, ids in [("FID", ("1", "2", "3")), (None, ("a", "b", "c"))]:
        assert (
            groud.fit(tmp_path / "m.gpkg", "cases ~ 1", id=id, **options).problem.graph.ids == ids
        )


@pytest.mark.parametrize("system", [0, -1])
def test_a_geopackage_with_curves_heights_and_an_undefined_system(tmp_path, links, system):
    ring = struct.pack("<BII10d", 1, 8, 5, 1, 0, 2, 1, 3, 0, 2, -1, 1, 0)  # a circular string
    outlines = [
        shapely.force_3d(box(0, -1, 1, 1)).wkb,
        struct.pack("<BII", 1, 10, 1) + ring,
        box(3, -1, 4, 1).wkb,
        shapely.Polygon().wkb,
    ]
    path = tmp_path / "m.gpkg"
    ids = [np.array([1, 2, 3, 4])]
    pyogrio.raw.write(
        path, np.array(outlines, object), ids, ["id"], geometry_type="Unknown", crs="EPSG:3857"
    )
    with closing(sqlite3.connect(path)) as base, base:
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            base.execute(f"UPDATE {table} SET srs_id = ?", [system])
    graph = Graph.from_polygons(path, "id")
    assert links(graph) == PATH and graph.islands == ("4",)

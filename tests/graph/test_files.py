from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from groud import Graph, InputError

TRIANGLE = {("a", "b"): 1, ("b", "c"): 1, ("a", "c"): 1}


@pytest.fixture
def read(tmp_path):
    def of(text, name="graph.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return Graph.read(tmp_path / name, **options)

    return of


@pytest.mark.parametrize(
    ("name", "areas", "islands"),
    [
        ("columbus.gal", 49, 0),
        ("NY_nb.gal", 281, 0),
        ("ncCR85.gal", 100, 0),
        ("ncCC89.gal", 100, 2),
        ("baltk4.GWT", 211, 0),
        ("scotland.graph", 56, 0),
        ("zambia.graph", 57, 0),
        ("germany.graph", 544, 0),
        ("germany_inlaprog.graph", 544, 0),
        ("county_adjacency.txt", 3234, 10),
    ],
)
def test_published_files_have_their_size(data_dir, name, areas, islands):
    graph = Graph.read(data_dir / "neighbour_files" / name)
    assert (len(graph.ids), len(graph.islands)) == (areas, islands)


def test_the_two_german_files_agree(data_dir, links):
    one = Graph.read(data_dir / "neighbour_files" / "germany.graph")
    zero = Graph.read(data_dir / "neighbour_files" / "germany_inlaprog.graph")
    assert links(one) == links(zero.renamed(str(int(id) + 1) for id in zero.ids))


def test_gwt_distances_are_not_weights(data_dir, codes):
    path = data_dir / "neighbour_files" / "baltk4.GWT"
    graph = Graph.read(path)
    assert set(graph.adjacency.data) == {1}
    assert graph.adjacency.nnz == 844 + 180
    assert {"weights-assumed", "one-way-links"} <= codes(graph)
    near = Graph.read(path, values="distances").neighbours("1")
    assert near["96"] > near["16"] > near["90"]
    assert Graph.read(path, values="weights").neighbours("1")["96"] == 5.09902


def as_gal(graph):
    rows = [f"{id} {len(near := graph.neighbours(id))}\n{' '.join(near)}" for id in graph.ids]
    return "\n".join([f"0 {len(graph.ids)} my map FIPS", *rows])


def as_inla(graph):
    rows = [f"{id} {len(near := graph.neighbours(id))} {' '.join(near)} " for id in graph.ids]
    return "\n".join([str(len(graph.ids)), *rows])


def as_census(graph):
    rows = []
    for id in graph.ids:
        rows.append(f'"Doña {id}, NM"\t{id}\t"Doña {id}, NM"\t{id}')
        rows += [f'\t\t"County {other}, NM"\t{other}' for other in graph.neighbours(id)]
    return "\n".join(rows)


def as_piped_census(graph):
    rows = [f"A, AL|{id}|B, AL|{to}" for id in graph.ids for to in [id, *graph.neighbours(id)]]
    return "\n".join(["County Name|County GEOID|Neighbor Name|Neighbor GEOID", *rows])


def as_gwt(graph):
    rows = [
        f"{id} {to} {weight!r}"
        for id in graph.ids
        for to, weight in (graph.neighbours(id) or {id: 0}).items()
    ]
    return "\n".join([f"0 {len(graph.ids)} map id", *rows])


def as_matrix(graph):
    frame = pd.DataFrame(graph.adjacency.toarray(), graph.ids, graph.ids)
    return frame.iloc[::-1].to_csv(sep=";", decimal=",", lineterminator="\n")


def as_edges(graph):
    return graph.edges().to_csv(index=False, sep="\t", lineterminator="\n")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("write", "name", "weighted"),
    [
        (as_gal, "g.gal", False),
        (as_gal, "g.txt", False),
        (as_inla, "g.graph", False),
        (as_inla, "g.dat", False),
        (as_census, "g.txt", False),
        (as_piped_census, "g.txt", False),
        (as_gwt, "g.GWT", True),
        (as_matrix, "g.csv", True),
        (as_edges, "g.tsv", True),
    ],
)
def test_any_graph_survives_any_format(tmp_path, random_graph, links, seed, write, name, weighted):
    graph = random_graph(seed, weighted)
    text = write(graph).replace("\n", ["\n", "\r\n"][seed % 2])
    (tmp_path / name).write_bytes(text.encode(["utf-8-sig", "utf-16", "cp1252"][seed % 3]))
    again = Graph.read(tmp_path / name, values="weights" if weighted else None)
    assert sorted(again.ids) == sorted(graph.ids)
    assert links(again) == pytest.approx(links(graph))


@pytest.mark.parametrize("seed", range(4))
def test_a_saved_graph_reads_back_exactly(tmp_path, random_graph, links, seed):
    graph = random_graph(seed, weighted=True)
    again = Graph.read(graph.save(tmp_path / "edges.csv"))
    assert links(again) == links(graph)
    assert sorted(again.islands) == sorted(graph.islands) != []
    assert not again.notices


def test_the_stored_format_still_reads(tmp_path, links):
    graph = Graph.read(Path(__file__).parent / "format_1" / "edges.csv")
    assert graph.islands == ("lone",)
    assert links(graph) == {
        ("01001", "01003"): 1,
        ("01001", "NA"): 0.25,
        ("01003", "Doña Ana, NM"): 0.1,
        ("=1+1", "NA"): 2,
    }
    saved = graph.save(tmp_path / "edges.csv")
    assert "'=1+1" in saved.read_text(encoding="utf-8")
    assert links(Graph.read(saved)) == links(graph)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nb,c\nc,a\n",
        "a b\nb c\nc a\n",
        "From,To\na,b\nb,c\nc,a\na,b\na,a\n",
        "area,next to\na,b\nb,c\nc,a\n",
        '"","left","right"\n"1",a,b\n"2",b,c\n"3",c,a\n',
        "target,source,weight\na,b,1\nb,c,\nc,a,1\n",
        ",a,b,c\na,1,1,1\nb,,1,1\nc,,,1\n",
        "a,b,c,id\n0,1,1,a\n1,0,1,b\n1,1,0,c\n",
        "id,a,b,c,remark\na,0,1,1,new\nb,1,0,1,old\nc,1,1,0,old\nTotal,2,2,2,\n",
    ],
)
def test_ways_to_type_a_triangle(read, links, text):
    assert links(read(text)) == TRIANGLE


def test_a_matrix_in_a_workbook(tmp_path, random_graph, links):
    graph = random_graph(1)
    frame = pd.DataFrame(graph.adjacency.toarray(), map(int, graph.ids), graph.ids)
    frame.to_excel(tmp_path / "w.xlsx", sheet_name="W")
    assert links(Graph.read(tmp_path / "w.xlsx#W")) == links(graph)


def test_r_puts_an_x_before_numbers(read, links):
    assert links(read('"","X01","X02"\n"01",0,2\n"02",2,0\n')) == {("01", "02"): 2}


def test_one_column_respelled(read, codes, links):
    graph = read("source,target\n01,2.0\n02,3.0\n03,1.0\n04,\n")
    assert graph.ids == ("01", "02", "03", "04")
    assert "ids-respelled" in codes(graph)
    assert ("01", "1") in links(read("source,target\n01,1\n"))


def test_directions_and_weights(read, links, codes):
    graph = read("source,target,weight\na,b,1\nb,a,3\nb,c,5\nc,d,0\n")
    assert links(graph) == {("a", "b"): 2, ("b", "c"): 5}
    assert graph.islands == ("d",)
    assert codes(graph) == {"one-way-links", "weights-assumed"}


def test_an_unknown_column_is_not_a_weight_until_asked(read, links, codes):
    text = "source,target,km\na,b,10\nb,c,20\nc,a,60\n"
    assert links(read(text)) == TRIANGLE
    assert codes(read(text)) == {"weights-assumed"}
    nearness = {("a", "b"): 4 / 3, ("b", "c"): 1, ("a", "c"): 0.5}
    assert links(read(text, values="distances")) == pytest.approx(nearness)


def test_a_distance_matrix_is_asked_about(codes):
    places = np.array([0, 1, 3, 7, 12, 20])
    distances = abs(places[:, None] - places)
    with pytest.raises(InputError, match="--graph-values distances or weights"):
        Graph.from_matrix(distances)
    assert not codes(Graph.from_matrix(distances, values="distances"))
    assert not codes(Graph.from_matrix(100 / (1 + distances)))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("source,target,weight\na,b,1\nb,c,-2\n", "g.csv", r"negative.*'-2' \(g.csv line 3"),
        ("source,target,weight\na,b,1\nb,c,2\nc,d,\n", "g.csv", "missing.*line 4"),
        ("source,target,weight\na,b,1\na,b,2\n", "g.csv", "different weights: a–b"),
        ("source,target\n", "g.csv", "lists no areas"),
        ("id,cases,poverty,x\na,1,2,3\n", "g.csv", "not a graph: its columns are id, cases"),
        (",a,b\na,0,-1\nb,-1,0\n", "g.csv", "negative, infinite or missing weight: a–b"),
        (",a,b,c,e\na,0,1,0,0\nb,1,0,0,0\nc,0,0,0,1\nd,0,0,1,0\n", "g.csv", "d. Columns only: e"),
        ("0,1,0,0,1\n1,0,1,0,0\n0,1,0,1,0\n0,0,1,0,1\n1,0,0,1,0\n", "g.csv", "ids.*first row"),
        ("id,1,2,3,4\n" + "".join(f"{n},0,1,0,1\n" for n in "12345"), "g.csv", "Rows only: 5"),
        ("3\n1 1\n2\n2 1\n1\n", "g.gal", "promises 3 areas.*lists 2"),
        ("2\n1 1\n2\n2 5\n1\n", "g.gal", "line 4: '2' should be followed"),
        ("2\n1 1\n2\n2 1\n9\n", "g.gal", "no entry of their own: 9"),
        ("2\n1 0\n1 0\n", "g.graph", "more than once: 1"),
        ("0\n", "g.graph", "lists no areas"),
        ("one two\n", "g.gal", "begin with its number of areas"),
        ("2\n1 2 1\n2 1\n", "g.gwt", "line 3 should hold two ids"),
        ("2\n1 2 far\n", "g.gwt", "third field.*far"),
        ("2\n1 2 1\n2 3 1\n", "g.gwt", "promises 2 areas.*names 3"),
        ("A\t01\tA\t01\n\t\tB\t02\n\t\tC\t\n", "g.txt", "line 3 is not a row of a Census"),
        ("{}", "g.geojson", "is a map"),
    ],
)
def test_bad_files(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_values_need_one_column(read):
    with pytest.raises(InputError, match="needs one column of numbers"):
        read("source,target\na,b\n", values="distances")


def test_too_many_links(read, monkeypatch):
    monkeypatch.setattr("groud.graph.links.MOST_LINKS", 2)
    with pytest.raises(InputError, match="3 links, and the limit is 2"):
        read("a,b\nb,c\nc,a\n")

import csv
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from groud import InputError
from groud.io import limits
from groud.io.tables import read_table
from groud.io.writing import write_csv

CLEAN = "id,cases,share\n01001,1085,9.125\nNA,3,30.5\n01005,41,0.25\n"
IDS, CASES, SHARES = ["01001", "NA", "01005"], [1085, 3, 41], [9.125, 30.5, 0.25]


@pytest.fixture
def read(tmp_path):
    def call(text, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "t.csv", **options)

    return call


def assert_clean(table):
    assert table.text(table.column("id")).tolist() == IDS
    assert table.numbers(table.column("cases"), whole=True).tolist() == CASES
    assert table.numbers(table.column("share")).tolist() == SHARES


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("id,cases", " ID , Cases "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1085", "1.085"),
        CLEAN.replace("1085", '"1,085"'),
        CLEAN.replace("1085", "1\u00a0085"),
        CLEAN.replace("01001", '="01001"').replace("01005", "'01005"),
        "Cases by area, 2024\nGenerated:,2024-05-01\n\n" + CLEAN,
        "Cases, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN + "\nSource: CDC, NCHS, 2024\n* Provisional figures\n",
        CLEAN + ",,\nCounts under ten are withheld here,,\nEnd,,\n",
        CLEAN.replace("\nNA", "\nid,cases,share\nNA"),
        CLEAN.replace("share\n", "share\n#adm2+code,#affected +infected,\n"),
        CLEAN.replace("share\n", "share\n,#affected,\n"),
        CLEAN + " Fonte: Sinan\n Legenda:\n 0, zero - not a rounded value,\n&\n",
        CLEAN + "\nSpecial value\n:,not available\nAvailable flags:\nb,break\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
@pytest.mark.parametrize("expect", [(), ("id", "cases")])
def test_ordinary_savings_give_the_clean_table(read, text, expect):
    assert_clean(read(text, expect=expect))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    assert read("id,name\n1,Añil\n2,Hêtre\n", encoding).text("name").tolist() == ["Añil", "Hêtre"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "cp1252"])
def test_a_table_full_of_signs_is_still_text(read, encoding):
    table = read("a,b\n" + "†,‡\n–,§\n" * 20, encoding)
    assert table.text("a").tolist() == ["†", "–"] * 20


@pytest.mark.parametrize("rows", ["a,≤5\n", "a,≥5\nb,≤4\n", "a,≤5\nb,≤5\nc,≥10\n", "≤,≥\n"])
def test_a_short_file_with_signs_is_utf8(read, rows):
    assert read("id,n\n" + rows).frame.to_csv(index=False, lineterminator="\n") == "id,n\n" + rows


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("area\nNew York\nOhio\nIowa\n", ["area"]),
        ("source id,target id\nNew York,New Jersey\n", ["source id", "target id"]),
        ("f,unit,geo\\TIME_PERIOD\t2021 \nA,NR,XA1\t3 p\n", ["f", "unit", "geo", "2021"]),
    ],
)
def test_spaces_and_commas_that_do_not_separate(read, text, columns):
    assert list(read(text, expect=["source", "target"]).frame) == columns


@pytest.mark.parametrize("title", ["", "Reports, by sex\n"])
@pytest.mark.parametrize("expect", [(), ("id",), ("id", "women")])
def test_a_heading_stands_over_several_columns(read, title, expect):
    text = title + ",2023,,2024,\nid,men,women,men,women\na,1,2,3,4\nb,5,6,7,8\n"
    table = read(text, header_rows=2, expect=expect)
    assert table.text(table.column("id")).tolist() == ["a", "b"]
    assert table.numbers(table.column("2024 women")).tolist() == [4, 8]
    assert table.find("2024") is None and table.find("women") is None


def test_files_are_known_by_their_content(tmp_path):
    pd.read_csv(io.StringIO(CLEAN), dtype=str, na_filter=False).to_excel(tmp_path / "t.xlsx")
    assert_clean(read_table((tmp_path / "t.xlsx").rename(tmp_path / "t.xls")))
    (tmp_path / "t.xls").write_text("<html><table><tr><td>id</td></tr></table></html>")
    with pytest.raises(InputError, match="is a web page"):
        read_table(tmp_path / "t.xls")


def test_a_named_encoding(read):
    assert read("id,name\n1,Łódź\n", "cp1250", encoding="cp1250").text("name")[0] == "Łódź"
    with pytest.raises(InputError, match="cannot be read as ascii"):
        read("id,name\n1,Łódź\n", encoding="ascii")


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_round_trips_with_its_line_numbers(read, seed):
    rng = np.random.default_rng(seed)
    separator, mark = str(rng.choice(list(",;\t|"))), str(rng.choice(list(".,")))
    grouping = str(rng.choice(["", " ", "'", "," if mark == "." else "."]))
    size = int(rng.integers(3, 30))
    counts = rng.integers(0, 10 ** rng.integers(1, 8), size)
    shares = rng.normal(0, 50, size).round(2)
    names = rng.choice(["Añil", "St. Mary's", "Kent, East", 'The "Hill"', "a; b", "NA"], size)
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=int(rng.integers(2)))
    titles = int(rng.integers(3))
    writer.writerows([["Cases by area, 2024"] + [""] * 3 * int(rng.integers(2))] * titles)
    writer.writerow(["id", "name", "cases", "share"])
    for at in range(size):
        count = f"{counts[at]:,}".replace(",", grouping)
        writer.writerow([f"{at:04}", names[at], count, f"{shares[at]:.2f}".replace(".", mark)])
    writer.writerows([[], ["Source: the registry"]][: int(rng.integers(3))])

    table = read(out.getvalue(), str(rng.choice(["utf-8", "utf-16"])))
    assert table.text("id").tolist() == [f"{at:04}" for at in range(size)]
    assert table.text("name").tolist() == names.tolist()
    assert table.numbers("cases", whole=True).tolist() == counts.tolist()
    assert table.numbers("share").tolist() == shares.tolist()
    assert table.origin.lines.tolist() == list(range(titles + 2, titles + 2 + size))


def test_lines_are_counted_through_cells_that_span_several(read):
    table = read('id,note,n\na,"one\ntwo",1\n\nb,,x\n')
    with pytest.raises(InputError, match=r"'x' \(t.csv line 5\)"):
        table.numbers("n")


@pytest.mark.parametrize(
    "last", ["Elm,", "Isle of Wight,", "Saint Vincent and the Grenadines,Barbados", "Ward: 3,4"]
)
def test_a_last_row_of_data_is_not_a_footer(read, last):
    assert len(read(f"source id,target id\nOak,1\nAsh,2\n{last}\n")) == 3


def test_what_is_left_out_is_noted(read):
    table = read(f"Title\n{CLEAN}Total,1129,\nNote: none\n").without_totals(["id"])
    assert {notice.code: notice.message[-8:] for notice in table.notices} == {
        "format-assumed": "line 1).",
        "total-row": "line 6).",
        "footer": "line 7).",
    }


def test_a_table_without_a_header(read):
    assert read("a,b\nb,c\n", header=False).frame.to_dict("list") == {
        "column 1": ["a", "b"],
        "column 2": ["b", "c"],
    }


def test_text_that_groud_defused_comes_back(tmp_path):
    ids = ["=A1", "'=A1", "-x", "'s-Hertogenbosch"]
    write_csv(pd.DataFrame({"id": ids, "n": range(4)}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").text("id").tolist() == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv is empty"),
        ("id,n\na,1\nb,1,234\nc,3\n", "more cells than the header's 2 on t.csv line 3"),
        ('id,name,n\na,A,1\nb,"B,2\nc,C,3\nd,D,4\n', "quotation mark on t.csv line 3"),
        ("id,n,n\na,1,2\n", "several columns named 'n'"),
        ("id,m\na,1\n", "no column 'n' in t.csv"),
        ("id,n\na,9%\nb,0.3\n", r"percent signs, but not on '0.3' \(t.csv line 3\)"),
        ("id,n\na,inf\nb,1\n", "must hold numbers, but has 'inf'"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        table = read(text)
        table.numbers(table.column("n"))


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [('id,n\na,"1,234"\nb,5\n', 1234, 1.234), ("id;n\na;1.234\nb;5\n", 1.234, 1234)],
)
def test_an_ambiguous_number_needs_the_option(read, text, point, comma):
    with pytest.raises(InputError, match=r"line 2.*--decimal point"):
        read(text).numbers("n")
    assert read(text, decimal="point").numbers("n")[0] == point
    assert read(text, decimal="comma").numbers("n")[0] == comma


def test_three_decimals_are_doubted_only_in_counts(read):
    table = read("id,n\na,1.234\nb,5\n")
    assert table.numbers("n")[0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        table.numbers("n", whole=True)


def test_one_late_cell_settles_the_decimal_mark(read):
    assert read("id;n\n" + "a;1.234\n" * 3000 + "b;5,5\n").numbers("n")[0] == 1234


def test_some_rows_keep_the_decimal_mark_of_the_whole_file(read):
    assert read("id;n\na;1.234\nb;5,5\n").take(np.array([0])).numbers("n")[0] == 1234


@pytest.mark.parametrize("ending", ["xlsx", "ods", "parquet", "zip", "geojson"])
def test_other_formats(tmp_path, ending):
    frame, path = (
        pd.DataFrame({"id": IDS, "cases": CASES, "share": SHARES}),
        tmp_path / f"t.{ending}",
    )
    if ending == "parquet":
        frame.set_index("id").to_parquet(path)
    elif ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data/t.csv", CLEAN)
            archive.writestr("README.txt", "About these data")
    elif ending == "geojson":
        features = [{"properties": row, "geometry": None} for row in frame.to_dict("records")]
        path.write_text(json.dumps({"features": features}))
    else:
        frame.to_excel(str(path), index=False, startrow=2, startcol=1)
    assert_clean(read_table(path))


def test_choosing_a_sheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["About these data"])
    for name, count in [("2023", 1.085), ("2024", 7)]:
        sheet = book.create_sheet(name)
        for row in (["id", "cases"], [1001, count]):
            sheet.append(row)
    book.save(path)
    table = read_table(path, expect=["id"])
    assert table.numbers("cases", whole=True)[0] == 1.085
    assert table.place(np.array([0])) == "t.xlsx sheet '2023' row 2"
    assert [notice.code for notice in table.notices] == ["format-assumed"]
    for source, sheet in [(path, "2024"), (path, "3"), (f"{path}#2024", None)]:
        assert read_table(source, sheet=sheet).frame.to_numpy().tolist() == [["1001", "7"]]
    with pytest.raises(InputError, match=r"no sheet '2025'. Did you mean"):
        read_table(path, sheet="2025")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.xlsx", "as a workbook"),
        ("t.parquet", "as Parquet"),
        ("t.zip", "cannot be unpacked"),
        ("t.csv", "is not text"),
        ("t.csv.gz", "does not read. Unpack it"),
        ("t.dbf", "does not read. Give the .shp"),
        ("t.DTA", "cannot be read as a .DTA file"),
    ],
)
def test_files_that_are_not_what_they_say(tmp_path, name, message):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(2001))
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_sources_that_are_not_tables(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("b.csv", CLEAN)
    for source, message in [
        (tmp_path / "absent.csv", "does not exist"),
        (tmp_path, "is a folder"),
        (tmp_path / "two.zip", "several tables"),
        (3, "DataFrame or a path, not as int"),
        ({"a": [1], "b": [1, 2]}, "Cannot make a DataFrame"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MOST_FILE_BYTES", "holds .* past the limit"),
        ("MOST_UNPACKED_BYTES", "unpacks to .* past the limit"),
        ("MOST_ROWS", "limit of 2 rows"),
        ("MOST_COLUMNS", "limit of 2 columns"),
        ("MOST_CELLS", "limit of 2 cells"),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, message):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.zip")

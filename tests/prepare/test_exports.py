"""Files in the shapes of agencies' exports, each read with the command beside it."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from groud import InputError
from groud.prepare.build import prepare
from groud.settings import Settings

CASES = Path(__file__).parent.parent / "inputs" / "cases"
SIX = [31, 45, 28, 52, 39, 61]
RISING = [256, 316, 376, 436]


@pytest.fixture
def case(monkeypatch):
    def call(name, **changes):
        monkeypatch.chdir(CASES / name)
        _, _, data, formula, *flags = shlex.split(Path("cmd").read_text(encoding="utf-8"))
        names = [flag[2:].replace("-", "_") for flag in flags[::2]]
        options = dict(zip(names, flags[1::2], strict=True))
        options.pop("out", None)
        return prepare(Settings.of({"data": data, "formula": formula, **options, **changes}))

    return call


@pytest.mark.parametrize(
    ("name", "counts", "code", "words"),
    [
        ("census-label-row", [3000, 4400, 2900, 5100, 4000, 5900], "format-assumed", "lines 1, 2"),
        ("csv-cp1250-as-1252", SIX, "format-assumed", "Windows-1252"),
        ("eurostat-value-flags", [31, 45, np.nan, 52, 39, 61], "format-assumed", "be, p"),
        ("flag-column-zero-vs-not-notifiable", [31, 0, 28, 0, np.nan, 61], "flags-read", "'N' as"),
        ("ibge-six-against-seven-digits", SIX, "ids-respelled", "matched to 9900101"),
        ("tabnet-code-and-name", [31, 0, 28, 52, 39, 61], "ids-respelled", "São Um in data.csv"),
        ("text-named-xls", SIX, None, None),
        ("total-row-exceeds-rows", SIX, "total-mismatch", "says 300, so 44 cases (15%)"),
        ("total-row-exceeds-rows", SIX, "total-mismatch", "without a row: g, h"),
        ("two-row-header-pivot", SIX, "format-assumed", "lines 1, 2"),
        ("xlsx-hidden-sheet-chosen", SIX, "format-assumed", "sheet 'final'"),
    ],
)
def test_counts(case, said, name, counts, code, words):
    problem = case(name)
    np.testing.assert_array_equal(problem.reported, counts)
    assert not problem.graph.islands
    assert words in said(problem, code) if code else not problem.notices


@pytest.mark.parametrize(
    ("name", "periods", "totals", "times"),
    [
        ("dhis2-sunday-weeks", "2024-W01 2024-W02 2024-W03", RISING[:3], range(3)),
        ("incidents-period-dtype-crash", "2024-01 2024-02 2024-03", [6, 6, 6], range(3)),
        ("mmwr-week-53-incidents", "2025-W52 2025-W53 2026-W01 2026-W02", [6, 12, 18, 6], range(4)),
        ("month-names-across-new-year", "Nov Dec Jan Feb", RISING, range(4)),
        ("timestamp-hour-offset", "2024-01 2024-02", [6, 6], range(2)),
        ("weeks-across-new-year", "51 52 1 2", RISING, range(4)),
        ("year-and-week-columns", "2022-W01 2022-W02 2023-W01 2023-W02", RISING, [0, 1, 52, 53]),
        ("year-provisional", "2022 2023 2024", RISING[:3], range(3)),
        ("yyyyww-read-as-months", "2024-W01 2024-W02 2024-W03 2024-W04", RISING, range(4)),
    ],
)
def test_periods(case, name, periods, totals, times):
    problem = case(name)
    assert problem.periods == tuple(periods.split())
    assert np.bincount(problem.period, problem.low).tolist() == totals
    assert problem.period_times.tolist() == list(times)


def test_the_encoding_that_the_note_asks_for(case):
    assert case("csv-cp1250-as-1252", encoding="cp1250").table["area"][0] == "Łąka"


def test_error_cells_are_not_blanks(case):
    name = "xlsx-error-cells-become-zero"
    with pytest.raises(InputError, match=r"'#REF!', '#DIV/0!' \(data.xlsx rows 3, 4\)"):
        case(name)
    problem = case(name, suppressed=["=0", "#REF!=missing", "#DIV/0!=missing"])
    np.testing.assert_array_equal(problem.reported, [31, np.nan, np.nan, 52, 0, 61])


def test_a_percent_cell_is_as_the_sheet_shows_it(case):
    poor = case("xlsx-percent-covariate").design.matrix[:, 1]
    assert (poor.min(), poor.max()) == (9.1, 20)


def test_a_blank_that_means_zero_leaves_a_flagged_one_unknown(case):
    problem = case("flag-column-zero-vs-not-notifiable", suppressed="=0")
    np.testing.assert_array_equal(problem.reported, [31, 0, 28, 0, np.nan, 61])

import pandas as pd
import pytest

from groud.methods import method_of
from groud.settings import Settings


@pytest.fixture
def areas():
    return pd.DataFrame(
        {
            "id": ["06", "05", "04", "03", "02", "01"],
            "cases": [12, 0, 7, 30, 5, 9],
            "pop": [100, 200, 300, 400, 500, 650],
            "x": [0.5, 1.5, 4.0, 2.0, 3.5, 8.0],
            "state": ["N", "N", "N", "S", "S", "S"],
        }
    )


@pytest.fixture
def panel(areas):
    return pd.concat([areas.assign(year=year) for year in (2020, 2019)], ignore_index=True)


@pytest.fixture
def make(areas, tmp_path):
    """Prepare a problem on a chain of six areas. A table given as text becomes a file."""
    chain = pd.DataFrame({"source": areas["id"][1:].tolist(), "target": areas["id"][:-1].tolist()})

    def saved(name, source):
        if not isinstance(source, str) or "\n" not in source:
            return source
        (tmp_path / f"{name}.csv").write_text(source, encoding="utf-8")
        return tmp_path / f"{name}.csv"

    def call(data=areas, formula="cases ~ x", *, using=prepared, **options):
        options = {"data": data, "direction": "under", "id": "id", "graph": chain} | options
        keywords = {name: saved(name, value) for name, value in options.items()}
        return using(Settings.of({"formula": formula, **keywords}))

    return call


@pytest.fixture
def said():
    """The messages of a problem's notices with that code."""

    def call(problem, code):
        first, *others = [notice.message for notice in problem.notices if notice.code == code]
        return " ".join([first, *others])

    return call


def prepared(settings):
    return method_of(settings).prepare().problem

"""The tables of a run, each under a name that is safe for a file."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from groud.publication import Publication


def named_tables(publication: Publication) -> dict[str, pd.DataFrame]:
    wanted = [("areas", publication.areas)]
    wanted += [(f"totals_{by}", table) for by, table in publication.totals.items()]
    if publication.profile and len(publication.strata) > 1:
        wanted += [("strata", publication.profile.table)]
    wanted += [(f"change_{by}", table) for by, table in publication.changes.items()]
    wanted += [("coefficients", publication.coefficients), ("diagnostics", publication.checks)]
    # One column of a Parquet file cannot hold both levels and numbers.
    wanted += [("effects", publication.effects.astype({"at": str}))]
    wanted += publication.own.tables.items() if publication.own else []
    wanted += publication.findings.items()
    for name, study in publication.studies.items():
        wanted += [(name, study.table), (f"{name}_areas", study.areas)]
    tables: dict[str, pd.DataFrame] = {}
    for name, table in wanted:
        if table is not None and len(table):
            tables[unused_name(re.sub(r"\W+", "_", name)[:50].rstrip("_"), list(tables))] = table
    return tables


def beside_inputs(
    tables: dict[str, pd.DataFrame], folder: Path, inputs: Iterable[Path]
) -> dict[str, pd.DataFrame]:
    """An earlier run's `breaks.csv` may be this one's input. New breaks then get another name."""
    inside = [path.stem for path in inputs if path.parent.resolve() == folder.resolve()]
    free = unused_name("breaks", inside)
    return {free if name == "breaks" else name: table for name, table in tables.items()}


def unused_name(name: str, taken: list[str]) -> str:
    """Number `name` if it is taken. File systems, Excel and SQLite all ignore letter case."""
    folded = {other.casefold() for other in taken}
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded)

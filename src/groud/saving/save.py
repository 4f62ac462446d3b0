"""Write the files of a run. Every table and picture comes from one `Publication`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from groud.errors import Notice
from groud.io.tables import split_sheet
from groud.io.writing import write_csv, write_text
from groud.jobs.state import State
from groud.outcome import Outcome
from groud.prepare.problem import Problem
from groud.publication import Publication
from groud.report.page import render
from groud.saving.draws import DRAWS, write_draws
from groud.saving.folder import (
    STATE,
    SUMMARY,
    check_ahead,
    exposed_inputs,
    refuse_clashes,
    replace_run,
)
from groud.saving.geopackage import write_areas
from groud.saving.provenance import record_run
from groud.saving.run_file import source_options, sources_of
from groud.saving.summary_file import summary_text
from groud.saving.swap import staging
from groud.saving.tables import beside_inputs, named_tables
from groud.settings import Settings

_ALWAYS = ("areas.csv", "run.toml", "report.html", SUMMARY)


def check_folder(folder: str | Path, settings: Settings) -> None:
    """Refuse, before a long fit, a folder that `save` would be sure to refuse after it."""
    given = [
        entry for name in source_options(type(settings)) for entry in sources_of(settings, name)
    ]
    inputs = [split_sheet(entry)[0] for entry in given if isinstance(entry, str)]
    names = [*_ALWAYS, *(f"areas.{ending}" for ending in settings.formats)]
    names += [DRAWS] * bool(settings.save_draws)
    if settings.map is not None or str(settings.data).endswith(".gpkg"):
        names.append("areas.gpkg")
    check_ahead(Path(folder).expanduser(), names, inputs)


def save(
    publication: Publication, problem: Problem, outcome: Outcome, settings: Settings, folder: Path
) -> tuple[list[Path], list[Notice]]:
    """Give the paths written, and what there is to say. The caller holds the folder's lock."""
    inputs = [Path(file.path) for file in problem.inputs]
    settings.check_draws()
    refuse_clashes(folder, _ALWAYS, inputs)
    with staging(folder) as staged:
        notices = record_run(problem, settings, staged, folder)
        publication = replace(publication, notices=(*publication.notices, *notices))
        tables = beside_inputs(named_tables(publication), folder, inputs)
        _write_results(publication, tables, settings, staged)
        if settings.save_draws:
            write_draws(problem, outcome, staged / DRAWS)
        # An earlier batch's state may hold counts that this run withholds.
        withholds, summary_of = bool(settings.suppress_below), partial(summary_text, publication)
        state = State(folder / STATE).other_than({}) if withholds else []
        paths = replace_run(folder, staged, inputs, summary_of, state, withholds)
    return paths, notices + exposed_inputs(folder, inputs, settings.suppress_below)


def _write_results(
    publication: Publication, tables: dict[str, pd.DataFrame], settings: Settings, staged: Path
) -> None:
    for name, table in tables.items():
        write_csv(table, staged / f"{name}.csv")
    if "parquet" in settings.formats:
        for name, table in tables.items():
            table.to_parquet(staged / f"{name}.parquet", index=False)
    if "xlsx" in settings.formats:
        from groud.saving.workbook import write_workbook

        # A workbook travels alone, so it carries its own caveats.
        said: list[tuple[str, ...]] = [("level", publication.level_from, publication.sources.level)]
        said += [(notice.level, notice.code, notice.message) for notice in publication.notices]
        messages = pd.DataFrame(said, columns=["kind", "code", "message"])
        write_workbook({**tables, "messages": messages}, staged / "areas.xlsx")
    if publication.places.polygons is not None:
        write_areas(publication, staged / "areas.gpkg")
    if settings.figures:
        from groud.report.figures import figure_files

        for name, content in figure_files(publication, settings.figures).items():
            (staged / name).write_bytes(content)
    write_text(render(publication), staged / "report.html")

"""What it takes to repeat a run: `run.toml`, and copies of the inputs that were never files."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from groud.errors import Notice, name_some, note
from groud.io.shapes import is_shapes, read_shapes
from groud.io.tables import read_table, split_sheet
from groud.io.writing import write_text
from groud.prepare.problem import InputFile, Problem
from groud.saving.folder import COPIES, WITHOUT_COUNTS
from groud.saving.geopackage import write_geopackage
from groud.saving.run_file import run_text, sha256, source_options, sources_of
from groud.settings import Settings


def record_run(problem: Problem, settings: Settings, staged: Path, folder: Path) -> list[Notice]:
    """Write into `staged`, with the paths that will hold once its files are in `folder`."""
    keywords = {name: getattr(settings, name) for name in settings.offered()}
    inputs, copied, unsaved = list(problem.inputs), [], []
    folder = folder.resolve()
    for name, takes_several in source_options(type(settings)).items():
        given = sources_of(settings, name)
        if not given:
            continue
        in_memory = not all(isinstance(entry, str) for entry in given)
        if in_memory and settings.suppress_below is not None and name not in WITHOUT_COUNTS:
            unsaved.append(name)
            keywords[name] = None
            continue
        read = [file.path for file in problem.inputs if file.option == name]
        paths = []
        for number, entry in enumerate(given, start=1):
            if isinstance(entry, str):
                paths.append(_as_read(entry, read))
                continue
            stem = staged / COPIES / (f"{name}_{number}" if takes_several else name)
            stem.parent.mkdir(exist_ok=True)
            copy = _copy(problem.graph.edges() if name == "graph" else entry, stem, settings)
            paths.append(str(folder / COPIES / copy.name))
            inputs.append(InputFile(name, paths[-1], sha256(copy)))
            copied.append(copy.name)
        keywords[name] = tuple(paths) if takes_several else next(iter(paths), None)
        if in_memory and name == "graph":
            # The copy is the graph as it was fitted, so these have done their work.
            keywords |= {"graph_values": None, "islands": None}
    write_text(run_text(keywords, inputs, unsaved, folder, type(settings)), staged / "run.toml")
    return _explain(copied, unsaved)


def _as_read(entry: str, read: list[str]) -> str:
    """The absolute path behind `entry`. The working folder may have changed since the fit."""
    path, sheet = split_sheet(entry)
    here = os.path.normpath(path.absolute())
    same_name = (other for other in read if Path(other).name == path.name)
    found = here if here in read else next(same_name, here)
    if found in read:
        read.remove(found)
    return found if sheet is None else f"{found}#{sheet}"


def _copy(table: Any, stem: Path, settings: Settings) -> Path:
    """Typed formats, so that no option for reading text can change what the copy means."""
    frame = read_table(table).frame
    by_index = stem.name in ("data", "map") and "index" in (settings.id, settings.map_id)
    if by_index and "index" not in frame and isinstance(table, pd.DataFrame | pd.Series):
        frame = frame.assign(index=table.index.to_numpy())
    if is_shapes(table):
        shapes, path = read_shapes(table), stem.with_suffix(".gpkg")
        write_geopackage(frame, shapes.geometry, shapes.crs, path)
        return path
    frame, path = frame.infer_objects(), stem.with_suffix(".parquet")
    mixed = frame.columns[frame.dtypes.eq(object)]  # such as 12 beside "<5"
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)
    return path


def _explain(copied: list[str], unsaved: list[str]) -> list[Notice]:
    notices = []
    if copied:
        message = f"Inputs given as objects were copied, with every column, to {COPIES}/"
        notices.append(note("inputs-copied", f"{message} for run.toml: {name_some(copied)}."))
    if unsaved:
        message = (
            "Inputs given as objects were not copied, since they may hold withheld counts: "
            f"{name_some(unsaved)}. To repeat the run, pass them to groud.rerun."
        )
        notices.append(note("output-withheld", message))
    return notices

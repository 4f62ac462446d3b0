"""The files of a batch."""

import json
import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path

from groud.batching.gathered import Gathered
from groud.errors import Notice
from groud.io.tables import split_sheet
from groud.io.writing import write_csv, write_text
from groud.jobs.state import State
from groud.publication import published_inputs
from groud.saving.folder import STATE, SUMMARY, check_ahead, exposed_inputs, replace_run
from groud.saving.run_file import run_text, source_options, sources_of
from groud.saving.swap import staging
from groud.saving.tables import beside_inputs
from groud.settings import Settings
from groud.version import MODEL_VERSION, __version__

FORMAT = 1
_ALWAYS = ("areas.csv", "totals.csv", "warnings.csv", "failures.csv", SUMMARY)
_WITHHELD = "Not written, since it may quote a count. Run the batch again to see it."


def check_batch_folder(folder: Path, settings: Settings) -> None:
    check_ahead(folder, [*_ALWAYS, "run.toml"], _input_paths(settings))


def save_batch(batch: Gathered, folder: Path) -> tuple[list[Path], list[Notice]]:
    """Give the paths written, and what there is to say. The caller holds the folder's lock."""
    settings = batch.settings
    failures = batch.failures
    if settings.suppress_below:
        failures.iloc[:, 1] = _WITHHELD
    inputs = _input_paths(settings)
    tables = beside_inputs({**batch.tables, "failures": failures}, folder, inputs)
    with staging(folder) as staged:
        for name, table in tables.items():
            write_csv(table, staged / f"{name}.csv")
            if "parquet" in settings.formats:
                table.to_parquet(staged / f"{name}.parquet", index=False)
        if "xlsx" in settings.formats:
            from groud.saving.workbook import write_workbook

            write_workbook(tables, staged / "areas.xlsx")
        _write_run(batch, staged, folder)
        # What other runs left in the state may hold counts that this one withholds, and trial
        # values can be tested against a fingerprint. So only an unfinished batch keeps its own.
        prunes = batch.fingerprints or settings.suppress_below
        kept = {} if settings.suppress_below and not batch.reasons else batch.fingerprints
        state = State(folder / STATE).other_than(kept) if prunes else []
        summary_of = partial(_summary, batch, failures.to_numpy().tolist())
        paths = replace_run(
            folder, staged, inputs, summary_of, state, bool(settings.suppress_below)
        )
    return paths, exposed_inputs(folder, inputs, settings.suppress_below)


def _input_paths(settings: Settings) -> list[Path]:
    names = source_options(type(settings))
    given = (entry for name in names for entry in sources_of(settings, name))
    return [split_sheet(it)[0].expanduser().resolve() for it in given if isinstance(it, str)]


def _write_run(batch: Gathered, staged: Path, folder: Path) -> None:
    """Only a batch whose inputs are all files can be repeated from a `run.toml`."""
    kind = type(batch.settings)
    keywords = {name: getattr(batch.settings, name) for name in kind.offered()}
    for name, takes_several in source_options(kind).items():
        given = sources_of(batch.settings, name)
        if not given:
            continue
        if not all(isinstance(entry, str) for entry in given):
            return
        paths = tuple(str(Path(entry).expanduser().absolute()) for entry in given)
        keywords[name] = paths if takes_several else next(iter(paths), None)
    keys = run_text(keywords, batch.inputs, [], folder.resolve(), kind).split("\n", 1)[1]
    command = f"groud batch --config run.toml --by {shlex.quote(' '.join(batch.by.split()))}"
    write_text(f"# To repeat this run: {command} --out DIR\n{keys}", staged / "run.toml")


def _summary(batch: Gathered, failures: list[list[str]], files: list[str]) -> str:
    totals = batch.totals()
    groups = totals.set_axis(["group", *totals.columns[1:]], axis="columns")
    summary = {
        "format": FORMAT,
        "by": batch.by,
        "method": batch.settings.method,
        "model_version": MODEL_VERSION,
        "direction": batch.settings.direction,
        "converged": bool(totals.iloc[:, -1].all()),
        "suppress_below": batch.settings.suppress_below,
        "groups": groups.astype(object).where(groups.notna(), None).to_dict("records"),
        "failures": [{"group": group, "reason": reason} for group, reason in failures],
        "warnings": [
            {"group": group, "code": code, "message": message}
            for group, level, code, message in batch.warnings.itertuples(index=False)
            if level == "warning"
        ],
        "versions": {"groud": __version__},
        "inputs": [*map(asdict, published_inputs(batch.inputs, batch.settings.suppress_below))],
        "files": sorted(files),
    }
    return json.dumps(summary, indent=2) + "\n"

"""The list of methods. Python, the command line, `rerun`, `check` and batches all go by it.

Importing it loads no numerical library, so that `groud --help` stays quick.
"""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from groud.errors import InputError, Notice, did_you_mean
from groud.settings import Settings
from groud.settings.delays import NowcastSettings
from groud.settings.lists import RecaptureSettings

if TYPE_CHECKING:
    from groud.methods.base import Method


class Entry(NamedTuple):
    options: type[Settings]
    home: str  # of its `Method`


METHODS = {
    "calibrated": Entry(Settings, "groud.calibrated.method:Calibrated"),
    "paper": Entry(Settings, "groud.paper.method:Paper"),
    "nowcast": Entry(NowcastSettings, "groud.nowcasting.method:Nowcasting"),
    "recapture": Entry(RecaptureSettings, "groud.capture.method:CaptureRecapture"),
}


def options_by_command() -> dict[str, type[Settings]]:
    return {entry.options.command: entry.options for entry in METHODS.values()}


def method_of(settings: Settings) -> "Method[Any, Any, Any]":
    method: Method[Any, Any, Any] = resolve_name(METHODS[settings.method].home)(settings)
    return method


def settings_of_any(
    data: Any, formula: str | None, keywords: Mapping[str, Any], config: str | Path | None = None
) -> tuple[Settings, list[Notice]]:
    """The settings of whichever method is meant, and what there is to say about `config`.

    `data` is the method's table, under whatever name. The keywords override the `run.toml`.
    """
    given = {name: it for name, it in [("data", data), ("formula", formula)] if it is not None}
    given |= keywords
    kind = _named(given.get("method")) or (_of_run(config) if config else _best_fitting(given))
    if "method" not in kind.offered():
        given.pop("method", None)
    if "data" in given:
        given[kind.table_option] = given.pop("data")
    if config is None:
        return kind.of(given), []
    from groud.saving.run_file import load_run_of

    return load_run_of(kind, config, given)


def _named(method: Any) -> type[Settings] | None:
    if method is None:
        return None
    if (name := str(method).strip().casefold()) not in METHODS:
        raise InputError(f"--method cannot be {method!r}.{did_you_mean(name, METHODS)}")
    return METHODS[name].options


def _of_run(config: str | Path) -> type[Settings]:
    from groud.saving.run_file import command_of

    kinds = options_by_command()
    if (command := command_of(config)) not in kinds:
        raise InputError(
            f"{config} gives command = {command!r}, but a run is one of {', '.join(kinds)}."
        )
    return kinds[command]


def _best_fitting(keywords: Mapping[str, Any]) -> type[Settings]:
    """A formula means a fit. Otherwise it is the first that knows the most of these options."""
    if "formula" in keywords:
        return Settings
    kinds = options_by_command().values()
    return min(kinds, key=lambda kind: len({*keywords} - {"data", *kind.offered()}))

"""Command-line flags, made from the declarations in `groud.settings`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import Field, asdict, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from groud.cli.messages import show_notices
from groud.errors import Notice
from groud.settings import Settings
from groud.settings.graphs import GraphOptions
from groud.settings.model import ModelOptions
from groud.settings.option import Options, source, sources
from groud.settings.outputs import OutputOptions
from groud.settings.tables import TableOptions

_TYPES: dict[str, Any] = {"one": str | None, "many": list[str] | None, "switch": bool | None}


_Settings = TypeVar("_Settings", bound=Settings)
_FIT_SECTIONS: dict[str, type[Options]] = {
    "Model": ModelOptions,
    "Tables": TableOptions,
    "Graph and map": GraphOptions,
    "Output": OutputOptions,
}


# Every command's help opens with this panel.
_USUAL = Group("What most runs need", sort_key=0)
_USUAL_IN_A_FIT = ("direction", "id", "map", "graph", "exposure", "rate", "anchors")


def usual(help: str, value: str | None = None) -> Parameter:
    """An argument in the help's first panel. `value` is what to write after its flag."""
    return Parameter(help=help, group=_USUAL, metavar=value)


def flags_for(sections: dict[str, type[Options]], first: Sequence[str] = ()) -> Any:
    """A dataclass of flags, all as text: the options' own parsers check the values.

    The options named in `first` lead the help.
    """
    return _flags({title: fields(options) for title, options in sections.items()}, first)


def flags_of(
    kind: type[Settings], first: Sequence[str] = (), *, but: Collection[str] = ("data",)
) -> Any:
    """The flags of another command: its own options, then those that it shares with `fit`."""
    left = {it.name: it for it in fields(kind) if it.name in kind.offered() and it.name not in but}
    shared = {
        title: [left.pop(name) for name in options.offered() if name in left]
        for title, options in _FIT_SECTIONS.items()
    }
    return _flags({kind.command.capitalize(): list(left.values()), **shared}, first)


def _flags(sections: Mapping[str, Iterable[Field[Any]]], first: Sequence[str]) -> Any:
    declared = {}
    for place, (title, items) in enumerate(sections.items()):
        group = Group(title, sort_key=2 + place if title in _FIT_SECTIONS else 1)
        for item in items:
            form = item.metadata["form"]
            flag = Parameter(
                help=item.metadata["help"] + (" May be repeated." if form == "many" else ""),
                group=_USUAL if item.name in first else group,
                metavar=_value_of(item),
                negative=None if form == "switch" else (),  # to override a run.toml
                allow_leading_hyphen=form == "many",  # as in --suppressed -999=missing
            )
            kind = _TYPES[form]
            declared[item.name] = Annotated[kind, flag]
    in_order = dict.fromkeys([*first, *declared])
    members = [(name, declared[name], field(default=None)) for name in in_order]
    flags = make_dataclass("Flags", members, kw_only=True)
    flags.__module__ = __name__  # cyclopts does not look inside standard-library classes
    return Annotated[flags | None, Parameter(name="*")]


def _value_of(item: Field[Any]) -> str | None:
    if item.metadata["form"] == "switch":
        return None
    if item.metadata["parse"] in (source, sources):
        return "FILE"
    return "COLUMN" if "column" in item.metadata["help"].lower().split()[:2] else "VALUE"


if TYPE_CHECKING:
    FitFlags = Any
else:
    FitFlags = flags_for(_FIT_SECTIONS, _USUAL_IN_A_FIT)

Data = Annotated[str | None, usual("Table of counts, one row per area and period.")]
Formula = Annotated[str | None, usual('Model of the true count, such as "cases ~ poverty".')]
Out = Annotated[str | None, usual("Folder for the tables and the report.", "FOLDER")]
Config = Annotated[
    str | None, usual("A run.toml to repeat. Other arguments override its values.", "FILE")
]


def given(flags: Any) -> dict[str, Any]:
    """The flags that the user set."""
    if flags is None:
        return {}
    return {name: value for name, value in asdict(flags).items() if value is not None}


def read_settings(
    kind: type[_Settings], flags: Any, config: str | None, **arguments: str | None
) -> tuple[_Settings, list[Notice]]:
    """The settings, and what there is to say about a `run.toml` behind them."""
    keywords = given(flags)
    keywords |= {key: value for key, value in arguments.items() if value}
    if config is None:
        return kind.of(keywords), []
    from groud.saving.run_file import load_run_of

    return load_run_of(kind, config, keywords)


def settings_from(
    data: str | None, formula: str | None, flags: Any, config: str | None
) -> Settings:
    settings, notices = read_settings(Settings, flags, config, data=data, formula=formula)
    show_notices(notices)
    return settings

"""The arguments of the commands that serve every method: a fit's, and the others' own."""

from dataclasses import field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from groud.cli.flags import given, usual
from groud.cli.messages import show_notices
from groud.methods import options_by_command, settings_of_any
from groud.settings import Settings

Data = Annotated[str | None, usual("Table of counts, of late reports, or of people on lists.")]


def _other_flags() -> Any:
    """Their own commands' help explains them."""
    forms = {
        item.name: item.metadata["form"]
        for kind in options_by_command().values()
        for item in fields(kind)
        if item.name not in (*Settings.offered(), kind.table_option)
    }
    types: dict[str, Any] = {"one": str | None, "switch": bool | None}
    hidden = Parameter(show=False)
    members = [
        (name, Annotated[types[it], hidden], field(default=None)) for name, it in forms.items()
    ]
    flags = make_dataclass("OtherFlags", members, kw_only=True)
    flags.__module__ = __name__  # cyclopts does not look inside standard-library classes
    return Annotated[flags | None, Parameter(name="*")]


if TYPE_CHECKING:
    OtherFlags = Any
else:
    OtherFlags = _other_flags()


def settings_from(
    data: str | None, formula: str | None, flags: Any, others: Any, config: str | None
) -> Settings:
    keywords = given(flags) | given(others)
    settings, notices = settings_of_any(data or None, formula or None, keywords, config)
    show_notices(notices)
    return settings

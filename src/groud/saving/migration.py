"""What earlier releases stored, in the form that this one reads. No other module knows of it."""

from collections.abc import Collection
from typing import Any

# Folders that a killed save of the first release left in the output.
OLD_TEMPORARIES = ".groud-????????"


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """The `[record]` of a `run.toml`. The first release did not number its models."""
    return {"model_version": 1, **record}


def upgraded_study(
    name: str, entry: dict[str, Any], tables: Collection[str], keys: Collection[str]
) -> dict[str, Any]:
    """A study in `summary.json`. The first release stored only its code, verdict and method.

    `tables` are those of its tables that the folder lists, and `keys` the fit's key columns.
    """
    columns = {table: dict.fromkeys(keys, "text") for table in tables}
    return {"title": name.capitalize(), "notices": (), "columns": columns, **entry}

"""Eurostat's TSV, which packs all keys into the first column and puts flags after the values."""

import re
from dataclasses import replace

import pandas as pd

from groud.errors import name_some, note
from groud.io.cells import substitute
from groud.io.table import Table

_KEYS = re.compile(r"([\w,]+)\\time(?:_period)?", re.IGNORECASE)
_FLAGGED = r"^(:|-?[\d.]+(?:[eE][-+]?\d+)?) *([a-zA-Z@ ]*)$"


def packed_header(text: str) -> list[str]:
    """The first column's name if the text is Eurostat's, whose commas could pass for separators."""
    found = _KEYS.match(text[:1000])
    return [found[0]] if found else []


def unpack_eurostat(table: Table) -> Table:
    """Any other table comes back as it is."""
    packed, *periods = table.frame.columns
    if not (header := _KEYS.fullmatch(packed)):
        return table
    keys = header[1].split(",")
    codes = table.text(packed).str.split(",", n=len(keys) - 1, expand=True)
    if codes.shape[1] != len(keys):
        return table
    columns = {key: codes[at].fillna("") for at, key in enumerate(keys)}
    flags: set[str] = set()
    for period in periods:
        cells = table.text(period)
        flags.update(substitute(cells, f"{_FLAGGED}|^.*$", r"\2").unique())
        columns[period] = substitute(cells, _FLAGGED, r"\1").replace(":", "NA")
    message = (
        f"Read {table.name} as Eurostat's, with the keys {', '.join(keys)} and ':' as unknown."
    )
    if flags := flags - {""}:
        message += f" The flags after its values were passed over: {name_some(sorted(flags), 12)}."
    aliases = {packed: "geo" if "geo" in keys else keys[-1]}
    unpacked = replace(table, frame=pd.DataFrame(columns), aliases=aliases)
    return unpacked.noting(note("format-assumed", message))

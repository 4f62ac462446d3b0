"""What a method has read, before its rows are checked."""

from dataclasses import dataclass, replace
from typing import Any, Self

from groud.arrays import Bools, Ints
from groud.graph.maps import AreaMap
from groud.graph.network import Network
from groud.io.table import Table
from groud.prepare.problem import InputFile


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """It pickles, and needs no file again. Each method adds what it has parsed of each row."""

    table: Table  # without its total rows
    id_column: str
    strata: tuple[str, ...] = ()  # the columns
    covariates: tuple[Table, ...] = ()
    anchors: Table | None = None
    graph: Network | None = None  # None also where it is made from the table's own columns
    area_map: AreaMap | None = None
    files: tuple[InputFile, ...] = ()
    group_column: str | None = None  # where these rows are one group's of a batch

    @property
    def columns_in_use(self) -> tuple[str | None, ...]:
        """Those that say where, when and how many, and so cannot split a batch."""
        return (self.id_column,)

    @property
    def parsed(self) -> list[Any]:
        """What other rows may have helped to settle, and so is in a batch's fingerprints."""
        return []

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, table=self.table.take(rows))

"""The groups' results as one set of tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from groud.batching.groups import Split
from groud.batching.records import Record, gather
from groud.errors import InputError, Notice
from groud.io.table import fold
from groud.prepare.problem import InputFile
from groud.reticulate import for_r
from groud.saving.tables import unused_name
from groud.settings import Settings


@dataclass(frozen=True, repr=False)
class Gathered:
    by: str
    tables: dict[str, pd.DataFrame]  # by the name of their file
    reasons: dict[str, str]  # why each failed group failed
    resumed: tuple[str, ...]  # the groups that an earlier run had finished
    notices: tuple[Notice, ...]  # about the batch as a whole
    settings: Settings
    inputs: tuple[InputFile, ...]
    fingerprints: dict[str, str]  # of the groups that this run has in a state folder

    @property
    def areas(self) -> pd.DataFrame:
        """One row per group, area and period. Those of a table of counts keep its order."""
        return self.tables["areas"]

    @property
    def warnings(self) -> pd.DataFrame:
        """Warnings and notes. The group is blank for those about the whole batch."""
        return self.tables["warnings"]

    @property
    def failures(self) -> pd.DataFrame:
        """The groups that could not be fitted, each with its `reason`."""
        reasons = pd.DataFrame({"reason": [*self.reasons.values()]})
        return for_r(with_groups(self.by, list(self.reasons), reasons))

    @property
    def succeeded(self) -> bool:
        """Whether every group was fitted, and converged."""
        return not self.reasons and bool(self.totals().iloc[:, -1].all())

    def totals(self, by: str | None = None) -> pd.DataFrame:
        """One row per group, or per group and value of the time column or one of `totals_by`."""
        if by is None or fold(by) == fold(self.by):
            return self.tables["totals"]
        for name, table in self.tables.items():
            if name.startswith("totals_") and fold(table.columns[1]) == fold(by):
                return table
        raise InputError(
            f"A batch keeps no draws, so it has no totals by {by!r}. Run it with totals_by={by!r}."
        )


def gather_tables(
    split: Split, records: dict[str, Record], notices: list[Notice]
) -> dict[str, pd.DataFrame]:
    """`notices` are the batch's own, fit to be published."""
    names = dict.fromkeys(name for record in records.values() for name in record["tables"])
    gathered = {name: gather(records, name) for name in names}
    groups, theirs = gathered.get("warnings", ([], None))
    own = pd.DataFrame(
        [(notice.level, notice.code, notice.message) for notice in notices],
        columns=["level", "code", "message"],
    )
    gathered["warnings"] = [""] * len(own) + groups, pd.concat([own, theirs], ignore_index=True)
    tables = {name: with_groups(split.by, *both) for name, both in gathered.items()}
    if split.rows:
        places = [split.rows[name][record["rows"]] for name, record in records.items()]
        order = np.argsort(np.concatenate(places), kind="stable")
        tables["areas"] = tables["areas"].iloc[order].reset_index(drop=True)
    return {name: for_r(table) for name, table in tables.items()}


def with_groups(by: str, groups: list[str], table: pd.DataFrame) -> pd.DataFrame:
    """Put the groups first. A column of the same name makes way."""
    table = table.rename(columns={by: unused_name(by, list(table.columns))})
    table.insert(0, by, pd.Series(groups, dtype=str))
    return table

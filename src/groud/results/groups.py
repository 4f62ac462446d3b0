"""Rows gathered into groups, for totals."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from groud.arrays import Bools, Floats, Ints, Sparse
from groud.errors import InputError, did_you_mean
from groud.io.table import fold
from groud.prepare.problem import Problem


@dataclass(frozen=True)
class Groups:
    keys: pd.DataFrame  # one row per group
    member_of: Ints  # each row's group, or -1

    @property
    def count(self) -> int:
        return len(self.keys)

    @property
    def is_everything(self) -> bool:
        return self.count == 1 and not self.member_of.any()

    def sum(self, values: Floats) -> Floats:
        inside = self.member_of >= 0
        return np.bincount(self.member_of[inside], values[inside], self.count).astype(float)

    def only(self, rows: Bools) -> "Groups":
        return Groups(self.keys, np.where(rows, self.member_of, -1))

    def take(self, groups: Ints) -> "Groups":
        """Only these groups, numbered afresh."""
        number = np.full(self.count + 1, -1)
        number[groups] = np.arange(len(groups))
        return Groups(self.keys.iloc[groups].reset_index(drop=True), number[self.member_of])

    def among(self, rows: Ints) -> tuple[Ints, Sparse]:
        """The groups that `rows` touch, and the matrix that sums those rows into them."""
        inside = np.flatnonzero(self.member_of[rows] >= 0)
        touched, place = np.unique(self.member_of[rows][inside], return_inverse=True)
        entries = (np.ones(len(inside)), (place, inside))
        return touched, sparse.csr_array(entries, shape=(len(touched), len(rows)))


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column that the user wants to group by."""
    if name in table.columns:
        return name
    for column in table.columns:
        if fold(column) == fold(name):
            return str(column)
    hint = did_you_mean(str(name), table.columns)
    raise InputError(f"The data have no column {name!r} to total by.{hint}")


def grouping_column(table: pd.DataFrame, name: str, taken: Collection[str]) -> str:
    """Like `find_column`, for a result that has columns named `taken` of its own."""
    column = find_column(table, name)
    if column in taken:
        raise InputError(
            f"The results have a column {column!r} of their own, so that name cannot serve to "
            "total by. Rename the column in the data."
        )
    return column


def group_rows(problem: Problem, by: list[str]) -> Groups:
    """Groups sort by their keys, periods by time and ages by age.

    Rows with a blank key form a group too.
    """
    table = problem.table
    columns = list(dict.fromkeys(find_column(table, name) for name in by))
    if not columns:
        return Groups(pd.DataFrame(index=range(1)), np.zeros(len(table), dtype=np.int64))
    ranks = {problem.time_column: problem.period} | {it.column: it.of_row for it in problem.strata}
    keys = [ranks.get(name, table[name]) for name in columns]
    member_of = table.groupby(keys, dropna=False, observed=True).ngroup().to_numpy()
    first_rows = np.unique(member_of, return_index=True)[1]
    return Groups(table[columns].iloc[first_rows].reset_index(drop=True), member_of)

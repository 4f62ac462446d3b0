"""Totals and changes that leave out withheld rows: widened by what those may hold, or blank."""

import numpy as np
import pandas as pd

from groud.arrays import Bools, Floats
from groud.outcome import Outcome
from groud.prepare.problem import Problem
from groud.results.groups import Groups
from groud.results.tallies import Measures, Tallies
from groud.results.withholding import Withholding

# A figure is blank if the rows that it leaves out could add more than this share of it. They
# usually add under half of what they could.
MOST_LACKING = 0.2


class PublishedTallies(Tallies):
    """Sums over the rows that `rule` lets totals count."""

    def __init__(
        self, problem: Problem, outcome: Outcome, measures: Measures | None, rule: Withholding
    ) -> None:
        super().__init__(problem, outcome, measures)
        self._rule = rule

    def totals(self, groupings: list[Groups], counted: Bools | None = None) -> list[pd.DataFrame]:
        left_out = self._rule.left_out
        tables = super().totals(groupings, ~left_out)
        for groups, table in zip(groupings, tables, strict=True) if left_out.any() else ():
            blank = groups.sum(~left_out * 1.0) == 0
            for name, room in self._room(groups).items():
                value, upper = (name, f"{name}_upper") if name else ("estimate", "upper")
                table[upper] += room
                short = room > MOST_LACKING * table[value].to_numpy()
                if name:
                    table.loc[short, [value, f"{name}_lower", upper]] = np.nan
                else:
                    blank |= short
            table.loc[blank, table.columns.drop(groups.keys.columns)] = np.nan
            table["left_out"] = groups.sum(left_out * 1.0).astype(int)
        return tables

    def changes(
        self, groupings: list[Groups], first: int, last: int, counted: Bools | None = None
    ) -> list[pd.DataFrame]:
        left_out, period = self._rule.left_out, self.problem.period
        tables = super().changes(groupings, first, last, ~left_out)
        for groups, table in zip(groupings, tables, strict=True):
            if not (omitted := groups.sum(left_out * 1.0)).any():
                continue
            before, after = (self._room(groups.only(period == at)) for at in (first, last))
            figures = table.columns.drop(groups.keys.columns)
            for name in before:
                prefix, of_change = (f"{name}_", f"{name}_change_") if name else ("", "")
                table[f"{of_change}lower"] -= before[name]
                table[f"{of_change}upper"] += after[name]
                early = _share(before[name], table[f"{prefix}start"])
                late = _share(after[name], table[f"{prefix}end"])
                table[f"{prefix}ratio_lower"] /= 1 + early
                table[f"{prefix}ratio_upper"] *= 1 + late
                short = np.maximum(early, late) > MOST_LACKING
                table.loc[short, figures[figures.str.startswith(prefix)]] = np.nan
            table["left_out"] = omitted.astype(int)
        return tables

    def _room(self, groups: Groups) -> dict[str, Floats]:
        """The most that each group's rows left out may add to its count, "", and to its rates."""
        weights: dict[str, Floats] = {"": np.ones(len(groups.member_of))}
        weights |= {name: measure.weight for name, measure in self._measures(groups).items()}
        with np.errstate(invalid="ignore"):
            return {
                name: groups.sum(np.where(self._rule.left_out, weight * self._rule.room, 0))
                for name, weight in weights.items()
            }


def _share(room: Floats, value: pd.Series) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(room > 0, room / value.to_numpy(), 0)

"""Totals and changes for any number of groupings, from one pass over the draws.

A large fit keeps no draws and makes them afresh for each pass, so passes are what cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from groud.arrays import Bools, Floats
from groud.intervals import count_interval, equal_tails
from groud.outcome import EXACT_RATE, Outcome
from groud.prepare.problem import Problem
from groud.results.groups import Groups
from groud.results.heads import Measure
from groud.reticulate import for_r

VALUE_COLUMNS = (
    *("reported", "estimate", "lower", "upper"),
    *("rate", "rate_lower", "rate_upper", "bias", "relative_rate"),
)
_CHANGE_PARTS = ("start", "end", "change", "lower", "upper", "ratio", "ratio_lower", "ratio_upper")
_CHANGE_OF_RATE = {"lower": "change_lower", "upper": "change_upper"}
CHANGE_COLUMNS = ("reported_change", *_CHANGE_PARTS)

Measures = Callable[[Groups], dict[str, Measure]]


def rate_columns(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name + end for name in names for end in ("", "_lower", "_upper"))


def rate_change_columns(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name}_{_CHANGE_OF_RATE.get(it, it)}" for name in names for it in _CHANGE_PARTS)


@dataclass
class _Tally:
    groups: Groups
    measures: dict[str, Measure]
    with_rate: bool
    # Groups × draws: "true", each measure, and "reports" and "events", the two sides of the rate.
    draws: dict[str, Floats] = field(default_factory=dict)


class Tallies:
    def __init__(self, problem: Problem, outcome: Outcome, measures: Measures | None) -> None:
        self.problem, self.outcome = problem, outcome
        self._measures: Measures = measures or (lambda groups: {})
        self._confidence = problem.settings.confidence

    def totals(self, groupings: list[Groups], counted: Bools | None = None) -> list[pd.DataFrame]:
        """Rows that are not `counted` bring their exposure, but no cases."""
        tallies = [
            _Tally(
                groups if counted is None else groups.only(counted), self._measures(groups), True
            )
            for groups in groupings
        ]
        self._draw(tallies)
        with np.errstate(divide="ignore", invalid="ignore"):
            return [self._total(tally) for tally in tallies]

    def changes(
        self, groupings: list[Groups], first: int, last: int, counted: Bools | None = None
    ) -> list[pd.DataFrame]:
        period = self.problem.period
        ends = [groups.only(period == at) for groups in groupings for at in (first, last)]
        tallies = [
            _Tally(it if counted is None else it.only(counted), self._measures(it), False)
            for it in ends
        ]
        self._draw(tallies)
        with np.errstate(divide="ignore", invalid="ignore"):
            return list(map(self._change, tallies[::2], tallies[1::2]))

    def draws(self, groups: Groups) -> Floats:
        """Of the true counts, as groups × draws."""
        self._draw([tally := _Tally(groups, {}, False)])
        return tally.draws["true"]

    def _draw(self, tallies: list[_Tally]) -> None:
        posterior, settings = self.outcome.posterior, self.problem.settings
        if posterior is None or self.outcome.level_from == "none":
            return
        for tally in tallies:
            names = ["true", *tally.measures, *["reports", "events"] * tally.with_rate]
            tally.draws = {name: np.zeros((tally.groups.count, settings.draws)) for name in names}
        whole = all(it.groups.is_everything and not it.measures for it in tallies)
        if whole and (overall := self.outcome.overall) is not None:
            for tally in tallies:
                tally.draws = dict(zip(tally.draws, overall[:, None], strict=False))
            return
        for block in posterior.blocks():
            assert block.true is not None
            values = {"true": block.true.astype(float)}
            if tallies[0].with_rate:
                events = block.weight / block.rate
                values |= {"reports": block.weight.astype(float), "events": events.astype(float)}
            for tally in tallies:
                touched, members = tally.groups.among(block.rows)
                for name, drawn in values.items():
                    tally.draws[name][touched] += members @ drawn
                for name, measure in tally.measures.items():
                    weighted = members.multiply(measure.weight[block.rows]).tocsr()
                    tally.draws[name][touched] += weighted @ values["true"]
        rng = np.random.default_rng(settings.seed)
        for tally in tallies:
            for name, measure in tally.measures.items():
                if measure.doubt is not None:
                    noise = measure.doubt[:, None] * rng.standard_normal(tally.draws[name].shape)
                    tally.draws[name] = np.maximum(tally.draws[name] + noise, 0)

    def _estimate(self, tally: _Tally, name: str) -> Floats:
        if name == "true":
            return tally.groups.sum(self.outcome.estimate)
        measure = tally.measures[name]
        value = tally.groups.sum(measure.weight * self.outcome.estimate)
        return np.where(measure.defined, value, np.nan)

    def _with_interval(self, tally: _Tally, name: str) -> tuple[Floats, Floats, Floats]:
        estimate: Floats = self._estimate(tally, name)
        if (drawn := tally.draws.get(name)) is None:
            return estimate, estimate * np.nan, estimate * np.nan
        # A total that the evidence fixes is that number, not a sum of rounded estimates.
        estimate = np.where(
            (np.ptp(drawn, axis=1) == 0) & ~np.isnan(estimate), drawn[:, 0], estimate
        )
        return estimate, *count_interval(drawn, estimate, self._confidence)

    def _total(self, tally: _Tally) -> pd.DataFrame:
        groups, found, reported = tally.groups, self.outcome, self.problem.reported
        estimate, lower, upper = self._with_interval(tally, "true")
        rate: Floats = np.asarray(groups.sum(found.filled) / estimate)
        rate_lower = rate_upper = rate * np.nan
        if tally.draws:
            reports, events = tally.draws["reports"], tally.draws["events"]
            events = np.where(events > 0, events, np.nan)
            rate_lower, rate_upper = equal_tails(reports / events, self._confidence)
            assert found.weight is not None
            rate = groups.sum(found.weight) / groups.sum(found.weight / found.rate)
            stated = np.log(rate_upper / rate_lower) < EXACT_RATE
            rate = np.where(stated, reports.sum(axis=1) / events.sum(axis=1), rate)
        if found.level_from == "none":
            expected = found.decomposition.expected
            relative = groups.sum(expected) / groups.sum(expected / found.relative_rate)
        else:
            relative = rate / np.exp(np.log(found.rate).mean())
        known = groups.sum(~np.isnan(reported) * 1.0) > 0
        table = value_table(
            self.problem,
            groups.keys,
            reported=np.where(known, groups.sum(np.nan_to_num(reported)), np.nan),
            estimate=estimate,
            lower=lower,
            upper=upper,
            rate=rate,
            rate_lower=np.minimum(rate_lower, rate),
            rate_upper=np.maximum(rate_upper, rate),
            relative_rate=relative,
        )
        values = (part for name in tally.measures for part in self._with_interval(tally, name))
        return table.assign(**dict(zip(rate_columns([*tally.measures]), values, strict=True)))

    def _change(self, before: _Tally, after: _Tally) -> pd.DataFrame:
        reported = self.problem.reported
        values: list[Any] = [after.groups.sum(reported) - before.groups.sum(reported)]
        for name in ["true", *before.measures]:
            start, end = self._estimate(before, name), self._estimate(after, name)
            intervals = np.full((4, len(start)), np.nan)
            if before.draws:
                early, late = before.draws[name], after.draws[name]
                intervals[:2] = equal_tails(late - early, self._confidence)
                ratios = np.where(late == early, 1.0, late / early)
                intervals[2:] = equal_tails(ratios, self._confidence)
                intervals[:, np.isnan(end - start)] = np.nan
            values += [start, end, end - start, *intervals[:2], end / start, *intervals[2:]]
        names = CHANGE_COLUMNS + rate_change_columns([*before.measures])
        return before.groups.keys.assign(**dict(zip(names, values, strict=True)))


def value_table(problem: Problem, keys: pd.DataFrame, **values: Floats) -> pd.DataFrame:
    under = problem.settings.direction == "under"
    values["bias"] = 1 - values["rate"] if under else values["rate"] - 1
    columns = pd.DataFrame({name: values[name] for name in VALUE_COLUMNS})
    return pd.concat([for_r(keys.reset_index(drop=True)), columns], axis=1)

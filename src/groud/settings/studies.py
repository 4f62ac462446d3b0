"""Options of `batch` and of the studies, beyond those of a fit or a nowcast."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from groud.errors import InputError
from groud.settings.option import (
    Options,
    Parser,
    choice,
    names,
    number,
    option,
    source,
    sources,
    text,
    whole,
    whole_if_round,
)

MOST_AUDITS = 1000
_MOST_REPLAYS = 1000


def _numbers(accept: Parser, wanted: str) -> Parser:
    def parse(value: Any) -> tuple[float, ...]:
        parts = value.split(",") if isinstance(value, str) else value
        parsed = tuple(map(number, parts if hasattr(parts, "__iter__") else [parts]))
        if not all(map(accept, parsed)):
            raise ValueError(f"give {wanted}, with commas between them.")
        return parsed

    return parse


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    workers: int | None = option(
        None, whole(1, 1024), "Number of local processes. With 1, work stays in this process."
    )
    scheduler: str | None = option(
        None, text, "Address of a Dask scheduler to use in place of local processes."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler is not None:
            raise InputError(
                "Give --workers or --scheduler, not both: a scheduler has its own workers."
            )


@dataclass(frozen=True, kw_only=True)
class BatchOptions(WorkerOptions):
    by: str = option(None, text, "Column whose values split the table into groups.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.by:
            raise InputError("Name the column that splits the table into groups: --by COLUMN.")


@dataclass(frozen=True, kw_only=True)
class ValidationOptions(WorkerOptions):
    folds: int = option(
        10, whole(2, 1000), "Number of folds, or without anchors of thinnings (10)."
    )


@dataclass(frozen=True, kw_only=True)
class SensitivityOptions(WorkerOptions):
    rates: tuple[float, ...] = option(
        (),
        _numbers(lambda rate: 0 < rate < float("inf"), "rates above 0"),
        "Overall rates to try, with commas between. Default: around the fit's own.",
    )
    shares: tuple[float, ...] = option(
        (),
        _numbers(lambda share: 0 <= share <= 1, "shares from 0 to 1"),
        "Shares to try, with commas between. Default: 0, 0.5, 1 and smooth variation only.",
    )
    other_graph: tuple[Any, ...] = option(
        (), sources, "Another neighbour file to try.", form="many"
    )


def _amount(value: Any) -> float:
    if not 0 <= (parsed := number(value)) < math.inf:
        raise ValueError("give a number that is not negative.")
    return parsed


def _cost(value: Any) -> Any:
    is_number = isinstance(value, str) and value.lstrip("-").replace(".", "", 1).isdecimal()
    return _amount(value) if is_number or isinstance(value, numbers.Real) else source(value)


def _listed(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        return names(value)
    return tuple(value) if isinstance(value, Iterable) else (value,)


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Options):
    n: int | None = option(
        None, whole(1, MOST_AUDITS), "Most areas to audit. Default: 10, or what --budget pays for."
    )
    target: str = option(
        "total", choice("total", "areas"), "Whose intervals to narrow: total (default) or areas."
    )
    cost: Any = option(
        None,
        _cost,
        "Cost of each audit: a column of the data, a table of the id and cost, or a number.",
    )
    budget: float | None = option(None, _amount, "Most that the audits may cost together.")
    skip: tuple[Any, ...] = option(
        (), _listed, "Ids of areas that cannot be audited, with commas between."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget is not None and self.cost is None:
            raise InputError("A budget needs --cost. To limit the number of audits, give --n.")


def _dates(value: Any) -> int | tuple[str, ...]:
    """How many, or each as text, which is read as the report dates are."""
    spelled = tuple(str(whole_if_round(it)).strip() for it in _listed(value))
    if len(spelled) == 1 and len(spelled[0]) < len("202401") and spelled[0].isdecimal():
        return int(whole(1, _MOST_REPLAYS)(spelled[0]))
    if not 0 < len(spelled) <= _MOST_REPLAYS:
        raise ValueError(f"give from 1 to {_MOST_REPLAYS:,} dates, or how many.")
    return spelled


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(WorkerOptions):
    dates: int | tuple[str, ...] = option(
        10, _dates, "Past dates to replay, with commas between, or how many recent ones (10)."
    )
    horizons: int | None = option(
        None, whole(1, 367), "How many of each replay's last periods to score (7 days or 4 weeks)."
    )

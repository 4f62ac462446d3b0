"""What a method hands back, whichever method it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
import pandas as pd

from groud.arrays import Floats
from groud.errors import FitError, Notice, counted
from groud.intervals import count_interval, equal_tails, quick_tails
from groud.linalg.threads import in_threads
from groud.progress import Reporter, silent

if TYPE_CHECKING:
    from groud.inference.posterior import DrawBlock

LevelSource = Literal[
    "anchors", "rate", "proxy", "covariates", "bounds", "least-correction", "lists", "delay", "none"
]
COEFFICIENT_COLUMNS = ("part", "term", "estimate", "lower", "upper")
_MANY_ROWS = 10_000
EFFECT_COLUMNS = ("part", "term", "at", "estimate", "lower", "upper")


def grouping_of(term: str) -> str | None:
    """The "state" of the effect "(1|state)". None for a smooth, such as "s(income)"."""
    return None if term.startswith("s(") else term.partition("|")[2].removesuffix(")").strip("` ")


@dataclass(frozen=True)
class Decomposition:
    """The logarithm of the expected report, split into parts that add up to it."""

    covariates: Floats  # with the exposure, and in a panel the common trend
    smooth: Floats
    local: Floats

    @classmethod
    def whole(cls, expected: Floats) -> "Decomposition":
        """For a model that does not split its expected reports."""
        with np.errstate(divide="ignore"):
            return cls(np.log(expected), np.zeros(len(expected)), np.zeros(len(expected)))

    @property
    def expected(self) -> Floats:
        return np.asarray(np.exp(self.covariates + self.smooth + self.local))


@dataclass(frozen=True)
class Sources:
    """Where the answer came from, in plain sentences that hold no area's count."""

    level: str  # what fixed the overall level
    counts: str
    evidence: str
    assumptions: str


@dataclass(frozen=True)
class Parameter:
    """Draws of some of the model's unknowns, in step with those of the rows."""

    name: str
    dimension: str
    labels: list[str]
    draws: Floats  # labels × draws


class Draws(Protocol):
    """What totals, changes and export need of any model's posterior."""

    def blocks(self) -> Iterator["DrawBlock"]:
        """Cover every row once, with the same values on every call."""

    def typical_log_rate(self) -> Floats:
        """In each draw, the mean over the rows."""


@dataclass(frozen=True)
class HeldDraws:
    """Draws that are few enough to keep in memory."""

    held: Sequence["DrawBlock"]

    def blocks(self) -> Iterator["DrawBlock"]:
        return iter(self.held)

    def typical_log_rate(self) -> Floats:
        total = sum(block.log_rate.sum(axis=0, dtype=float) for block in self.held)
        return np.asarray(total / sum(len(block.rows) for block in self.held))


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Arrays have one entry per row of the problem, and NaN where the method has no value."""

    estimate: Floats
    lower: Floats
    upper: Floats
    rate: Floats
    rate_lower: Floats
    rate_upper: Floats
    relative_rate: Floats
    relative_lower: Floats
    relative_upper: Floats
    filled: Floats  # the report, or its expected value where it is suppressed or missing
    # Sums over all rows, which spare the total a pass over the draws: true, weight, weight / rate.
    overall: Floats | None = None
    level_from: LevelSource
    converged: bool
    # `part` is "count" or "reporting".
    coefficients: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=COEFFICIENT_COLUMNS)
    )
    decomposition: Decomposition
    sources: Sources
    details: dict[str, Any]  # the method's own figures, for summary.json
    notices: tuple[Notice, ...]
    posterior: Draws | None  # None for the paper method
    # Group effects and smooths on the log scale; `at` is a level as text, or x as a number.
    effects: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=EFFECT_COLUMNS))
    parameters: Callable[[], list[Parameter]] | None = None  # makes their draws when asked

    def __post_init__(self) -> None:
        """Every method and every refit passes here, so no failure reaches the user as a blank."""
        figures = [self.relative_rate if self.level_from == "none" else self.estimate]
        if self.posterior is not None and self.level_from != "none":
            figures += [self.lower, self.upper]
        if failed := int((~np.isfinite(figures)).any(axis=0).sum()):
            raise FitError(
                f"The computation failed: in {failed:,} of {counted(len(self.estimate), 'row')}, "
                "the estimate or its interval is not a number, so there is no result. Check the "
                "input for extreme counts, exposures and rates. If it is sound, report this as a "
                "fault of groud's."
            )


def summarise_draws(
    posterior: Draws, rows: int, confidence: float, report: Reporter = silent
) -> tuple[dict[str, Floats], Floats]:
    """The columns of the outcome, and the true total in each draw."""
    counts, rates, relative = np.full((3, 3, rows), np.nan)
    typical = posterior.typical_log_rate()
    overall, done = np.zeros((3, len(typical))), 0
    rate_tails = quick_tails if rows > _MANY_ROWS else equal_tails

    def summarise(block: "DrawBlock") -> tuple[int, Floats | float]:
        centred = block.log_rate - np.float32(typical)
        relative[1:, block.rows] = np.exp(rate_tails(centred, confidence))
        if block.true is None or block.mean_true is None:
            relative[0, block.rows] = np.exp(centred.mean(axis=1, dtype=float))
            return len(block.rows), 0.0
        rate = block.rate
        # A ratio of expectations, not the mean of the ratios, so that it agrees with the estimate.
        events = block.weight / rate
        mean_rate = block.weight.sum(axis=1, dtype=float) / events.sum(axis=1, dtype=float)
        lower, upper = rate_tails(rate, confidence)
        rates[:, block.rows] = mean_rate, np.minimum(lower, mean_rate), np.maximum(upper, mean_rate)
        relative[0, block.rows] = mean_rate
        counts[:, block.rows] = (
            block.mean_true,
            *count_interval(block.true, block.mean_true, confidence),
        )
        sums = (it.sum(axis=0, dtype=float) for it in (block.true, block.weight, events))
        return len(block.rows), np.array(np.broadcast_arrays(*sums))

    for size, sums in in_threads(summarise, posterior.blocks()):
        overall += sums
        report("Summarising the draws", 0.75 + 0.25 * (done := done + size) / rows)
    relative[0] /= np.exp(np.log(relative[0]).mean())
    return {
        "estimate": counts[0],
        "lower": counts[1],
        "upper": counts[2],
        "rate": rates[0],
        "rate_lower": rates[1],
        "rate_upper": rates[2],
        "relative_rate": relative[0],
        "relative_lower": np.minimum(relative[1], relative[0]),
        "relative_upper": np.maximum(relative[2], relative[0]),
        "overall": overall,
    }, overall[0]

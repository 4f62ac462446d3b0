"""Options of a simulated world."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from groud.errors import InputError
from groud.settings.option import Options, Parser, choice, number, option, whole

WORLDS = {
    "smooth": {"exposure": 500.0, "bias": 0.8, "local": 0.1, "risk": 0.0},
    "sparse": {"exposure": 3.0, "bias": 0.8, "local": 0.1, "risk": 0.0},
    "noisy": {"exposure": 100.0, "bias": 0.8, "local": 0.3, "risk": 0.0},
    "risk": {"exposure": 500.0, "bias": 0.4, "local": 0.1, "risk": 0.3},
}
# Thirds of the unit square, row by row from the bottom left.
REGIONS = ("SW", "S", "SE", "W", "C", "E", "NW", "N", "NE")
MOST_ROWS = 10_000_000
# The defaults that depend on whether reports come late, when periods are days or weeks.
_IN_TIME = {"drift": 0.15, "trend": 0.05}
_LATE = {
    **{"drift": 0.01, "trend": 0.0, "period": "day", "wave": 0.5},
    **{"weekend": 0.3, "speed_spread": 0.3, "speed_up": 1.3},
}
_LATE_PERIODS = {"day": 120, "week": 80}
_LATE_EXPOSURE = 0.02  # of a world's, for one day or week
_LONGEST_DELAY = 4  # mean delays


def _between(least: float, most: float) -> Parser:
    def parse(value: object) -> float:
        if not least <= (parsed := number(value)) <= most:
            raise ValueError(f"give a number from {least:g} to {most:g}.")
        return parsed

    return parse


def _three_numbers(value: object) -> tuple[float, ...]:
    parts = value.split(":") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or len(parts) != 3:
        raise ValueError("give three numbers, written A:B:C on the command line.")
    return tuple(map(_between(-2, 2), parts))


def _region(value: object) -> str:
    if (name := str(value).strip().upper()) not in REGIONS:
        raise ValueError(f"it is not one of {', '.join(REGIONS)}.")
    return name


@dataclass(frozen=True, kw_only=True)
class WorldOptions(Options):
    areas: int = option(300, whole(10, MOST_ROWS), "Number of areas (300).")
    world: str = option(
        "smooth",
        choice(*WORLDS),
        "smooth (default): smooth bias, large counts. sparse: about three per area. "
        "noisy: noisy true counts. risk: smooth true risk as well.",
    )
    direction: Literal["under", "over"] = option(
        "under", choice("under", "over"), "under (default) or over."
    )
    misreporting: Literal["binomial", "poisson"] = option(
        None,
        choice("binomial", "poisson"),
        "binomial (default for under) or poisson (default for over).",
    )
    audit: float = option(0.15, _between(0, 1), "Fraction of the areas that are audited (0.15).")
    seed: int = option(0, whole(0, 2**63 - 1), "Seed of the world (0).")
    exposure: float = option(None, _between(1e-3, 1e7), "Median exposure. Default: the world's.")
    bias: float = option(
        None, _between(0, 5), "Spread of the bias, on the logit scale. Default: the world's."
    )
    local: float = option(
        None, _between(0, 2), "Spread of log true risk from area to area. Default: the world's."
    )
    risk: float = option(
        None, _between(0, 2), "Spread of smooth log true risk. Default: the world's."
    )
    level: float = option(-0.4, _between(-10, 10), "Logit of the typical bias (-0.4).")
    length: float = option(
        0.15, _between(0.005, 5), "Reach of the smooth fields, on a map of width 1 (0.15)."
    )
    exposure_spread: float = option(0.8, _between(0, 2), "Spread of log exposure (0.8).")
    coefficients: tuple[float, float, float] = option(
        (0.3, -0.2, 0.1), _three_numbers, "Effects of x1, x2 and x3 (0.3:-0.2:0.1)."
    )
    periods: int = option(
        1, whole(1, 1000), "Number of periods (1; with --delay, 120 days or 80 weeks)."
    )
    drift: float = option(
        None,
        _between(0, 1.5),
        "How far the pattern of bias turns each period, in radians (0.15; with --delay, 0.01).",
    )
    persistence: float = option(
        0.7, _between(0, 1), "Share of an area's local variance that stays over time (0.7)."
    )
    trend: float = option(
        None, _between(-1, 1), "Growth of log true counts per period (0.05; with --delay, 0)."
    )
    break_at: int | None = option(
        None, whole(2, 1000), "Period from which one region's reporting breaks. Default: never."
    )
    break_region: str = option("NE", _region, f"That region: {', '.join(REGIONS)} (NE).")
    break_factor: float = option(
        0.2,
        _between(0.01, 1),
        "The break multiplies an under-reporting rate by this, or divides an over-reporting one "
        "(0.2).",
    )
    delay: float | None = option(
        None, _between(0.05, 90), "Make reports come late, by this many periods on average."
    )
    max_delay: int = option(None, whole(1, 366), "The longest delay. Default: 4 times --delay.")
    period: str = option(None, choice("day", "week"), "With --delay: day (default) or week.")
    weekend: float = option(
        None, _between(0, 1), "Pace of reporting on Saturdays and Sundays, against 1 (0.3)."
    )
    speed_spread: float = option(
        None, _between(0, 2), "Spread of the log speed of reporting between areas (0.3)."
    )
    speed_up: float = option(
        None,
        _between(0.1, 10),
        "How many times faster reporting is at the end than at first (1.3).",
    )
    wave: float = option(
        None, _between(0, 3), "Height of the waves of cases, on the log scale (0.5)."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = "binomial" if self.direction == "under" else "poisson"
        defaults = {**WORLDS[self.world], "misreporting": usual, **self._defaults_in_time()}
        for name, value in defaults.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)
        if self.areas * self.periods > MOST_ROWS:
            raise InputError(f"--areas times --periods may be at most {MOST_ROWS:,}.")
        if self.break_at is not None and self.break_at > self.periods:
            raise InputError(
                f"--break-at {self.break_at} lies after the last period, {self.periods}. "
                "Raise --periods."
            )

    def _defaults_in_time(self) -> Mapping[str, object]:
        if self.delay is None:
            for name in [*(name for name in _LATE if name not in _IN_TIME), "max_delay"]:
                if getattr(self, name) is not None:
                    raise InputError(f"--{name.replace('_', '-')} needs --delay, the mean delay.")
            return _IN_TIME
        if self.periods == 1:
            object.__setattr__(self, "periods", _LATE_PERIODS[self.period or "day"])
        exposure = _LATE_EXPOSURE * WORLDS[self.world]["exposure"]
        return _LATE | {"exposure": exposure, "max_delay": math.ceil(_LONGEST_DELAY * self.delay)}

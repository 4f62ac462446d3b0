"""Whether the latest periods fall short of what the periods before them predict.

The log of the overall level is a structural time series: a local linear or quadratic trend, noise
and perhaps a season. A grid of such models is averaged by likelihood, so a short or unruly history
gives wide forecasts, and no warning.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from groud.arrays import Bools, Floats
from groud.diagnostics.baseline import middle
from groud.diagnostics.check import Check
from groud.diagnostics.series import Series, about_shortfall, name_periods
from groud.prepare.problem import Problem

_FALSE_ALARMS = 0.03  # per panel
_LEAST_SHORTFALL = -np.log(0.9)
_SPIKE = np.log(2)
_MOST_LATE = 8
_LEAST_HISTORY = 2
_MOST_PERIODS = 120
_LONGEST_GAP = 3  # for the trend, whose variance would otherwise swamp the digits
_CYCLES = (4, 7, 12, 52)  # quarters, days, months, weeks
# Prior standard deviations on the log scale, each value as likely as the others.
_NOISE = (0.01, 0.04, 0.12, 0.35, 1.0)
_LEVEL_STEPS = (0.0, 0.05, 0.2)
_SLOPE_STEPS = (0.0, 0.01, 0.03, 0.08, 0.25)
_FIRST_SLOPE = 0.3
_FIRST_BEND = 0.03
_BEND_STEPS = 0.005
_SEASON = 0.4


@dataclass(frozen=True)
class Forecast:
    """Of the last few periods, from those before."""

    shortfalls: Floats  # on the log scale
    chance: float  # of a last period so low
    evidence: float  # log likelihood of the whole series, if just these periods are incomplete


def late_reports(problem: Problem, series: Series, empty: Bools) -> Check | None:
    """The `empty` periods have their own warning, and would spoil the history."""
    places = np.flatnonzero(~empty)[-_MOST_PERIODS:]
    if len(places) <= _LEAST_HISTORY:
        return None
    cases = series.total(middle(series.low, series.high))[places] + 0.5
    level = np.log(cases / series.total(series.due)[places])
    forecasts = _forecasts(level, cases, problem.period_times[places])
    falls = [
        forecast
        for late, forecast in enumerate(forecasts, 1)
        if forecast.shortfalls[-1] > _LEAST_SHORTFALL and _has_fallen(level, late)
    ]
    least = min((forecast.chance for forecast in falls), default=0.5)
    # The horizons overlap so much that they count as far fewer tests.
    p_value = min(1.0, least * len(forecasts) ** 0.5)
    message, detail = "The latest periods are not clearly short of what those before predict.", ""
    short: tuple[int, ...] = ()
    if flagged := p_value < _FALSE_ALARMS:
        shortfalls = max(falls, key=lambda forecast: forecast.evidence).shortfalls
        shortfalls = shortfalls[np.argmax(shortfalls > _LEAST_SHORTFALL / 2) :]
        shares = ", ".join(f"{share:.0%}" for share in np.exp(-shortfalls))
        short = tuple(places[-len(shortfalls) :].tolist())
        names = name_periods(problem, short)
        detail = f"Reports for {names} are about {shares} of what the periods before predict."
        message = "The latest periods may be incomplete, as when reports arrive late. "
        message += about_shortfall(problem)
    score = abs(float(special.ndtri(np.clip(least, 1e-300, 0.5))))
    title = "Latest periods"
    return Check("incomplete-periods", title, score, p_value, flagged, message, detail, None, short)


def _has_fallen(level: Floats, late: int) -> bool:
    """Slower growth is no fall, and neither is the return from a spike."""
    earlier, origin = level[-late - 2 : -late]
    after_spike = origin - earlier > _SPIKE and earlier - level[-1] < _SPIKE / 2
    return bool(level[-1] < level[-late - 1 : -1].max() and not after_spike)


def _forecasts(level: Floats, cases: Floats, times: Floats) -> list[Forecast]:
    """For the last period, the last two, and so on. One factorisation serves them all."""
    # Poisson noise, partly by the period before where that is larger: a fall is no excuse.
    noise = 1 / np.maximum(cases, np.sqrt(cases * np.concatenate([cases[:1], cases[:-1]])))
    roots = np.linalg.cholesky(_covariances(times) + np.diag(noise))
    surprises = np.zeros(roots.shape[:2])
    for at, value in enumerate(level - level[0]):
        surprises[:, at] = (value - (roots[:, at] * surprises).sum(axis=1)) / roots[:, at, at]
    history = -(surprises**2 / 2 + np.log(np.diagonal(roots, axis1=1, axis2=2))).cumsum(axis=1)

    forecasts = []
    for late in range(1, min(len(level) - _LEAST_HISTORY, _MOST_LATE) + 1):
        before, ahead = history[:, -late - 1], roots[:, -late:, -late:]
        weights, errors = special.softmax(before), ahead @ surprises[:, -late:, None]
        chance = weights @ special.ndtr(errors[:, -1, 0] / np.linalg.norm(ahead[:, -1], axis=1))
        # Late reports leave a shortfall that deepens towards the end, roughly as a square.
        ramp = (np.arange(1, late + 1) / late) ** 2
        covariance = ahead @ ahead.transpose(0, 2, 1) + np.outer(ramp, ramp) + np.diag(ramp) / 50
        misfit = (errors * np.linalg.solve(covariance, errors)).sum(axis=(1, 2))
        evidence = np.logaddexp.reduce(before - (misfit + np.linalg.slogdet(covariance)[1]) / 2)
        forecasts.append(Forecast(-weights @ errors[:, :, 0], float(chance), float(evidence)))
    return forecasts


def _covariances(times: Floats) -> Floats:
    """One matrix for each model of the grid."""
    steps = np.minimum(np.diff(times, prepend=times[0]), _LONGEST_GAP).cumsum()
    earlier, apart = np.minimum.outer(steps, steps), abs(np.subtract.outer(steps, steps))
    products = np.outer(steps, steps)
    # A random walk, its integral, and the integral of that.
    parts = np.array([np.eye(len(steps)), earlier, earlier**3 / 3 + apart * earlier**2 / 2])
    bends = earlier**5 / 20 + apart * earlier**4 / 8 + apart**2 * earlier**3 / 12
    variances = np.array(list(product(_NOISE, _LEVEL_STEPS, _SLOPE_STEPS))) ** 2
    plain = 4 + _FIRST_SLOPE**2 * products + np.tensordot(variances, parts, 1)
    extras = [_BEND_STEPS**2 * bends + (_FIRST_BEND * products / 2) ** 2]
    phases = np.round(times - times[0])
    extras += [
        _SEASON**2 * np.equal.outer(phases % cycle, phases % cycle)
        for cycle in _CYCLES
        if cycle < phases[-1]
    ]
    # A bend or a season explains what the larger steps of the slope otherwise would.
    calm = plain[variances[:, 2] < 0.02**2]
    return np.concatenate([plain, *(calm + extra for extra in extras)])

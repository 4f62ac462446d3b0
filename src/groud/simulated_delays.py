"""Reports that arrive late, in a known way.

The usual delay is negative binomial, cut off at the longest. A case that is still unreported comes
in with that distribution's hazard, raised or lowered (as a proportional hazard) by its area's
speed, by a steady drift, and at weekends.
"""

import numpy as np
import pandas as pd
from scipy import special

from groud.arrays import Floats, Ints
from groud.settings.worlds import WorldOptions

FIRST_DATE = "2024-01-01"  # a Monday
_SHAPE = 3.0
_SMOOTH_SHARE = 0.7  # of the variance of the areas' speeds
_WAVE_PERIODS = {"day": 90, "week": 26}


def calendar(options: WorldOptions, first: str = FIRST_DATE) -> pd.DatetimeIndex:
    step = "D" if options.period == "day" else "7D"
    return pd.date_range(first, periods=options.periods, freq=step)


def waves(field: Floats, options: WorldOptions) -> Floats:
    """Periods × areas, on the log scale. They reach the areas in the order of a smooth `field`."""
    turns = np.arange(options.periods)[:, None] / _WAVE_PERIODS[options.period]
    return np.asarray(options.wave * np.sin(2 * np.pi * turns + field / 2))


def speeds(field: Floats, options: WorldOptions, rng: np.random.Generator) -> Floats:
    """Each area's hazard against the usual one. `field` is smooth and standardised."""
    own = rng.standard_normal(len(field))
    mixed = np.sqrt(_SMOOTH_SHARE) * field + np.sqrt(1 - _SMOOTH_SHARE) * own
    return np.asarray(np.exp(options.speed_spread * mixed))


def delayed(
    counts: Ints,
    ids: pd.Series,
    dates: pd.DatetimeIndex,
    speed: Floats,
    options: WorldOptions,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """What has come in by the last date, as increments. `counts` is dates × areas."""
    assert options.delay is not None
    longest, chance = options.max_delay, _SHAPE / (_SHAPE + options.delay)
    later = special.nbdtrc(np.arange(longest + 1), int(_SHAPE), chance)
    later = np.append(1, later) - later[-1] + 1e-300
    pace = options.speed_up ** np.linspace(-0.5, 0.5, len(dates))  # by report date
    pace *= np.where(dates.day_of_week >= 5, options.weekend, 1)
    waiting, parts = counts, []
    for delay in range(min(longest + 1, len(dates))):
        waiting = waiting[: len(dates) - delay]
        stays = (later[delay + 1] / later[delay]) ** np.outer(pace[delay:], speed)
        arrived = rng.binomial(waiting, 1 - stays) if delay < longest else waiting
        waiting = waiting - arrived
        date, area = np.nonzero(arrived)
        parts.append([area, date, date + delay, arrived[date, area]])
    area, date, report, count = np.hstack(parts)
    order, labels = np.lexsort((date, area, report)), dates.strftime("%Y-%m-%d")
    columns = {
        ids.name: ids.array[area[order]],
        "date": labels[date[order]],
        "report_date": labels[report[order]],
        "count": count[order],
    }
    return pd.DataFrame(columns)

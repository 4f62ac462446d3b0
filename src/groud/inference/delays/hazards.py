"""How a date's count moves from one delay to the next, as it could be learned on each date.

The odds of an event against its base are a product of factors. For additions the base is the count
so far, which makes the odds the chain ladder's and their chance a reverse-time hazard: it needs no
model of the counts, and truncation does not bias it. For removals the base is what stays.
"""

import numpy as np

from groud.arrays import Bools, Floats, Ints
from groud.inference.delays.factors import bands, members, shrunken
from groud.inference.delays.releases import Releases
from groud.model import delay_priors as priors
from groud.model.icar import Icar

_NARROW, _BROAD = 1.3, 2.5  # how fast each kind of band widens


def log_growth(
    events: Floats, base: Floats, known: Bools, releases: Releases, origins: Ints, icar: Icar
) -> Floats:
    """Σ log(1 + odds) up to each delay, as areas × strata × origins × phases × delays.

    A date's *phase* is its distance from the origin, modulo the cycle of releases.
    """
    dates, delays, cycle = *known.shape, releases.cycle
    band = bands(delays - 1, _NARROW)
    events, base = (_by_report_date(it, known, band) for it in (events, base))
    first = np.unique(band, return_index=True)[1]
    broad = bands(delays - 1, _BROAD)[first]
    groups = {"all": np.zeros_like(first), "broad": broad, "band": first}
    parts = {False: np.ones((1, 1, dates, 1)) / (1.0 + first) ** 2, True: np.ones((1, 1, dates, 1))}
    for factor in priors.HAZARD.values():
        if (factor.by_weekday and cycle == 1) or (factor.over == "stratum" and base.shape[1] == 1):
            continue
        odds, grouped = parts[False] * parts[True], members(groups[factor.delays])
        # Mantel and Haenszel's estimate of an odds ratio, which holds for large effects too.
        rest = 1 / (1 + odds)
        sides = [it @ grouped for it in (events * rest, base * (1 - rest))]
        stretch = np.sqrt(1 + first @ grouped / grouped.sum(0) / priors.TUNE["tail"])
        memory = np.stack([_memory(dates, cycle, factor, it) for it in stretch])
        sides = [
            (it.transpose(3, 0, 1, 2).reshape(len(stretch), -1, dates) @ memory.transpose(0, 2, 1))
            .reshape(-1, *it.shape[:3])
            .transpose(1, 2, 3, 0)
            for it in sides
        ]
        ratio = shrunken(sides[0], sides[1], factor.weight, factor.over, icar)
        parts[factor.by_weekday] = parts[factor.by_weekday] * (ratio @ grouped.T)

    # A report date to come takes the effect of the last one on the same weekday.
    back = np.subtract.outer(np.arange(cycle), np.arange(delays)) % cycle
    alike = origins[:, None, None] - back
    weekly = np.broadcast_to(parts[True], base.shape)[:, :, np.maximum(alike, 0), band]
    odds = parts[False][:, :, origins][..., None, band] * weekly * releases.open[alike % cycle]
    odds[..., 0] = 0
    return np.cumsum(np.log1p(odds), axis=-1)


def _by_report_date(cells: Floats, known: Bools, band: Ints) -> Floats:
    """From dates × delays to report dates × bands. Nothing is learned at delay 0."""
    dates = len(known)
    summed = np.zeros((*cells.shape[:3], band[-1] + 1))
    for delay in range(1, min(len(band), dates)):
        kept = slice(dates - delay)
        summed[:, :, delay:, band[delay]] += cells[:, :, kept, delay] * known[kept, delay]
    return summed


def _memory(dates: int, cycle: int, factor: priors.Factor, stretch: float) -> Floats:
    """Dates × earlier dates. Weights fall a week at a time, so that no weekday counts for more."""
    age = np.subtract.outer(np.arange(dates), np.arange(dates))
    days = age // cycle * cycle * (1 if cycle > 1 else priors.DAYS_IN_WEEKLY_STEP)
    counted = (age >= 0) & (age % cycle == 0 if factor.by_weekday else True)
    return np.asarray(0.5 ** (np.abs(days) / factor.half_life / stretch) * counted)

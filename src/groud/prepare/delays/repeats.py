"""Releases that were pasted in again, and would count their cases twice."""

import numpy as np
import pandas as pd

from groud.arrays import Floats, Ints
from groud.errors import counted
from groud.prepare.delays.arrivals import Arrivals, iso
from groud.prepare.log import Log

_CHANCE = 1e-8  # that so many rows in a row all have a twin, below which they were pasted


def without_pasted(arrivals: Arrivals, log: Log) -> Arrivals:
    """Identical rows are normal among cases, but not whole releases that have each row twice."""
    rows = np.flatnonzero(arrivals.amounts != 0)
    days, release = np.unique(arrivals.known_on[rows], return_inverse=True)
    kind: Ints = release
    for values in (arrivals.dates.day, arrivals.amounts):
        kind = _split(kind, values[rows])
    # Each column can only tell rows apart, so most files are cleared after the first few.
    for column in dict.fromkeys([arrivals.id_column, *arrivals.table.frame.columns]):
        kind = _split(kind, arrivals.table.text(column).iloc[rows])
        if ((copies := _copies(kind, release, len(days))) == 1).all():
            return arrivals
    pasted = copies > 1
    nth = pd.Series(kind).groupby(kind).cumcount().to_numpy()
    again = np.zeros(len(arrivals.table), dtype=bool)
    again[rows] = pasted[release] & (nth >= np.bincount(kind)[kind] // copies[release])
    fact = f"Every row reported from {iso(days[pasted][0])} to {iso(days[pasted][-1])} is repeated."
    left_out = f"Left out {counted(int(again.sum()), 'row')} ({arrivals.table.place(again)})."
    log.note("releases-repeated", f"{fact} {left_out}", f"{fact} The copies were left out.")
    return arrivals.take(~again)


def _split(kind: Ints, values: Floats | Ints | pd.Series) -> Ints:
    codes = pd.factorize(values)[0] + 1
    return np.asarray(pd.factorize(kind * (codes.max(initial=0) + 1) + codes)[0])


def _copies(kind: Ints, release: Ints, releases: int) -> Ints:
    """By release: how many times each of its rows is there, or 1 where that may be chance."""
    times = np.bincount(kind)
    of_kind = np.zeros(len(times), dtype=np.int64)
    of_kind[kind] = release
    copies = np.zeros(releases, dtype=np.int64)
    np.gcd.at(copies, of_kind, times)
    others = times[copies[of_kind] == 1]
    twinned = min((np.count_nonzero(others > 1) + 1) / (len(others) + 2), 0.5)
    run = np.cumsum(np.diff(copies, prepend=0) != 0)
    return np.where(twinned ** np.bincount(run[of_kind])[run] < _CHANCE, copies, 1)

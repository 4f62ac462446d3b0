"""One timed fit, in a process of its own: `python benchmarks/workloads.py NAME NUMBER...`.

It uses public names only, so that an earlier release can run it too. Prints seconds and megabytes.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import groud

MODEL = {"direction": "under", "id": "id", "exposure": "exposure", "rate": (0.5, 0.7)}


def panel(areas, periods):
    world = groud.simulate(areas, periods=periods, audit=0, trend=0, drift=0.02)
    options = {"graph": world.graph, "time": "period" if periods > 1 else None, **MODEL}
    return lambda: groud.fit(world.areas, world.formula, **options)


def strata(areas, ages):
    """Each age band has both sexes."""
    world = groud.simulate(areas, periods=2 * ages, audit=0, trend=0, drift=0.02, exposure=50)
    age, sex = np.divmod(world.areas["period"] - 1, 2)
    table = world.areas.assign(
        age=[f"{3 * it}-{3 * it + 2}" for it in age], sex=np.array(["F", "M"])[sex]
    )
    options = {"graph": world.graph, "strata": ["age", "sex"], **MODEL}
    return lambda: groud.fit(table, world.formula, **options)


def audited(areas, audits):
    world = groud.simulate(areas, audit=audits / areas)
    options = MODEL | {"graph": world.graph, "anchors": world.anchors, "rate": None}
    return lambda: groud.fit(world.areas, world.formula, **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore", groud.GroudWarning)
    panel(50, 2)()  # imports are not timed
    fit = {it.__name__: it for it in (panel, strata, audited)}[sys.argv[1]](*map(int, sys.argv[2:]))
    began = time.perf_counter()
    result = fit()
    assert result.converged and pd.notna(result.totals()["upper"][0])
    seconds = time.perf_counter() - began
    peak = next(it for it in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in it)
    print(json.dumps([seconds, int(peak.split()[1]) * 1024 / 1e6]))

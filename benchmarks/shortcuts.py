"""The error of the shortcuts that the largest maps take, against the exact path on 6,000 areas.

They fix step 1's standard deviations, reuse 100 draws, meet a range on a sample of rows, and sort
fewer draws of the rates. Another seed on the exact path shows the simulation noise.
"""

import warnings

import groud
from groud import outcome
from groud.inference import counts, rates, reml

warnings.simplefilter("ignore", groud.GroudWarning)
world = groud.simulate(6000, audit=0)
options = {"direction": "under", "id": "id", "exposure": "exposure", "graph": world.graph}


def fit(seed):
    return groud.fit(world.areas, world.formula, rate=(0.5, 0.7), seed=seed, **options)


exact, reseeded = fit(0), fit(1)
counts.POOL_VALUES = reml.LATTICE_ROWS = outcome._MANY_ROWS = rates._WORTH_SAMPLING = 0
for name, other in [("another seed", reseeded), ("shortcuts", fit(1))]:
    print(name)
    for level, tables in [
        ("areas", (exact.areas, other.areas)),
        ("regions", (exact.totals(by="region"), other.totals(by="region"))),
    ]:
        error = (tables[1]["estimate"] / tables[0]["estimate"] - 1).abs()
        ratio = tables[1].eval("upper - lower") / tables[0].eval("upper - lower")
        print(
            f"  {level}: estimates differ by {error.mean():.2%} (at most {error.max():.2%}); "
            f"interval widths ×{ratio.mean():.3f} ± {ratio.std():.3f}"
        )

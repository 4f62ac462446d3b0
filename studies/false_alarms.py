"""How often the calibrated fit's own warnings fire where nothing is wrong.

The worlds take turns among five kinds of map and a panel, and among four kinds of evidence.
"""

import groud
from studies.common import command_line, gather, show
from studies.worlds import WORLDS, fit

CODES = (
    *("not-converged", "level-vague", "evidence-conflict", "anchor-outlier", "range-repeated"),
    *("count-outlier", "no-count-in-class", "reporting-assumed", "anchor-wrong-side"),
)
KINDS = [*WORLDS.values(), {"periods": 4}]


def score(_, seed):
    world = groud.simulate(150, seed=seed, **KINDS[seed % len(KINDS)])
    totals = world.areas.groupby("region", as_index=False)["truth"].sum()
    rate = (0.9 * world.rate, 1.1 * world.rate)
    whole = {"period": None} if "period" in world.areas else {}  # blank: of all periods
    evidence = [
        {"anchors": world.anchors, "reporting": "x"},
        {"anchors": world.anchors, "rate": rate},
        {"anchors": totals.rename(columns={"truth": "true_count"}).assign(**whole)},
        {"rate": rate},
    ][seed // len(KINDS) % 4]
    time = "period" if "period" in world.areas else None
    found = {
        notice.code for notice in fit(world, world.areas, time=time, draws=200, **evidence).warnings
    }
    return [{code: code in found for code in CODES}]


if __name__ == "__main__":
    options = command_line(__doc__, repeats=200)
    show(
        gather(score, range(options.repeats), options.workers, options.scheduler)
        .mean()
        .to_frame("rate")
    )

"""CPU time of a plan and of its fit: `python -m benchmarks.planning [AREAS ...]`."""

import resource
import sys
import time
import warnings

import groud


def timed(name, work, *arguments, **keywords):
    start = time.process_time()
    value = work(*arguments, **keywords)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"  {name}: {seconds:.2f} s, peak so far {peak / 1e3:,.0f} MB", flush=True)
    return value


if __name__ == "__main__":
    warnings.simplefilter("ignore", groud.GroudWarning)
    for areas in map(int, sys.argv[1:] or (3_000, 100_000)):
        print(f"{areas:,} areas, 30 audited")
        world = groud.simulate(areas, audit=30 / areas)
        options = {"id": "id", "exposure": "exposure", "graph": world.graph}
        options |= {"direction": "under", "anchors": world.anchors}
        result = timed("fit", groud.fit, world.areas, world.formula, **options)
        for target in ("total", "areas"):
            timed(f"plan for the {target}", groud.plan, result, target=target)

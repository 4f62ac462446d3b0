"""CPU time and peak memory of building graphs and of the diagnostics.

python -m benchmarks.graphs [--most 1000000]
"""

import argparse
from types import SimpleNamespace

from benchmarks.measure import measure


def contiguity(size):
    import geopandas as gpd
    import numpy as np
    import shapely

    from groud import Graph

    # Bricks: each has six neighbours, and shares vertices with all of them.
    row, column = np.divmod(np.arange(size), int(size**0.5))
    corner = 100.0 * np.column_stack([2 * column + row % 2, row])
    outline = 100.0 * np.array([[0, 0], [1, 0], [2, 0], [2, 1], [1, 1], [0, 1]])
    frame = gpd.GeoDataFrame(geometry=shapely.polygons(corner[:, None] + outline), crs=3857)
    return lambda: Graph.from_polygons(frame).adjacency.nnz


def points(size):
    import numpy as np

    from groud import Graph

    places = np.random.default_rng(0).uniform(-60, 60, (size, 2))
    return lambda: Graph.from_points(places, crs="EPSG:4326").adjacency.nnz


def features(size):
    import groud

    areas = groud.simulate(size).areas
    columns = ["x1", "x2", "x3", "exposure", "region"]
    return lambda: groud.Graph.from_features(areas, columns, id="id", k=10).adjacency.nnz


def diagnostics(size):
    """On the world's true means in place of a fit, so that only the checks take time."""
    import numpy as np

    import groud
    from groud.diagnostics.run import Diagnostics
    from groud.outcome import Decomposition
    from groud.prepare.build import prepare
    from groud.settings import Settings

    world = groud.simulate(size)
    options = {"direction": "under", "id": "id", "exposure": "exposure", "graph": world.graph}
    problem = prepare(Settings(data=world.areas, formula=world.formula, **options))
    log_mean = np.log((world.areas["truth"] + 0.5) * world.areas["true_rate"]).to_numpy()
    parts = Decomposition(log_mean, 0 * log_mean, 0 * log_mean)
    outcome = SimpleNamespace(decomposition=parts, posterior=None)
    return lambda: len(Diagnostics(problem).findings(outcome).checks)


WORK = {
    contiguity: (3000, 1_000_000),
    points: (1_000_000,),
    features: (50_000,),
    diagnostics: (500, 3000, 1_000_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, default=1_000_000, help="skip larger maps")
    most = parser.parse_args().most
    for work, sizes in WORK.items():
        for size in (size for size in sizes if size <= most):
            taken = measure(work, size, repeat_for=1.5)
            line = f"{work.__name__:<12}{size:>10,}{taken.seconds:9.3f} s{taken.megabytes:7,.0f} MB"
            print(line, flush=True)

"""`groud.backtest` on three real sets of late reports, for the areas, on fixed dates."""

import argparse
import warnings

import pandas as pd

import groud
from studies.common import command_line, data_folder, show

# The longest delay, the horizons, the first date and the days between dates.
SETS = {
    "england_deaths": (21, 7, "2020-12-22", 9),
    "atlanta_crime": (28, 7, "2021-06-01", 45),
    "germany_district_cases": (7, 4, "2020-04-25", 6),
}


def backtest(name, repeats, **options):
    max_delay, horizons, first, step = SETS[name]
    folder = data_folder("delays") / name
    with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
        return groud.backtest(
            folder / "reports.csv",
            id="id",
            count="count",
            graph=folder / "edges.csv",
            max_delay=max_delay,
            dates=pd.date_range(first, periods=repeats, freq=f"{step}D"),
            horizons=horizons,
            **options,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, metavar="SET")
    options = command_line(__doc__, repeats=10, parser=parser)
    for name in options.sets:
        study = backtest(
            name, options.repeats, workers=options.workers, scheduler=options.scheduler
        )
        print(name, study.verdict, sep="\n")
        show(study.table.query("as_of.isna() and horizon.isna()").dropna(axis=1, how="all"))

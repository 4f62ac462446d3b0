"""Score `groud.nowcast` on the targets of the German hospitalisation nowcast hub.

    python -m studies.nowcast_hub              # its 22 Wednesdays
    python -m studies.nowcast_hub --all-days   # all 159 days, beside the published entries

The targets are those of Wolffram and others 2023 (doi:10.1371/journal.pcbi.1011394): each state's
7-day sums that end 0 to 28 days back, as known on 2022-08-08. The teams worked in real time. The
longest delay here was chosen knowing what they did not: that very late reports matter.
"""

import argparse

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from studies.common import data_folder, gather, show
from studies.nowcast import nowcast_draws, read_reports, score_draws

HORIZONS, WINDOW = 29, 7
DAYS = pd.date_range("2021-11-22", "2022-04-29")
WEDNESDAYS = pd.date_range("2021-12-01", DAYS[-1], freq="7D")


def one_date(_, job):
    as_of, max_delay = job
    reports, folder = read_reports("germany_hosp")
    ids, draws = nowcast_draws(reports, folder, as_of, HORIZONS + WINDOW - 1, max_delay=max_delay)
    sums = sliding_window_view(draws, WINDOW, axis=1).sum(axis=-1)
    dates = as_of - pd.to_timedelta(np.arange(HORIZONS), "D")
    truth = pd.read_csv(folder / "truth.csv", parse_dates=["date"])
    truth = truth.pivot(index="id", columns="date", values="truth").loc[ids, dates].to_numpy()
    targets = pd.MultiIndex.from_product([ids, dates], names=["id", "date"])
    table = pd.DataFrame(
        {name: it.ravel() for name, it in score_draws(sums, truth).items()}, targets
    )
    table["horizon"] = np.tile(np.arange(HORIZONS), len(ids))
    table["totals"] = np.tile(score_draws(sums.sum(0), truth.sum(0))["cover 95"], len(ids))
    excluded = pd.read_csv(folder / "excluded_targets.csv", parse_dates=["forecast_date", "date"])
    excluded = excluded[excluded["forecast_date"] == as_of].set_index(["id", "date"]).index
    return table[~targets.isin(excluded)].assign(as_of=as_of).to_dict("records")


def summary(table):
    parts = {f"0-{last}": table[table["horizon"] <= last] for last in (28, 7)}
    columns = ["score", "cover 50", "cover 95", "totals"]
    means = pd.DataFrame({name: part[columns].mean() for name, part in parts.items()}).T
    return means.assign(targets=[len(part) for part in parts.values()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-days", action="store_true")
    parser.add_argument("--max-delay", type=int, default=150)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    days = DAYS if options.all_days else WEDNESDAYS
    found = gather(one_date, [(day, options.max_delay) for day in days], options.workers)
    print("Wednesdays")
    show(summary(found[found["as_of"].isin(WEDNESDAYS)]))
    if options.all_days:
        print("All days")
        show(summary(found))
        published = pd.read_csv(data_folder("delays/germany_hosp") / "published_scores.csv")
        published = published[published["truth"] == "2022-08-08"]
        show(published.pivot(index="model", columns="horizons", values="wis").sort_values("0-28"))

"""Score `groud.nowcast`, with its defaults, on CDC's weekly hospital admissions by state.

    python -m studies.nowcast_us

Each release but the first three is nowcast, and its last week is compared with the final counts.
Those of the last twelve releases are not yet final.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import groud
from studies.common import gather, show
from studies.nowcast import read_reports, score_draws

DATA = ["us_flu_hosp", "us_covid_hosp"]
FLU_RESUMED = "2024-11-27"  # the first regular release after half a year without any


def one_release(_, job):
    name, as_of = job
    reports, folder = read_reports(name)
    with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
        try:
            now = groud.nowcast(reports, id="id", count="count", cumulative=True, as_of=as_of)
        except groud.InputError as error:
            print(f"{name} on {as_of:%Y-%m-%d} was refused: {error}")
            return []
    truth = pd.read_csv(folder / "truth.csv", dtype={"id": str}, parse_dates=["date"])
    last = now.areas["date"] == now.areas["date"].max()
    week = now.areas[last].merge(truth, how="left").fillna({"count": 0})
    final = week["count"].to_numpy()
    record = {name: it.mean() for name, it in score_draws(now.draws.T[last], final).items()}
    for name, column in [("error", "estimate"), ("error of reports", "reported")]:
        record[name] = np.abs(week[column] - final).mean()
    return [{"as_of": as_of, **record, "total": week["estimate"].sum() / final.sum()}]


def summary(table):
    means = table.drop(columns=["as_of", "total"]).mean().to_dict()
    totals = {"least total": table["total"].min(), "greatest total": table["total"].max()}
    return {"releases": len(table), **means, **totals}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    workers, lines = parser.parse_args().workers, {}
    for name in DATA:
        releases = read_reports(name)[0]["report_date"].drop_duplicates().sort_values().tolist()
        found = gather(one_release, [(name, day) for day in releases[3:]], workers)
        lines[name] = summary(found[found["as_of"] < releases[-12]])
        if name == "us_flu_hosp":
            resumed = found[found["as_of"] >= FLU_RESUMED]
            lines["flu, first six after the pause"] = summary(resumed[:6])
            lines["flu, all after the pause"] = summary(resumed)
    show(pd.DataFrame(lines).T)

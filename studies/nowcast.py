"""Score `groud.nowcast` on real reports with many areas, beside a blended chain ladder.

    python -m studies.nowcast

Each set is nowcast on ten dates, on ten dates halfway between those, and summed into weeks.
"""

import argparse
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, stats

import groud
from studies.common import data_folder, gather, show

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
_LADDER_DATES = 42  # complete ones


@dataclass(frozen=True)
class Protocol:
    data: str
    max_delay: int
    scored: int  # how many of the last dates
    first: str
    every: int  # days
    times: int = 10
    step: int = 1  # days in a period

    @property
    def dates(self):
        return pd.date_range(self.first, periods=self.times, freq=f"{self.every}D")

    def halfway(self):
        first = pd.Timestamp(self.first) + pd.Timedelta(days=self.every // 2)
        return replace(self, first=first.strftime("%Y-%m-%d"))


DAILY = [
    Protocol("england_deaths", 21, 7, "2020-12-22", 9),
    Protocol("atlanta_crime", 28, 7, "2021-06-01", 45),
    Protocol("germany_district_cases", 7, 4, "2020-04-25", 6),
]
PROTOCOLS = {
    "daily": DAILY,
    "other dates": [it.halfway() for it in DAILY],
    "weekly": [  # each date is a Sunday, the end of a week
        Protocol("england_deaths", 4, 2, "2021-01-03", 14, 8, 7),
        Protocol("atlanta_crime", 5, 2, "2021-05-02", 56, 9, 7),
        Protocol("germany_district_cases", 3, 2, "2020-05-17", 7, 7, 7),
        Protocol("germany_hosp", 10, 4, "2021-09-05", 21, 12, 7),
    ],
}


def read_reports(name):
    folder = data_folder(f"delays/{name}")
    [path] = folder.glob("reports.csv*")
    return pd.read_csv(path, dtype={"id": str}, parse_dates=["date", "report_date"]), folder


def nowcast_draws(reports, folder, as_of, dates, **options):
    """The sorted ids, and draws as areas × the last dates, newest first × draws."""
    with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
        now = groud.nowcast(
            reports, id="id", count="count", as_of=as_of, graph=folder / "edges.csv", **options
        )
    rows = now.areas.reset_index(drop=True).reset_index()
    rows = rows.pivot(index="id", columns="date", values="index")
    return rows.index, now.draws.T[rows.to_numpy()[:, ::-1][:, :dates]]


def scores(quantiles, truth):
    """For each target: the weighted interval score, and whether two intervals hold the truth."""
    errors = quantiles - truth[..., None]
    return {
        "score": (2 * ((errors > 0) - LEVELS) * errors).mean(axis=-1),
        "cover 50": (errors[..., 2] <= 0) & (errors[..., 4] >= 0),
        "cover 95": (errors[..., 0] <= 0) & (errors[..., -1] >= 0),
    }


def score_draws(draws, truth):
    quantiles = np.quantile(draws, LEVELS, axis=-1, method="inverted_cdf")
    return scores(np.moveaxis(quantiles, 0, -1), truth)


def cumulative_counts(reports, ids, as_of, protocol):
    """Areas × dates, from the as-of date back × delays. It holds the future too."""
    ago, known = ((as_of - reports[it]).dt.days // protocol.step for it in ("date", "report_date"))
    area = ids.get_indexer(reports["id"])
    used = (ago >= 0) & (ago - known <= protocol.max_delay) & (area >= 0)
    counts = np.zeros((len(ids), ago.max() + 1, protocol.max_delay + 1))
    np.add.at(counts, (area[used], ago[used], (ago - known)[used]), reports["count"][used])
    return counts.cumsum(axis=2)


def blended_ladder(counts, scored):
    """Benktander's estimate of what is still to come, and what is seen, for the last dates."""
    last = counts.shape[2] - 1
    total = counts[:, : last + _LADDER_DATES].sum(axis=0)
    kept = [total[it:, it - 1].sum() / max(total[it:, it].sum(), 1) for it in range(1, last + 1)]
    lags = np.arange(min(2 * scored, counts.shape[1]))
    share = np.append(np.cumprod(kept[::-1])[::-1], 1).clip(0, 1)[lags.clip(0, last)]
    seen = counts[:, lags, lags.clip(0, last)]
    level = seen.sum(axis=1, keepdims=True) / share.sum()
    return np.maximum((1 - share) * (seen + (1 - share) * level), 1e-3)[:, :scored], seen[
        :, :scored
    ]


def ladder_quantiles(counts, scored):
    """With a negative binomial whose size is fitted, by horizon, to its own settled errors."""
    last = counts.shape[2] - 1
    earlier = range(last, min(last + 28, counts.shape[1] - 2 * scored))
    means, seen = np.moveaxis([blended_ladder(counts[:, it:], scored) for it in earlier], 1, 0)
    came = np.maximum([counts[:, it : it + scored, -1] for it in earlier] - seen, 0)

    def fitted_size(lag):
        def loss(log_size):
            size = np.exp(log_size)
            return -stats.nbinom.logpmf(came[..., lag], size, size / (size + means[..., lag])).sum()

        return np.exp(optimize.minimize_scalar(loss, bounds=(-4, 7), options={"xatol": 0.05}).x)

    size = np.array([fitted_size(lag) for lag in range(scored)])[:, None]
    mean, seen = (it[..., None] for it in blended_ladder(counts, scored))
    return seen + stats.nbinom.ppf(LEVELS, size, size / (size + mean))


def one_date(_, job):
    kind, protocol, as_of = job
    reports, folder = read_reports(protocol.data)
    options = {"period": "week", "weeks": "iso"} if protocol.step > 1 else {}
    ids, draws = nowcast_draws(
        reports, folder, as_of, protocol.scored, max_delay=protocol.max_delay, **options
    )
    counts = cumulative_counts(reports, ids, as_of, protocol)
    truth = counts[:, : protocol.scored, -1]
    record = {name: it.mean() for name, it in score_draws(draws, truth).items()}
    record["ladder"] = scores(ladder_quantiles(counts, protocol.scored), truth)["score"].mean()
    for name, axis in [("windows", 1), ("totals", 0), ("total window", (0, 1))]:
        record[name] = score_draws(draws.sum(axis), truth.sum(axis))["cover 95"].mean()
    return [{"dates": kind, "data": protocol.data, **record}]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(PROTOCOLS))
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    for kind in options.kinds:
        jobs = [(kind, it, date) for it in PROTOCOLS[kind] for date in it.dates]
        table = gather(one_date, jobs, options.workers).groupby(["dates", "data"]).mean()
        show(table.assign(ratio=table["score"] / table["ladder"]))

"""What a proxy adds: in simulated worlds, and on COVID-19 serology.

Worlds have 300 areas and smooth true risk. A reported case dies with chance 0.03 and a missed one
with 0.3. The stated ranges span a factor of 2.25, and are off centre by a draw from themselves.
The error is the summed absolute error over the summed truth, in the areas without an audit.
"""

import warnings

import numpy as np
import pandas as pd

import groud
from groud.simulation import smooth_fields
from studies.common import command_line, data_folder, gather, read_areas, show
from studies.worlds import fit, relative_error

RATIO, MISSED_RATIO, WIDTH = 0.03, 0.3, 1.5
LEVELS = ("true total", "range of the rate", "15% audit")
PROXIES = {
    "deaths": "both",
    "deaths, no ratio given": None,
    "deaths with local variation": "both",
    "deaths with smooth variation": "both",
    "deaths, under 10 suppressed": "both",
    "noise: events per head": None,
    "noise: events shuffled": None,
    "noise: deaths drowned": None,
}


def second_count(kind, areas, rng):
    reported, missed = areas["reported"], areas["truth"] - areas["reported"]
    deaths = rng.binomial(reported, RATIO) + rng.binomial(missed, MISSED_RATIO)
    expected, normal = RATIO * reported + MISSED_RATIO * missed, rng.standard_normal(len(areas))
    (smooth,) = smooth_fields(areas[["x", "y"]].to_numpy(), 0.2, 1, rng)
    return {
        "deaths with local variation": rng.poisson(expected * np.exp(0.3 * normal - 0.045)),
        "deaths with smooth variation": rng.poisson(expected * np.exp(0.2 * smooth + 0.1 * normal)),
        "deaths, under 10 suppressed": np.where(deaths < 10, "<10", deaths),
        "noise: events per head": rng.poisson(0.1 * areas["exposure"] * np.exp(0.3 * normal)),
        "noise: events shuffled": rng.permutation(deaths),
        "noise: deaths drowned": rng.poisson(expected * np.exp(1.5 * normal)),
    }.get(kind, deaths)


def doubted(truth, width, rng):
    centre = truth * width ** (rng.standard_normal() / 1.96)
    return centre / width, centre * width


def score_world(_, argument):
    seed, levels, proxies, options = argument
    world, rng = groud.simulate(300, seed=seed, **options), np.random.default_rng(seed)
    areas, truth = world.areas, world.areas["truth"]
    ratios = {
        "proxy_ratio": doubted(RATIO, WIDTH, rng),
        "proxy_missed_ratio": doubted(MISSED_RATIO, WIDTH, rng),
    }
    given = {
        "true total": {"anchors": pd.DataFrame({"true_count": [truth.sum()]})},
        "range of the rate": {"rate": np.minimum(doubted(world.rate, 1.12, rng), 1)},
        "15% audit": {"anchors": world.anchors},
        "the ratios alone": {},
    }
    records = []
    for level in levels:
        scored = ~areas["id"].isin(world.anchors["id"] if "audit" in level else [])
        for kind in ("none", *proxies) if given[level] else proxies:
            second = (
                {} if kind == "none" else {"proxy": "second", **((PROXIES[kind] and ratios) or {})}
            )
            counts = second_count(kind, areas, np.random.default_rng([seed, 1]))
            result = fit(world, areas.assign(second=counts), draws=400, **given[level], **second)
            found, total = result.areas, result.totals().iloc[0]
            records.append(
                {
                    "given": level,
                    "proxy": kind,
                    "error": relative_error(found["estimate"][scored], truth[scored]),
                    "coverage": truth.between(found["lower"], found["upper"])[scored].mean(),
                    "of the total": total["lower"] <= truth.sum() <= total["upper"],
                    "warned": any(it.code.startswith("proxy-") for it in result.warnings),
                }
            )
    return records


def worlds(repeats, workers=1, scheduler=None, levels=LEVELS, proxies=tuple(PROXIES), **options):
    arguments = [(seed, levels, proxies, {"world": "risk", **options}) for seed in range(repeats)]
    records = gather(score_world, arguments, workers, scheduler)
    table = records.groupby(["given", "proxy"], sort=False).mean()
    without = records[records["proxy"] == "none"].groupby("given")["error"].mean()
    table.insert(1, "ratio", table["error"] / without.reindex(table.index, level="given"))
    return table


def serology():
    """Given only the true total. The error is the mean of |log(estimate / truth)|."""
    areas = read_areas("us_states_covid_serology")
    areas["deaths"] = (areas["covid_deaths_per_100k"] * areas["population"] / 1e5).round()
    truth, rate = areas["truth"], areas["reported"].sum() / areas["truth"].sum()
    rows = {"one multiplier": {"error": np.log(areas["reported"] / rate / truth).abs().mean()}}
    for name, options in {
        "reports alone": {},
        "with deaths": {"proxy": "deaths"},
        "with tests in `reporting`": {"reporting": "log(tests_per_100)"},
        "with both": {"proxy": "deaths", "reporting": "log(tests_per_100)"},
    }.items():
        with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
            found = groud.fit(
                areas,
                "reported ~ 1",
                direction="under",
                id="id",
                exposure="population",
                graph=data_folder("us_states_covid_serology") / "edges.csv",
                unmatched="island",
                rate=rate,
                confidence=0.9,
                **options,
            ).areas
        rows[name] = {
            "error": np.log(found["estimate"] / truth).abs().mean(),
            "coverage": truth.between(found["lower"], found["upper"]).mean(),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    options = command_line(__doc__, repeats=20)
    run = options.repeats, options.workers, options.scheduler
    show(worlds(*run))
    show(worlds(*run, levels=["the ratios alone"], proxies=["deaths"]))
    show(worlds(*run, levels=LEVELS[:1], proxies=["deaths", "noise: events per head"], exposure=10))
    show(serology())

"""Tuberculosis in Brazil's 5,568 municipalities, with deaths as the proxy.

Chitwood and others (2022, doi:10.1371/journal.pgph.0000725) found that 0.86 of cases are treated
(0.82 to 0.89), and 0.73 to 0.95 by municipality. Their model has 0.7 of untreated cases die, and
the register misclassify about 10 to 25% of those deaths. Writes to studies/out/tuberculosis.
"""

import time
import warnings

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import groud
from studies.common import ROOT, data_folder, read_areas, show

FOLDER = "brazil_tb_municipalities"
FORMULA = "reported ~ has_prison + gini + log(gdp_pc) + povrisk_pct + log(population)"
NATIONAL, MUNICIPAL = (0.82, 0.86, 0.89), (0.73, 0.95)
DEATHS = {"proxy": "tb_deaths", "proxy_ratio": (0.02, 0.045)}
FITS = {
    "deaths and their ratios alone": {**DEATHS, "proxy_missed_ratio": (0.5, 0.63)},
    "deaths and the national rate": {
        **DEATHS,
        "proxy_missed_ratio": (0.25, 0.63),
        "rate": NATIONAL,
    },
    "the national rate alone": {"rate": NATIONAL},
}
STATES = dict(
    zip(
        [*range(11, 18), *range(21, 30), 31, 32, 33, 35, 41, 42, 43, *range(50, 54)],
        "RO AC AM RR PA AP TO MA PI CE RN PB PE AL SE BA MG ES RJ SP PR SC RS MS MT GO DF".split(),  # noqa: SIM905
        strict=True,
    )
)


def fit(name):
    areas = read_areas(FOLDER)
    with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
        return groud.fit(
            areas.assign(state=areas["state_code"].map(STATES)),
            FORMULA,
            direction="under",
            id="id",
            exposure="population",
            graph=data_folder(FOLDER) / "edges.csv",
            **FITS[name],
        )


def figures(result):
    total, rates = result.totals().iloc[0], result.areas["rate"]
    states = result.totals(by="state")["rate"]
    return {
        "national": total["rate"],
        "lower": total["rate_lower"],
        "upper": total["rate_upper"],
        "least state": states.min(),
        "greatest state": states.max(),
        **{f"municipal {part:.0%}": rates.quantile(part) for part in (0, 0.05, 0.95, 1)},
        "inside the published range": rates.between(*MUNICIPAL).mean(),
    }


def draw(results):
    figure = Figure(figsize=(10, 6), layout="constrained")
    states, spread = figure.subplots(1, 2)
    order = results["deaths and the national rate"].totals(by="state").sort_values("rate")["state"]
    colours = ["#d55e00", "#0072b2", "#777777"]
    for at, ((name, result), colour) in enumerate(zip(results.items(), colours, strict=True)):
        table = result.totals(by="state").set_index("state").loc[order]
        places = np.arange(len(table)) + (1 - at) / 4
        states.hlines(places, table["rate_lower"], table["rate_upper"], color=colour, linewidth=1)
        states.plot(table["rate"], places, "o", color=colour, markersize=3, label=name)
        spread.hist(result.areas["rate"], np.linspace(0.5, 1, 51), histtype="step", color=colour)
    for axes in (states, spread):
        band = axes.axvspan(*MUNICIPAL, color="#eeeeee", zorder=0)
    band.set_label("published range of municipalities")
    states.set_yticks(range(len(order)), order)
    states.set(xlabel="Share of cases reported, with 95% interval", title="States")
    spread.set(xlabel="Share of cases reported", title="Municipalities")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    out = ROOT / "studies" / "out" / "tuberculosis"
    out.mkdir(parents=True, exist_ok=True)
    results, rows = {}, {}
    for name in FITS:
        start = time.perf_counter()
        results[name] = result = fit(name)
        rows[name] = {"seconds": time.perf_counter() - start, **figures(result)}
        print(result.summary(), end="\n\n")
    states = {
        name: result.totals(by="state").set_index("state") for name, result in results.items()
    }
    pd.concat(states, names=["fit"]).to_csv(out / "states.csv")
    draw(results).savefig(out / "tuberculosis.png", dpi=100)
    show(pd.DataFrame(rows))

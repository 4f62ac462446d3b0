"""Capture–recapture against known truths, published estimates and exact posteriors.

python -m studies.recapture [coverage] [linkage] [anchors] [published] [fewer] [oracle] [speed]
"""

import argparse
import itertools
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import groud
from groud.capture.areas import Layout
from groud.capture.loglinear import LogLinear
from groud.capture.posterior import fit_capture
from groud.model.icar import Icar
from studies.common import command_line, data_folder, gather, show
from studies.recapture_oracle import averaged_odds_missed, odds_missed_by_area
from studies.recapture_worlds import GENERATORS, make_world, unlink

# The side of the map, and the mean number of people in an area.
SIZES = {"144 areas of 4": (12, 4), "49 of 10": (7, 10), "49 of 60": (7, 60), "25 of 600": (5, 600)}
NINETY = {"confidence": 0.9, "draws": 500}


def score(result, world, among=slice(None)):
    true, total = world.areas["true"].to_numpy(), result.totals().iloc[0]
    areas = result.areas.set_index("id").reindex(world.areas["id"])
    ends = areas[["estimate", "lower", "upper"]].to_numpy()[among].T
    return {
        "total covered": total["lower"] <= true.sum() <= total["upper"],
        "total width": np.log(total["upper"] / total["lower"]),
        "total bias": np.log(total["estimate"] / true.sum()),
        "areas covered": np.mean((ends[1] <= true[among]) & (true[among] <= ends[2])),
        "areas width": np.log((ends[2] + 1) / (ends[1] + 1)).mean(),
        "areas error": np.abs(np.log((ends[0] + 1) / (true[among] + 1))).mean(),
    }


def estimate(world, **options):
    warnings.simplefilter("ignore", groud.GroudWarning)
    return groud.recapture(
        world.people, world.lists, id="id", graph=world.graph, **NINETY, **options
    )


def one_coverage(_, job):
    generator, lists, size, seed = job
    world = make_world(generator, lists, *SIZES[size], seed)
    result = estimate(world)
    known = result.sensitivity.set_index("missed_factor").loc[1.0]
    without = known["lower"] <= world.areas["true"].sum() <= known["upper"]
    labels = {"generator": generator, "lists": lists, "size": size, "converged": result.converged}
    return [labels | score(result, world) | {"total covered, no doubt": without}]


def coverage(options):
    jobs = list(itertools.product(GENERATORS, range(3, 7), SIZES, range(options.repeats)))
    table = gather(one_coverage, jobs, options.workers, options.scheduler)
    print(f"{len(table)} worlds, {table.pop('converged').sum()} converged\n")
    for by in ("generator", "lists", "size", "all"):
        means = table.assign(all="all").astype({"lists": str}).groupby(by, sort=False)
        show(means.mean(numeric_only=True))
    others = [*itertools.product(GENERATORS, [2]), *itertools.product(GENERATORS[3:], [8, 10])]
    jobs = [(*it, size, seed) for it in others for size in SIZES for seed in range(options.repeats)]
    table = gather(one_coverage, jobs, options.workers, options.scheduler)
    show(table.groupby("lists").mean(numeric_only=True))
    show(table[table["lists"] == 2].groupby("generator", sort=False).mean(numeric_only=True))


# Which people, the share of those who are not linked, and the one list that is not, if only one.
FAULTS = {
    "none": ("all", 0, None),
    "the largest area": ("largest", 1, None),
    "a third of the areas": ("third", 1, None),
    "one list in the largest area": ("largest", 1, "c"),
    "one list in a third of the areas": ("third", 1, "c"),
    "one year of four": ("year", 1, None),
    "one list everywhere": ("all", 1, "c"),
    "90% of the largest area": ("largest", 0.9, None),
    "half of the largest area": ("largest", 0.5, None),
    "half of a third of the areas": ("third", 0.5, None),
    "half of one year": ("year", 0.5, None),
    "half of one list": ("all", 0.5, "c"),
    "a tenth of everyone": ("all", 0.1, None),
}


def one_fault(_, job):
    fault, generator, seed = job
    world, rng = make_world(generator, 3, 7, 200, seed), np.random.default_rng(seed)
    (where, share, only), ids = FAULTS[fault], world.areas["id"]
    people = world.people.assign(year=rng.integers(2020, 2024, len(world.people)))
    chosen = {"largest": [ids[world.areas["true"].idxmax()]], "third": rng.choice(ids, 16, False)}
    hit = ids.isin(chosen.get(where, ids)).to_numpy()
    rows = people["id"].isin(ids[hit]) & (rng.random(len(people)) < share)
    rows &= (people["year"] == 2023) | (where != "year")
    world = replace(world, people=unlink(people, world.lists, rows, only))
    try:
        stopped, result = False, estimate(world)
    except groud.InputError:
        stopped, result = True, estimate(world, unlinked=only or "year=2023")
    return [{"fault": fault, "stopped": stopped, **score(result, world, hit)}]


def linkage(options):
    jobs = itertools.product(FAULTS, GENERATORS, range(options.repeats))
    table = gather(one_fault, list(jobs), options.workers, options.scheduler)
    show(table.groupby("fault", sort=False).mean())


def one_fit(_, job):
    generator, lists, size, seed = job
    world = make_world(generator, lists, *SIZES[size], seed)
    result = estimate(world)
    anchors, records = result.anchors("a"), [{"by": "recapture", **score(result, world)}]
    for name, given, among in [
        ("fit", anchors, slice(None)),
        (
            "fit, whole ranges shared",
            anchors.drop(columns=["shared_lower", "shared_upper"]),
            slice(None),
        ),
        (
            "fit, areas without lists",
            anchors[anchors["id"].isin(world.areas["id"][::2])],
            slice(1, None, 2),
        ),
    ]:
        fitted = groud.fit(
            world.areas,
            "a ~ 1",
            direction="under",
            id="id",
            graph=world.graph,
            exposure="population",
            anchors=given,
            **NINETY,
        )
        records.append({"by": name, **score(fitted, world, among)})
    return [{"size": size, **record} for record in records]


def anchors(options):
    jobs = list(itertools.product(GENERATORS, (3, 5), SIZES, range(-(-options.repeats // 3))))
    table = gather(one_fit, jobs, options.workers, options.scheduler)
    print(f"{len(jobs)} worlds\n")
    show(table.groupby("by", sort=False).mean(numeric_only=True))
    show(table.groupby(["size", "by"], sort=False).mean())


# Each real set's columns of areas, and its total from elsewhere. Colombia's is groud's own.
REAL = {
    "kosovo_killings": ([], 9790),
    "taiwan_hepatitis_a": ([], 545),
    "philippines_drug_killings": (["city", "perpetrator"], 2841),
    "colombia_child_recruitment": (["department_code", "department"], None),
}


def real_lists(name):
    data, areas = pd.read_csv(data_folder("case_lists") / name / "lists.csv"), REAL[name][0]
    lists = data.columns.drop([*areas, "count"]).tolist()
    return data.assign(area=data[areas].astype(str).agg(" ".join, axis=1) if areas else name), lists


def fewer(_):
    """Every pair and triple of the real lists, against the total of all of them."""
    warnings.simplefilter("ignore", groud.GroudWarning)
    records = []
    for name, (_, truth) in REAL.items():
        data, lists = real_lists(name)
        truth = truth or groud.recapture(data, lists, "count", "area").totals()["estimate"][0]
        for chosen in [*itertools.combinations(lists, 2), *itertools.combinations(lists, 3)]:
            seen, labels = data[data[[*chosen]].any(axis=1)], {"lists": len(chosen), "set": name}
            try:
                result = groud.recapture(seen, chosen, "count", "area", **NINETY)
            except groud.InputError:
                records.append(labels | {"stopped": True})
                continue
            total, at_one = result.totals().iloc[0], result.sensitivity.set_index("missed_factor")
            record = {
                "stopped": False,
                "factor": (truth - total["reported"]) / (at_one["estimate"][1] - total["reported"]),
                "covered": float(total["lower"] <= truth <= total["upper"]),
                "width": np.log(total["upper"] / total["lower"]),
                "error": abs(np.log(total["estimate"] / truth)),
            }
            records.append(labels | record)
    groups = pd.DataFrame(records).groupby(["lists", "set"])
    show(groups.mean().assign(factor=groups["factor"].median(), cases=groups.size()))


def published(_):
    for name in REAL:
        data, lists = real_lists(name)
        result = groud.recapture(data, lists, "count", "area")
        print(name, result.summary(), sep="\n", end="\n\n")
        if 1 < len(result.areas) < 10:
            show(result.areas.iloc[:, :5])
        show(result.sensitivity)


def oracle(_):
    """The log odds of being missed: groud's less the oracle's, in the oracle's sds."""

    def compare(name, counts, adjacency, size, exact):
        layout = Layout(Icar(adjacency), size)
        ours = fit_capture(LogLinear(counts), layout, 10_000, rng).log_odds_missed
        seen = counts.sum(axis=1)
        totals = [np.log(seen @ np.exp(it)) for it in (ours, exact)]
        gaps = np.subtract(*(np.quantile(it, [0.05, 0.5, 0.95]) for it in totals)) / totals[1].std()
        record = {"case": name, **dict(zip(("total 5%", "50%", "95%"), gaps, strict=True))}
        shifts = (ours.mean(axis=1) - exact.mean(axis=1)) / exact.std(axis=1)
        ratios = ours.std(axis=1) / exact.std(axis=1)
        return record | {"worst area": np.abs(shifts).max(), "sd ratio": ratios.mean()}

    rng, records = np.random.default_rng(0), []
    for generator, people in itertools.product(("pairs", "latent classes"), (100, 1000)):
        counts = by_pattern(make_world(generator, 3, 2, people / 4, 0)).sum(axis=0, keepdims=True)
        exact = averaged_odds_missed(counts[0], rng)[None]
        name = f"3 lists, {generator}, {counts.sum():.0f} seen"
        records.append(compare(name, counts, np.zeros((1, 1)), np.zeros(1), exact))
    for people in (4, 15, 100):
        counts = by_pattern(world := make_world("independent", 2, 6, people, 0))
        adjacency = world.graph.subgraph(world.areas["id"]).adjacency.toarray()
        size = np.log(world.areas["population"].to_numpy() / 1e4)
        exact = odds_missed_by_area(counts, adjacency, size, rng)
        name = f"2 lists, 36 areas, {counts.sum():.0f} seen"
        records.append(compare(name, counts, adjacency, size, exact))
    show(pd.DataFrame(records).set_index("case"))


def by_pattern(world):
    pattern = world.people[world.lists].to_numpy() @ 2 ** np.arange(len(world.lists))
    table = pd.crosstab(world.people["id"], pattern)
    every = range(1, 2 ** len(world.lists))
    return table.reindex(index=world.areas["id"], columns=every, fill_value=0).to_numpy(float)


def speed(_):
    for lists, side in [(3, 10), (3, 55), (6, 55), (10, 55)]:
        world = make_world("logit-normal", lists, side, 20, 0)
        start = time.process_time()
        groud.recapture(world.people, world.lists, id="id", graph=world.graph)
        print(f"{lists} lists, {side**2} areas: {time.process_time() - start:.1f} CPU seconds")


PARTS = {
    part.__name__: part for part in (coverage, linkage, anchors, published, fewer, oracle, speed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    options = command_line(__doc__, 5, parser)
    for name in options.parts or PARTS:
        PARTS[name](options)

"""Make the paper's tables and figures again: python -m studies.paper"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from groud.jobs.run import run_jobs
from groud.progress import progress_bar
from studies.common import DATA, ROOT
from studies.paper import convergence, figures, pages, real, tables, unbounded
from studies.paper.generator import Setting, find_setting, settings

_GRAPHS, _QUICK_GRAPHS = 500, 3
_SHARE_TRACED = 5  # Figure 3 follows one graph in five, since each takes thousands of steps


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m studies.paper", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help=f"{_QUICK_GRAPHS} graphs a setting, up to 50 nodes")
    add("--out", type=Path, default=ROOT / "studies/out/paper", help="a rerun resumes from here")
    add("--authors", type=Path, help="a clone of github.com/StatFusion/Graph-Debiasing")
    add("--data", type=Path, default=DATA, help="the data sets, for maps and Atlanta's true graph")
    add("--workers", type=int, help="local processes (one per core)")
    add("--scheduler", help="address of a Dask scheduler")
    options = parser.parse_args(arguments)
    if options.authors and not (options.authors / real.ATLANTA_FILE).exists():
        parser.error(f"{options.authors} has no {real.ATLANTA_FILE}.")
    return options


def run(
    function: Callable, chosen: list[Setting], graphs: int, options: argparse.Namespace
) -> list:
    with progress_bar() as report:
        finished = run_jobs(
            function,
            tables.jobs_for(chosen, graphs),
            shared=graphs,
            workers=options.workers,
            scheduler=options.scheduler,
            state=options.out / "state" / f"{function.__name__}-{graphs}",
            report=report,
            stage=f"{len(chosen)} settings of {graphs} graphs",
        )
    if failed := [f"{job.key}: {job.error}" for job in finished if job.error]:
        raise SystemExit("\n".join(failed))
    resumed = sum(job.resumed for job in finished)
    print(f"{len(chosen)} settings done, {resumed} of them in an earlier run", file=sys.stderr)
    return [job.value for job in finished]


def simulations(options: argparse.Namespace) -> tuple[dict[str, str], list[Figure]]:
    graphs = _QUICK_GRAPHS if options.quick else _GRAPHS
    chosen = [setting for setting in settings() if setting.nodes <= 50 or not options.quick]
    cells = tables.gather(chosen, run(tables.run_setting, chosen, graphs, options))
    cells.to_csv(options.out / "tables.csv", index=False, float_format="%.4f")
    # Only a full run replaces the tables that are kept beside this file.
    folder = options.out if options.quick else Path(__file__).parent
    (folder / "tables.md").write_text(pages.tables_page(cells, graphs), encoding="utf-8")
    print(f"Tables 1 and 2 are in {folder / 'tables.md'}", file=sys.stderr)
    traced = [
        find_setting(f"{direction}-{size}-{variance}-50")
        for size, variance in figures.SCENARIOS
        for direction in ("under", "over")
    ]
    paths = run(convergence.run_convergence, traced, max(graphs // _SHARE_TRACED, 1), options)
    means = np.reshape(paths, (len(figures.SCENARIOS), 2, -1, len(tables.METRICS))).mean(axis=1)
    curves = dict(zip(figures.SCENARIOS, means, strict=True))
    settled = [
        f"- {size} n, {variance} variance: {convergence.steps_to_settle(curve) or 'not reached'}"
        for (size, variance), curve in curves.items()
    ]
    missed = [find_setting(key) for key in unbounded.SETTINGS]
    explained = unbounded.table(missed, run(unbounded.run_unbounded, missed, graphs, options))
    sections = {
        f"Agreement, with {graphs} graphs a setting": pages.agreement(cells),
        "The hardest settings without bounds, as the authors ran them": pages.markdown(explained),
        "Steps of Algorithm 1 to come within 5% of the optimum's errors": "\n".join(settled),
    }
    drawn = figures.error_against_nodes(cells), figures.convergence(curves)
    return sections, [figures.estimates_against_truth(), *drawn]


def real_studies(options: argparse.Namespace) -> tuple[dict[str, str], list[Figure]]:
    def optional(name: str) -> Path | None:
        return options.data / name if (options.data / name).exists() else None

    authors = options.authors or optional("paper_authors")
    if authors is None:
        return {"Real studies": "Skipped. Pass --authors with the authors' repository."}, []
    atlanta, vaers = real.atlanta(authors, optional("atlanta_beats/edges.csv")), real.vaers(authors)
    fits = {f"Atlanta, {name}": fit for name, fit in atlanta.items()} | {"VAERS": vaers}
    return {"Real studies": pages.real_studies(fits)}, [
        figures.atlanta(atlanta, optional("atlanta_beats/areas.geojson")),
        figures.vaers(vaers, optional("vaers_states/areas.geojson")),
    ]


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    (real_sections, last), (sections, first) = real_studies(options), simulations(options)
    for number, figure in enumerate(first + last, 1):
        figure.savefig(options.out / f"figure-{number}.png", dpi=90)
    parts = [f"## {heading}\n\n{body}" for heading, body in (real_sections | sections).items()]
    page = "\n\n".join(["# The paper's results, made again", *parts]) + "\n"
    (options.out / "results.md").write_text(page, encoding="utf-8")
    print(*parts, f"These results and the figures are in {options.out}", sep="\n\n")


if __name__ == "__main__":
    main()

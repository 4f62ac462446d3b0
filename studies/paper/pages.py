"""The study's results as Markdown."""

import pandas as pd

from studies.paper.real import Fit, bias_groups
from studies.paper.tables import CELL, METHODS, METRICS

_MATCH = 0.2
_HEADING = """# The paper's Tables 1 and 2, made again

Mean ± standard deviation over {graphs} graphs of m nodes, from `python -m studies.paper`. The rows
marked "published" are from *Graph-Based Prediction Models for Data Debiasing*.
[The paper's method](../../docs/paper.md#what-reproduces) explains the other rows.
"""


def tables_page(cells: pd.DataFrame, graphs: int) -> str:
    tables = [
        f"## Table {number}: {direction}-reporting\n\n{published_table(cells, direction)}\n"
        for number, direction in enumerate(("over", "under"), 1)
    ]
    return "\n".join([_HEADING.format(graphs=graphs), *tables])


def published_table(cells: pd.DataFrame, direction: str) -> str:
    """The paper's layout, with our three rows under each of its own."""
    rows = []
    chosen = cells[cells["direction"] == direction]
    for (size, variance, metric), group in chosen.groupby(
        ["size", "variance", "metric"], sort=False
    ):
        heading = {"n": size, "Variance of p": variance, "Error": METRICS[metric]}
        for method, name in {"published": "published", **METHODS}.items():
            values = zip(group["nodes"], group[method], group[f"{method}_sd"], strict=True)
            shown = {f"m = {nodes}": f"{mean:.3f} ± {sd:.3f}" for nodes, mean, sd in values}
            rows.append(heading | {"Source": name} | shown)
            heading = dict.fromkeys(heading, "")
    return markdown(pd.DataFrame(rows))


def agreement(cells: pd.DataFrame) -> str:
    ratios = cells[list(METHODS)].div(cells["published"], axis=0)
    close = (ratios - 1).abs() <= _MATCH
    overview = pd.DataFrame(
        {
            "Method": name,
            "Within 20% of published": f"{close[method].sum()} of {len(cells)}",
            "Mean ratio": f"{ratios[method].mean():.3f}",
            "Largest ratio, 50 nodes or more": f"{ratios[method][cells['nodes'] >= 50].max():.3f}",
        }
        for method, name in METHODS.items()
    )
    missed = cells.loc[~close["paper"], [*CELL, "published", "paper"]].round(3)
    redrawn = cells.loc[cells["redrawn"] > 0, [*CELL[:-1], "redrawn"]].drop_duplicates()
    return "\n\n".join(
        [
            markdown(overview),
            "Means more than 20% from the published ones, with the paper's lambdas:",
            markdown(missed),
            "Graphs drawn again because a report was zero or less:",
            markdown(redrawn),
        ]
    )


def real_studies(fits: dict[str, Fit]) -> str:
    overview = pd.DataFrame(
        {
            "Study": name,
            "J": f"{fit.objective:.8f}",
            "Reported": f"{fit.areas['reported'].sum():,.0f}",
            "Corrected": f"{fit.areas['estimate'].sum():,.0f}",
            "Bias": f"{fit.areas['bias'].min():.4f} to {fit.areas['bias'].max():.4f}",
            "Level from": fit.level_from,
        }
        for name, fit in fits.items()
    )
    return f"{markdown(overview)}\n\n{markdown(bias_groups(fits['VAERS'].areas))}"


def markdown(table: pd.DataFrame) -> str:
    if table.empty:
        return "None."
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)

"""A publication with strata as maps can show it: with one row for each area and period."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from groud.arrays import Bools, Ints
from groud.errors import InputError, did_you_mean
from groud.io.table import fold
from groud.prepare.problem import combined
from groud.publication import Publication, Rows


def whole_areas(publication: Publication) -> Publication:
    """With each area's strata added up."""
    if not publication.strata:
        return publication
    table, lines = (
        publication.totals[publication.id_column],
        publication.lines[publication.id_column],
    )
    rows, overall = publication.rows, publication.total["rate"]
    to_relative = (table["relative_rate"] / table["rate"]).to_numpy()
    lower, upper = table["rate_lower"].to_numpy(), table["rate_upper"].to_numpy()
    summed = Rows(
        place=_place_of_lines(publication),
        period=lines.period,
        exposure=lines.exposure,
        withheld=table["relative_rate"].isna().to_numpy(),
        suppressed=_any_of(publication, rows.suppressed) & table["reported"].isna().to_numpy(),
        relative_lower=lower * to_relative,
        relative_upper=upper * to_relative,
        like_overall=(lower <= overall) & (overall <= upper),
        audited=_any_of(publication, rows.audited),
    )
    return replace(publication, areas=table, rows=summed, strata=())


def lacking_strata(publication: Publication) -> Ints:
    """For each row of `whole_areas`: 1 if its report lacks some strata, 2 if every figure does."""
    table = publication.totals[publication.id_column]
    inexact = publication.areas["reported"].isna().to_numpy() & ~publication.rows.withheld
    lacking = np.where(table.get("left_out", 0) > 0, 2, _any_of(publication, inexact))
    return np.asarray(lacking * table["relative_rate"].notna().to_numpy())


def _place_of_lines(publication: Publication) -> Ints:
    ids = publication.totals[publication.id_column][publication.id_column]
    return np.asarray(pd.Index(publication.places.ids).get_indexer(ids))


def _any_of(publication: Publication, flags: Bools) -> Bools:
    """Whether any row of each area and period is flagged."""
    rows, periods = publication.rows, max(len(publication.periods), 1)
    lines = _place_of_lines(publication) * periods + publication.lines[publication.id_column].period
    return np.isin(lines, (rows.place * periods + rows.period)[flags])


def stratum_rows(publication: Publication) -> Iterator[tuple[tuple[str, ...], Ints]]:
    """The levels and the rows of each combination of strata, in their order."""
    codes = combined(publication.strata, np.zeros_like(publication.rows.place))
    for _, rows in sorted(pd.Series(codes).groupby(codes).indices.items()):
        yield tuple(it.levels[it.of_row[rows[0]]] for it in publication.strata), rows


def one_stratum(publication: Publication, rows: Ints) -> Publication:
    """With only these rows. They are compared with the rate over all strata, as in `Rows`."""
    given = {item.name: getattr(publication.rows, item.name) for item in fields(Rows)}
    taken = {name: values[rows] for name, values in given.items() if values is not None}
    own = publication.own and replace(publication.own, area_values=())
    areas = publication.areas.iloc[rows].reset_index(drop=True)
    return replace(
        publication, areas=areas, rows=replace(publication.rows, **taken), strata=(), own=own
    )


def view_of(publication: Publication, stratum: object) -> tuple[Publication, str]:
    """The whole areas, or the stratum that a user named by its levels, with its name."""
    if stratum is None:
        return whole_areas(publication), ""
    if not publication.strata:
        raise InputError("This fit has no strata. Leave `stratum` out, or fit with `strata`.")
    wanted = ", ".join(map(str, stratum)) if isinstance(stratum, list | tuple) else str(stratum)
    known = {", ".join(levels): rows for levels, rows in stratum_rows(publication)}
    for name, rows in known.items():
        if fold(name) == fold(wanted):
            return one_stratum(publication, rows), name
    raise InputError(f"The data have no stratum {wanted!r}.{did_you_mean(wanted, known)}")

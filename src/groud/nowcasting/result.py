"""The object that `groud.nowcast` returns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from groud.errors import emit
from groud.findings import Findings
from groud.model.triangle import Delays
from groud.nowcasting.presentation import Account
from groud.nowcasting.windows import checked_levels, checked_window, hub_table, window_totals
from groud.outcome import Outcome
from groud.prepare.delays.arrivals import iso
from groud.prepare.delays.panel import Cut
from groud.publication import Publication
from groud.results.estimates import By, total_columns
from groud.results.result import Result
from groud.results.tallies import Tallies
from groud.reticulate import for_r


class Nowcast(Result):
    """Recent counts as they will be once late reports are in, with all that a `Result` has.

    Attributes:
        as_of: the last day whose reports were used, as YYYY-MM-DD.
        period: "day" or "week".
        max_delay: in periods, as given or as chosen.
        beyond: the share of older dates' cases that was reported later than that.
    """

    topic = "reporting delay"

    def __init__(self, known: Cut, outcome: Outcome, delays: Delays) -> None:
        super().__init__(known.problem, outcome, Findings())
        self.timeline = known.timeline
        self.as_of, self.period = iso(known.timeline.as_of), known.timeline.period
        self.max_delay, self.beyond = known.triangle.max_delay, known.beyond
        self._account = Account(self, known.timeline, delays, self.max_delay, self.beyond)

    @cached_property
    def delays(self) -> pd.DataFrame:
        """The share of the final count known by each delay: now, with an interval, and earlier."""
        return for_r(self._account.delay_table())

    @cached_property
    def trends(self) -> pd.DataFrame:
        """By area: how complete the last 7 days or 2 weeks are, and the chance that they rose."""
        return for_r(self._account.trend_table())

    def totals(
        self,
        by: By = None,
        per: float | None = None,
        standard: Any = None,
        window: int | None = None,
    ) -> pd.DataFrame:
        """The columns of `areas` for groups of rows, with intervals from the joint draws.

        Args:
            per, standard: as for a fit. With `window`, they give the rate of the whole window.
            window: sum this many periods. With the date in `by`, there is a line for the window
                that ends on each date, from the first that lies wholly inside `areas`. Without
                it, only the last window counts.
        """
        if window is None:
            return super().totals(by, per, standard)
        length, heads = checked_window(window, self.problem), self._heads(per, standard)
        groups = self._groups(by, total_columns(heads))
        emit(heads.notices([groups]) if heads else [])
        tallies = Tallies(self.problem, self.outcome, heads.measures if heads else None)
        return for_r(window_totals(tallies, list(groups.keys), length))

    def quantiles(self, levels: Any = None, by: By = None, window: int = 1) -> pd.DataFrame:
        """The last `max_delay` + 1 periods in the long format of the forecast hubs (hubverse).

        Args:
            levels: by default the hubs' usual 23, from 0.01 to 0.99.
            by: the columns that make a `location`. By default the id and any strata; `[]` gives
                the total, as the location "all".
            window: give the sums of this many periods that end on each `target_end_date`.
        """
        problem = self.problem
        keys = self._groups([problem.id_column, *problem.strata_columns] if by is None else by, ())
        columns = [name for name in keys.keys if name != problem.time_column]
        length, tallies = checked_window(window, problem), Tallies(problem, self.outcome, None)
        recent = np.asarray(problem.period >= len(problem.periods) - 1 - self.max_delay)
        return for_r(
            hub_table(tallies, self.timeline, columns, length, checked_levels(levels), recent)
        )

    def present(self, publication: Publication) -> Publication:
        return self._account.present(publication)

    def summary_rows(self, total: dict[str, float]) -> list[tuple[str, str]]:
        return self._account.summary_rows()

"""The calibrated method's entry in the list of methods."""

from groud.calibrated.adapter import fit_calibrated
from groud.calibrated.specification import check_shortfalls, check_size
from groud.methods.counts import Counts, CountsMethod
from groud.outcome import Outcome
from groud.prepare.problem import Problem
from groud.progress import Reporter


class Calibrated(CountsMethod):
    def refuse(self, counts: Counts) -> None:
        check_size(counts.problem)
        if counts.problem.periods and self.settings.direction == "over":
            check_shortfalls(counts.diagnostics.with_steps())

    def estimate(self, problem: Problem, earlier: Outcome | None, report: Reporter) -> Outcome:
        return fit_calibrated(problem, earlier, report)

"""Correct under- and over-reported counts by area.

Start with `groud.fit`. Only the names listed here are public. They load on first use, so that
the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from groud.errors import FitError, GroudError, GroudWarning, InputError
from groud.version import __version__

if TYPE_CHECKING:
    from groud.api import check, fit, nowcast, recapture, rerun
    from groud.backtesting.backtest import backtest
    from groud.batching.run import batch
    from groud.graph.graph import Graph
    from groud.nowcasting.result import Nowcast
    from groud.paper.api import solve
    from groud.paper.theory import concentration_bound, theory
    from groud.planning.plan import plan
    from groud.results.result import Result
    from groud.simulation import simulate
    from groud.validation.sensitivity import sensitivity
    from groud.validation.validate import validate

_HOMES = {
    "Graph": "graph.graph",
    "Nowcast": "nowcasting.result",
    "Result": "results.result",
    "backtest": "backtesting.backtest",
    "batch": "batching.run",
    "check": "api",
    "concentration_bound": "paper.theory",
    "fit": "api",
    "nowcast": "api",
    "plan": "planning.plan",
    "recapture": "api",
    "rerun": "api",
    "sensitivity": "validation.sensitivity",
    "simulate": "simulation",
    "solve": "paper.api",
    "theory": "paper.theory",
    "validate": "validation.validate",
}

__all__ = [
    "FitError",
    "Graph",
    "GroudError",
    "GroudWarning",
    "InputError",
    "Nowcast",
    "Result",
    "__version__",
    "backtest",
    "batch",
    "check",
    "concentration_bound",
    "fit",
    "nowcast",
    "plan",
    "recapture",
    "rerun",
    "sensitivity",
    "simulate",
    "solve",
    "theory",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'groud' has no attribute {name!r}")
    return getattr(import_module(f"groud.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

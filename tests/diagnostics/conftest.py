import pytest

from groud.diagnostics.run import Diagnostics
from groud.prepare.build import prepare
from groud.settings import Settings


@pytest.fixture(scope="session")
def problem_of():
    def make(table, graph, formula="reported ~ x1 + x2 + x3", **options):
        keywords = {"direction": "under", "id": "id", "exposure": "exposure"} | options
        return prepare(Settings.of({"data": table, "formula": formula, "graph": graph, **keywords}))

    return make


@pytest.fixture(scope="session")
def checks_of(problem_of):
    """The checks that need no fit, by code."""
    return lambda *given, **options: {
        check.code: check for check in Diagnostics(problem_of(*given, **options)).checks()
    }

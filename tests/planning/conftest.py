import warnings

import pytest

import groud


@pytest.fixture(scope="session")
def audit_world():
    return groud.simulate(40, seed=3)


@pytest.fixture(scope="session")
def fit_world():
    def fit(world, areas=None, **options):
        options = {"direction": world.options.direction, "draws": 400} | options
        with warnings.catch_warnings(action="ignore", category=groud.GroudWarning):
            return groud.fit(
                world.areas if areas is None else areas,
                world.formula,
                id="id",
                exposure="exposure",
                graph=world.graph,
                **options,
            )

    return fit


@pytest.fixture(scope="session")
def audited(audit_world, fit_world):
    return fit_world(audit_world, anchors=audit_world.anchors)

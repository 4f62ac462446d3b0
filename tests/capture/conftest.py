import pandas as pd
import pytest

import groud
from studies.recapture_worlds import make_world


@pytest.fixture
def patterns():
    rows = [(1, 0, 0, 90), (0, 1, 0, 70), (0, 0, 1, 50), (1, 1, 0, 40)]
    rows += [(1, 0, 1, 25), (0, 1, 1, 20), (1, 1, 1, 12)]
    return pd.DataFrame(rows, columns=[*"abc", "n"])


@pytest.fixture(scope="session")
def world():
    return make_world("pairs", 3, 5, 40, 0)


@pytest.fixture(scope="session")
def found(world):
    return groud.recapture(world.people, world.lists, id="id", graph=world.graph)

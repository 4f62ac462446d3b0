import numpy as np
import pandas as pd
import pytest

import groud
from groud.methods import method_of
from groud.settings.delays import NowcastSettings

AREAS = ["01", "02", "03", "04"]


def _reports(periods=40, start="2024-01-01", step=1, mean=30, shares=(0.4, 0.3, 0.2, 0.1)):
    rng, rows = np.random.default_rng(0), []
    days = pd.date_range(start, periods=periods + len(shares), freq=f"{step}D").strftime("%Y-%m-%d")
    for area in AREAS:
        for at in range(periods):
            for delay, count in enumerate(rng.poisson(mean * np.array(shares))):
                if count and at + delay < periods:
                    rows.append((area, days[at], days[at + delay], count))
    return pd.DataFrame(rows, columns=["id", "date", "report_date", "count"])


@pytest.fixture(scope="session")
def make_reports():
    """Increments in four areas, as known on the last date."""
    return _reports


@pytest.fixture
def reports():
    """From 2024-01-01 to 2024-02-09, with delays of up to 3 days."""
    return _reports()


@pytest.fixture(scope="session")
def line():
    return groud.Graph.from_edges(pd.DataFrame({"source": AREAS[:-1], "target": AREAS[1:]}))


@pytest.fixture(scope="session")
def read():
    def cut_of(reports, **options):
        usual = {"id": "id", "count": "count", "max_delay": 3}
        settings = NowcastSettings.of({"reports": reports, **usual, **options})
        return method_of(settings).prepare()

    return cut_of

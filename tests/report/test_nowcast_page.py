"""A nowcast's report, in a browser."""

import numpy as np
import pandas as pd

import groud


def test_the_page_has_the_curves_the_maps_and_the_delays(grid, visit):
    days = pd.date_range("2024-01-01", periods=30)
    keys = pd.MultiIndex.from_product([grid["id"], range(30), range(3), ["f", "m"]])
    area, day, delay, sex = (keys.get_level_values(at) for at in range(4))
    growth = np.where(area == "00", np.exp(day / 10), np.exp(-day / 30))
    reports = pd.DataFrame(
        {
            "id": area,
            "sex": sex,
            "date": days[day],
            "report_date": days[day] + pd.to_timedelta(delay, "D"),
            "n": np.random.default_rng(0).poisson(20 * growth / (1 + delay)),
        }
    )
    options = {"map": grid, "crs": "planar", "strata": "sex", "max_delay": 2, "draws": 100}
    page = visit(groud.nowcast(reports, id="id", count="n", as_of=days[-1], **options))
    assert page.inner_text("h1").startswith("Reporting delay in 36 areas by sex")
    assert page.locator("main section").nth(1).get_attribute("id") == "time"
    assert page.inner_text("#layer-title").startswith("Share of the last 7 days")
    assert "No backtest was run" in page.inner_text("#checks")
    assert page.locator(".curve svg .band").count() == 1
    page.click("text=Rising >> nth=1")
    page.click("#area-table th >> text=Rising")
    first, second = (page.locator("#area-table tbody tr").nth(at).inner_text() for at in (0, 1))
    assert first.startswith("00") and "over 99%" in first and "over 99%" not in second
    page.select_option("#stratum", index=1)
    assert page.inner_text("#layer-title").startswith("Corrected")

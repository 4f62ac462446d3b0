from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse.csgraph import laplacian

from studies.paper import figures, real
from studies.paper.__main__ import main
from studies.paper.generator import bias_from, cases, draw_bias, find_setting, settings
from studies.paper.tables import gather, run_setting


def test_the_quick_study_runs_without_data_and_resumes(tmp_path, capsys):
    arguments = ["--quick", "--workers", "1", "--out", str(tmp_path), "--data", str(tmp_path)]
    main(arguments)
    first = pd.read_csv(tmp_path / "tables.csv")
    assert len(first) == 72
    for method in ("paper", "auto", "no_graph"):
        assert 0.75 < (first[method] / first["published"]).median() < 1.25
    assert (tmp_path / "tables.md").read_text("utf-8").count("| published |") == 2 * 6 * 3
    assert len(list(tmp_path.glob("figure-*.png"))) == 3
    assert "Skipped" in capsys.readouterr().out
    main(arguments)
    assert "24 settings done, 24 of them in an earlier run" in capsys.readouterr().err
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "tables.csv"), first)


def test_a_wrong_folder_of_the_authors_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--authors", str(tmp_path)])
    assert "has no Atlanta911_under_reported" in capsys.readouterr().err


def test_a_published_cell_is_matched():
    assert len({setting.key for setting in settings()}) == 72
    setting = find_setting("over-large-mid-75")
    cells = gather([setting], [run_setting(60, setting)])
    standard_errors = cells["published_sd"] * (1 / 60 + 1 / 500) ** 0.5
    assert ((cells["paper"] - cells["published"]).abs() < 3 * standard_errors).all()


def test_the_quick_sampler_of_biases_agrees_with_plain_rejection():
    # A limit that plain rejection can meet often enough to compare.
    setting = replace(find_setting("under-moderate-high-25"), roughness_limit=0.085)
    rng = np.random.default_rng(0)
    W = next(cases(setting, 1)).W
    plain = bias_from(rng.standard_normal((200_000, 25)), "high")
    plain = plain[((plain @ laplacian(W)) * plain).sum(axis=1) < 25 * setting.roughness_limit]
    quick = np.array([draw_bias(W, setting, rng) for _ in range(500)])
    assert 200 < len(plain) < 10_000
    for statistic in (np.mean, np.std, np.max):
        assert stats.ks_2samp(statistic(plain, axis=1), statistic(quick, axis=1)).pvalue > 0.01


def test_the_real_studies_from_the_authors_files(data_dir):
    authors = data_dir / "paper_authors"
    atlanta, vaers = (
        real.atlanta(authors, data_dir / "atlanta_beats/edges.csv"),
        real.vaers(authors),
    )
    objectives = [fit.objective for fit in (*atlanta.values(), vaers)]
    assert objectives == pytest.approx([0.10274995, 0.07600758, 0.16146269], abs=1e-8)
    groups = real.bias_groups(vaers.areas)[["Education %", "Vaccination %"]]
    assert groups.to_numpy().tolist() == [[37.1, 83.1], [29.6, 67.1]]
    for polygons in (data_dir / "atlanta_beats/areas.geojson", None):
        assert len(figures.atlanta(atlanta, polygons).axes[0].patches) == 78
    for polygons, shown in ((data_dir / "vaers_states/areas.geojson", 48), (None, 50)):
        assert len(figures.vaers(vaers, polygons).axes[1].patches) == shown

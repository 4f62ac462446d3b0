import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.sparse import csgraph

import groud
from groud.paper import lambdas
from groud.paper.lambdas import _reml_terms
from tests.paper.cases import graph


def from_the_model(nodes, noise, kind="planar", seed=0):
    """Large counts whose bias has a standard deviation of 0.2 across a link of weight 1."""
    rng = np.random.default_rng(seed)
    W = graph(kind, nodes, rng)
    values, vectors = np.linalg.eigh(csgraph.laplacian(W.toarray()))
    kept = values > 1e-9
    bias = vectors[:, kept] @ (0.2 * rng.normal(size=kept.sum()) / np.sqrt(values[kept]))
    X = np.c_[np.ones(nodes), rng.normal(size=(nodes, 2))]
    y = np.exp(X @ [12, 0.5, -0.3] + bias + noise * rng.normal(size=nodes))
    return {"y": y, "X": X, "W": W, "direction": "under", "lambdas": "auto"}


def kappa(case):
    lambda1, lambda2 = groud.solve(**case).lambdas
    return lambda1 * (1 + lambda2) / lambda2


def test_the_ratio_of_noise_to_bias_is_recovered():
    kappas = [kappa(from_the_model(400, noise=0.2, seed=seed)) for seed in range(9)]
    assert 0.7 < np.median(kappas) < 1.4
    assert kappa(from_the_model(600, noise=0)) < 1e-3


def test_real_variation_stays_in_the_estimate():
    """Large counts have no counting noise, so u must follow the report, not the regression."""
    assert groud.solve(**from_the_model(300, noise=0.3)).lambdas[1] == 0.01


@pytest.mark.parametrize("kind", ["planar", "islands"])
def test_quadrature_chooses_as_the_exact_spectrum_does(kind, monkeypatch):
    case = from_the_model(600, noise=0.2, kind=kind)
    exact = kappa(case)
    monkeypatch.setattr(lambdas, "EXACT_UP_TO", 0)
    assert 0.7 < kappa(case) / exact < 1.4


def test_quadrature_survives_a_graph_with_few_distinct_eigenvalues(monkeypatch):
    case = from_the_model(300, noise=0.2, kind="star")
    case["W"] = case["W"].astype(bool)
    monkeypatch.setattr(lambdas, "EXACT_UP_TO", 0)
    assert groud.solve(**case).converged


def test_the_likelihood_matches_a_dense_formula():
    rng = np.random.default_rng(0)
    W, X, z = graph("pieces", 21, rng), rng.normal(size=(21, 2)), rng.normal(size=21)
    component = csgraph.connected_components(W)[1]
    seen = lambdas.spectrum(W, component, lambdas.centre(np.c_[X, z], component))
    kappas = np.array([0.01, 1, 30])
    determinants, misfits = _reml_terms(seen, kappas)
    L = csgraph.laplacian(W.toarray())
    contrasts = null_space(np.c_[X, null_space(L)].T)
    dense = [contrasts.T @ (np.eye(21) + np.linalg.pinv(k * L)) @ contrasts for k in kappas]
    shown = contrasts.T @ z
    np.testing.assert_allclose(misfits, [shown @ np.linalg.solve(V, shown) for V in dense])
    assert np.ptp(determinants - np.linalg.slogdet(dense)[1]) < 1e-8


@pytest.mark.parametrize("W", [np.zeros((6, 6)), np.ones((6, 6))])
def test_with_nothing_to_learn_the_defaults_stand(W):
    found = groud.solve(np.full(6, 9), np.ones(6), W, direction="under", lambdas="auto")
    assert found.lambdas == (0.005, 0.9)

import numpy as np
import pytest
from scipy import optimize, sparse

from groud.reconciliation import central_totals, reconciled

# Two regions, three periods, and the total, which follows from either.
MEMBERS = np.vstack([np.repeat(np.eye(2), 3, axis=1), np.tile(np.eye(3), 2), np.ones(6)])
CENTRAL, SD = np.array([10.0, 20, 30, 40, 50, 60]), np.array([1.0, 5, 2, 0, 8, 3])


def solve(targets, target_sd, least=0.0):
    bounds = np.full(6, least), np.full(6, np.inf)
    return reconciled(CENTRAL, SD, bounds, sparse.csr_array(MEMBERS), targets, target_sd)


def test_crossing_totals_are_met_by_the_least_weighted_move():
    targets, free = MEMBERS @ (CENTRAL + np.array([1, 4, -2, 0, 3, 5])), SD > 0
    best = optimize.minimize(
        lambda move: (move**2 / SD[free] ** 1.25).sum(),
        np.zeros(5),
        constraints=optimize.LinearConstraint(
            MEMBERS[:4, free], *[(targets - MEMBERS @ CENTRAL)[:4]] * 2
        ),
    )
    found = solve(targets, np.zeros(6))
    assert found[3] == CENTRAL[3]
    assert (found - CENTRAL)[free] == pytest.approx(best.x, abs=1e-3)


def test_a_vague_total_gives_way_to_exact_ones():
    targets = MEMBERS @ CENTRAL + [6, 0, 0, 0, 0, 20]
    found = solve(targets, np.array([0, 0, 9, 9, 9, 9.0]))
    assert (MEMBERS @ found)[:2] == pytest.approx(targets[:2], abs=1e-4)


def test_what_a_bound_holds_back_goes_to_the_other_rows():
    bounds = CENTRAL - [9, 1, 9, 9, 9, 9], CENTRAL + 9
    total = sparse.csr_array(np.ones((1, 6)))
    found = reconciled(CENTRAL, SD, bounds, total, np.array([198.0]), np.zeros(1))
    assert (found[1], found.sum()) == pytest.approx((19, 198))


def test_a_skewed_total_is_put_at_its_median():
    draws = np.random.default_rng(0).lognormal(7, 1, (1, 20_000))
    assert central_totals(draws, draws.mean(axis=1)) == pytest.approx(np.exp(7), rel=0.02)

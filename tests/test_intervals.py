import numpy as np
import pytest
from scipy import stats

from groud.intervals import equal_tails, quick_tails


@pytest.mark.parametrize(("confidence", "draws"), [(0.95, 1000), (0.9, 1003), (0.99, 2000)])
def test_quick_tails_leave_out_what_they_should(confidence, draws):
    values = np.random.default_rng(0).standard_normal((1000, draws), np.float32)
    (lower, upper), (exact, _) = quick_tails(values, confidence), equal_tails(values, confidence)
    outside = stats.norm.cdf([lower, -upper]).mean(axis=1)
    assert outside == pytest.approx((1 - confidence) / 2, rel=0.04)
    assert lower.std() < 1.12 * exact.std()


@pytest.mark.parametrize(("confidence", "draws"), [(0.5, 1000), (0.95, 50)])
def test_few_draws_or_wide_tails_are_sorted_whole(confidence, draws):
    values = np.random.default_rng(0).standard_normal((5, draws))
    assert np.array_equal(quick_tails(values, confidence), equal_tails(values, confidence))

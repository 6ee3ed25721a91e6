import numpy as np
import pytest
from scipy.stats import binomtest

from aml_compact_pipeline.estimation import exceeds, share_of


@pytest.mark.parametrize("sure", [0, 3, 18])
def test_a_share_has_the_exact_interval_and_allows_for_unknown_outcomes(sure):
    low, high = (binomtest(each, 20).proportion_ci() for each in (sure, sure + 2))
    share = share_of(sure, 2, 20)
    assert (share.value, share.low, share.high) == pytest.approx((sure / 18, low.low, high.high))


def test_an_excess_is_the_sign_test():
    for more, fewer in np.ndindex(14, 5):
        expected = more > 0 and binomtest(more, more + fewer, alternative="greater").pvalue <= 0.01
        assert exceeds(np.repeat([1, 0, -1], [more, 30, fewer]), 0.01) == expected

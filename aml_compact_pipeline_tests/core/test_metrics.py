import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau
from sklearn.metrics import average_precision_score, f1_score

from aml_compact_pipeline.core.metrics import average_precision, best_threshold, f1, kendall_tau

scored_rows = st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3), st.integers(1, 9)), max_size=25).map(
    lambda rows: np.array([(1, 0, 1), *rows], float).T
)


@given(scored_rows)
def test_average_precision_and_f1_agree_with_scikit_learn(rows):
    label, score, weight = rows
    assert average_precision(label, score, weight) == pytest.approx(
        average_precision_score(label, score, sample_weight=weight)
    )
    assert f1(label, score > 0, weight) == pytest.approx(f1_score(label, score > 0, sample_weight=weight))


@given(scored_rows)
def test_no_threshold_has_a_higher_f1(rows):
    label, score, weight = rows
    best = max(f1(label, score >= cut, weight) for cut in score)
    assert f1(label, score >= best_threshold(label, score, weight), weight) == pytest.approx(best)


def test_a_threshold_parts_neighbouring_floats_in_either_precision():
    score = np.array([0.5, np.nextafter(np.float32(0.5), np.float32(1))], np.float32)
    threshold = best_threshold(np.array([0, 1]), score)
    assert (score >= threshold).tolist() == (score.astype(np.float64) >= threshold).tolist() == [False, True]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=8))
def test_kendall_s_tau_agrees_with_scipy_where_values_tie(pairs):
    first, second = np.array([(0, 2), (1, 3), *pairs]).T / 7
    assert kendall_tau(first, second) == pytest.approx(kendalltau(first, second).statistic)

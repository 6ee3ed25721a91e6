import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from aml_compact_pipeline.diagnosis.agreement import cohen_kappa, fleiss_kappa


def ratings(raters):
    return arrays(int, st.tuples(st.integers(1, 30), raters), elements=st.integers(0, 2), fill=st.nothing())


@given(ratings(st.just(2)))
def test_cohen_agrees_with_scikit_learn_and_statsmodels(table):
    assume(len(np.unique(table)) > 1)
    ours = cohen_kappa(*table.T)
    assert ours == pytest.approx(cohen_kappa_score(*table.T), abs=1e-12)
    counts = np.zeros((3, 3))
    np.add.at(counts, tuple(table.T), 1)
    with np.errstate(all="ignore"):
        assert ours == pytest.approx(inter_rater.cohens_kappa(counts, return_results=False), abs=1e-12)


@given(ratings(st.integers(2, 6)))
def test_fleiss_agrees_with_statsmodels(table):
    assume(len(np.unique(table)) > 1)
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(table)[0])
    assert fleiss_kappa(table) == pytest.approx(expected, abs=1e-12)


def test_kappa_is_undefined_without_variety_or_items():
    assert cohen_kappa([1, 1], [1, 1]) is None
    assert cohen_kappa([], []) is None
    assert fleiss_kappa(np.ones((4, 3))) is None
    assert fleiss_kappa(np.ones((0, 3))) is None

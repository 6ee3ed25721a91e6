"""GCPAL's graph, which needs no PyTorch."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from aml_compact_pipeline.boosters.gcpal.edges import earlier_neighbours
from aml_compact_pipeline.boosters.gcpal.nearest import nearest_rows
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay

busy = st.lists(
    st.builds(pay, st.integers(0, 5), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40
)


@given(busy)
def test_edges_and_their_summaries_match_brute_force(payments):
    neighbours, summaries = earlier_neighbours(ledger_of(payments).transactions)
    order = sorted(range(len(payments)), key=lambda row: payments[row]["minute"])
    for place, row in enumerate(order):
        ends = dict.fromkeys(payments[row][end] for end in ("source", "target"))
        edges = []
        for account in ends:
            earlier = [r for r in order[:place] if account in (payments[r]["source"], payments[r]["target"])]
            edges += [(other, gap, account) for gap, other in enumerate(earlier[::-1][:5], 1)]
        assert [each for each in neighbours[row] if each >= 0] == [other for other, _, _ in edges]
        gaps = [math.log1p(gap) for _, gap, _ in edges] or [0]
        sends = [
            [payments[each]["source"] == account for each in (row, other)] for other, _, account in edges
        ] or [[0, 0]]
        expected = [np.mean(gaps), min(gaps), math.log1p(len(edges)), *np.mean(sends, axis=0)]
        np.testing.assert_allclose(summaries[row], expected, rtol=1e-6)


def exact(values, count):
    return NearestNeighbors(n_neighbors=count, metric="cosine").fit(values).kneighbors()[1]


def test_the_search_is_exact_on_few_rows_and_finds_most_neighbours_on_many():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(5000, 6)) @ rng.normal(size=(6, 40))).astype(np.float32)
    assert np.array_equal(nearest_rows(values[:300], 5, 0), exact(values[:300], 5))
    found = nearest_rows(values, 5, 0)
    assert (found[:, :, None] == exact(values, 5)[:, None]).sum() / found.size > 0.95
    assert all(len({row, *each}) == 6 for row, each in enumerate(found))


def test_too_few_rows_leave_places_empty():
    assert nearest_rows(np.ones((2, 3), np.float32), 3, 0).tolist() == [[1, -1, -1], [0, -1, -1]]

"""Shares of recurring parties, against enumeration, a published table and seeded trials."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from aml_compact_pipeline.estimation import Panel, spread_of_share, stability_index


def chance(marks, before):
    """Of the last period of parties × periods, where -1 is an absent party."""
    party, period = np.nonzero(marks >= 0)
    last = marks.shape[1] - 1
    return Panel(party, period).moves(marks[party, period], range(before), range(last, last + 1)).chance[0, 1]


def test_the_variance_is_the_larger_of_the_parties_own_and_that_of_a_shuffle():
    rng = np.random.default_rng(0)
    for last in (0.05, 0.6):
        marks = np.where(rng.random((60, 4)) < 0.1, -1, rng.random((60, 4)) < [0.3, 0.3, 0.3, last])
        centred = np.where(marks < 0, 0, marks - marks[marks >= 0].mean())
        moves = [centred[:, at] - np.delete(centred, at, 1).mean(axis=1) for at in range(4)]
        variance = max(moves[3] @ moves[3], np.var(moves, axis=0).sum())
        assert chance(marks, 3) == pytest.approx(2 * norm.sf(abs(moves[3].sum()) / variance**0.5))


@pytest.mark.parametrize(("rate", "memory"), [(0.01, 0), (0.01, 0.9), (0.2, 0.95), (0.5, 0.7)])
def test_false_alarms_stay_rare_whatever_a_party_remembers(rate, memory):
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(300):
        marks = 1 * (rng.random((1_000, 9)) < rate)
        for at in range(1, 9):
            marks[:, at] = np.where(rng.random(1_000) < memory, marks[:, at - 1], marks[:, at])
        alarms += chance(marks, 3) < 0.05
    assert alarms <= 22  # 5% of the trials, and two standard errors


def test_a_change_that_few_parties_make_shows_although_the_others_differ_widely():
    marks = np.tile(np.arange(1_000)[:, None] % 2, 4)
    marks[:60:2, 3] = 1
    assert chance(marks, 3) < 1e-6 < binomtest(530, 1_000).pvalue


def test_the_index_and_the_spread_are_the_usual_ones():
    usual = 0.2 * np.log(0.7 / 0.5) - 0.2 * np.log(0.3 / 0.5)
    assert stability_index(np.array([500, 500, 0]), np.array([70, 30, 0])) == pytest.approx(usual)
    spread, exact = spread_of_share(0.1, 0.1, 400, 2, 0.05), binomtest(20, 200).proportion_ci()
    assert (0.1 - spread.below, 0.1 + spread.above) == pytest.approx(exact)

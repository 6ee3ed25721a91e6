import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from aml_compact_pipeline.estimation.clusters import Clusters, Column, Spread
from aml_compact_pipeline.estimation.intervals import Metric


def clusters(cases, weights=None):
    return Clusters.of(cases, np.ones(len(cases)) if weights is None else weights)


def groups(attempts):
    return clusters(pd.DataFrame({"label": 1, "attempt": attempts}))


def exactly(value):
    return Metric(value, value, value)


def recall(grouped, found):
    return grouped.metrics((found[None], 0))["recall"].around(exactly(found.mean()))


@pytest.mark.parametrize(("found", "cases"), [(11, 11), (0, 20), (30, 40), (450, 1000)])
@pytest.mark.parametrize("size", [1, 7])
def test_attempts_found_or_missed_whole_give_the_clopper_pearson_interval(found, cases, size):
    attempt = np.arange(cases).repeat(size)
    interval = recall(groups(attempt), attempt < found)
    assert (interval.low, interval.high) == pytest.approx(binomtest(found, cases).proportion_ci(), abs=0.012)


def test_lone_cases_are_groups_of_their_own():
    cases = pd.DataFrame({"label": [1, 1, 1, 1, 1, 0], "attempt": ["b", "a", "b", None, "", "c"]})
    grouped = clusters(cases)
    assert grouped.codes[0] == grouped.codes[2] and len(set(grouped.codes)) == 5
    assert (grouped.attempts, grouped.lone_cases, grouped.too_few) == (2, 2, True)
    assert grouped.among(cases["attempt"].to_numpy() == "b").attempts == 1
    assert clusters(cases.assign(attempt=None)) is None
    assert clusters(cases[["label"]]) is None


def test_intervals_cover_the_long_run_where_one_that_ignores_attempts_does_not():
    rng, covered, naive, gaps = np.random.default_rng(1), 0, 0, 0
    for _ in range(100):
        attempt = np.arange(20).repeat(rng.integers(1, 30, 20))
        first, second = ((rng.random(20) < rate)[attempt] for rate in (0.8, 0.6))
        interval = recall(groups(attempt), first)
        covered += interval.low <= 0.8 <= interval.high
        low, high = binomtest(first.sum(), len(first)).proportion_ci()
        naive += low <= 0.8 <= high
        spread = groups(attempt).metrics((first[None], 0), (second[None], 0))["recall"]
        gap = spread.around(exactly(first.mean() - second.mean()), floor=-1)
        gaps += gap.low <= 0.2 <= gap.high
    assert min(covered, gaps) >= 94
    assert naive < 60


@pytest.mark.parametrize("column", ["party", "account", "customer"])
def test_with_no_attempt_a_partys_illicit_rows_go_together(column):
    party = np.arange(10).repeat(8)
    interval = recall(clusters(pd.DataFrame({"label": 1, column: party})), party < 9)
    assert (interval.low, interval.high) == pytest.approx(binomtest(9, 10).proportion_ci(), abs=0.012)


def test_without_parties_only_recall_is_claimed():
    cases = pd.DataFrame({"label": [1, 1, 0], "attempt": ["a", "b", None]})
    assert set(clusters(cases).metrics((np.ones((1, 3)), 1))) == {"recall"}
    assert set(clusters(cases.assign(party=list("xyz"))).metrics((np.ones((1, 3)), 1))) > {"f1"}


@pytest.mark.parametrize("weight", [1, 4])
def test_precision_covers_the_long_run_where_whole_accounts_are_flagged(weight):
    """Sampled cases show a part of each account. The interval for these rows is left out, and not needed."""
    rng, row, covered = np.random.default_rng(3), np.arange(4100), 0
    for _ in range(60):
        kept = row[(row < 100) | (row % weight == 0)]
        cases = pd.DataFrame({"label": 1 * (kept < 100), "party": np.where(kept < 100, -kept, kept // 100)})
        flags, weights = (kept < 100) | (rng.random(41) < 0.05)[kept // 100], np.where(kept < 100, 1, weight)
        false = weights @ flags - 100
        spread = clusters(cases, weights).metrics((flags[None], false))["precision"]
        interval = spread.around(exactly(100 / (100 + false)))
        covered += interval.low <= 1 / 3 <= interval.high
    assert covered >= 57


def test_a_difference_is_paired():
    attempt = np.arange(200).repeat(5)
    found = (attempt % 2 == 0)[None]
    paired = groups(attempt).metrics((found, 10), (found, 10))["recall"]
    apart = groups(attempt).metrics((found, 10), (~found, 10))["recall"]
    assert 0 < paired.below < apart.below / 5


def test_the_typology_interval_covers_the_long_run_macro_f1():
    rng = np.random.default_rng(2)

    def draw(attempts):
        attempt = np.arange(attempts).repeat(rng.integers(1, 12, attempts))
        truth = rng.integers(0, 4, attempts)
        said = np.where(rng.random(attempts) < 0.7, truth, rng.integers(0, 4, attempts))
        return attempt, truth[attempt], said[attempt]

    long_run, covered = f1_score(*draw(50_000)[1:], average="macro"), 0
    for _ in range(60):
        attempt, truth, said = draw(40)
        value = f1_score(truth, said, average="macro")
        interval = groups(attempt).macro_f1(truth, said[None]).around(exactly(value))
        covered += interval.low <= long_run <= interval.high
        assert interval.high - interval.low < 0.45
    assert covered >= 55


def test_it_always_holds_the_interval_for_these_rows():
    rows = Metric(0.5, 0.2, 0.54)
    assert Spread(0.4, 0.03).around(rows) == Metric(0.5, pytest.approx(0), pytest.approx(0.55))
    assert Spread(0.1, 0.03).around(rows, additive=True) == Metric(
        0.5, pytest.approx(0.1), pytest.approx(0.57)
    )


def test_a_count_of_misses_allows_for_a_large_attempt_though_the_missed_ones_were_small():
    rng, short = np.random.default_rng(0), 0
    for _ in range(200):
        sizes = rng.geometric(1 / 8, rng.poisson(40))
        missed = (rng.random(len(sizes)) < 0.2).repeat(sizes)
        grouped = groups(np.arange(len(sizes)).repeat(sizes))
        spread = grouped.spreads([Column(True, missed, 0, 1)], lambda totals: {"": totals[0]})[""]
        short += missed.sum() + spread.above < 0.2 * 40 * 8
    assert short <= 7

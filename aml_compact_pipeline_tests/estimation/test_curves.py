import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, brier_score_loss, precision_recall_curve

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.estimation.curves import rank
from aml_compact_pipeline.estimation.sample import describe_sample


def population(rows=20_000, illicit=100, seed=0):
    rng = np.random.default_rng(seed)
    label = (np.arange(rows) < illicit).astype(int)
    signal = rng.normal(3 * label, 1)
    return label, 1 / (1 + np.exp(4 - signal)), 1 / (1 + np.exp(4 - signal - rng.normal(0, 0.6, rows)))


def drawn(label, score, seed=0, design="banded"):
    cases = draw_coreset(label, score, 0.3, design=design, benign_ratio=8, seed=seed)
    return cases, describe_sample(cases)


def census(label):
    return describe_sample(pd.DataFrame({"label": label, "stratum": label, "ht_weight": 1.0}))


def recall_within(label, said, alerts):
    return label[np.argsort(-said)[:alerts]].sum() / label.sum()


@pytest.mark.parametrize("digits", [1, 9])
def test_the_curve_is_scikit_learns_weighted_one(digits):
    label, score, said = population()
    cases, sample = drawn(label, score)
    said, weight = said[cases["row"]].round(digits), cases["ht_weight"]
    ranking = rank(sample, said[None], "guaranteed")
    precision, recall, cuts = precision_recall_curve(cases["label"], said, sample_weight=weight)
    expected = dict(zip(cuts, zip(precision, recall, strict=True), strict=False))
    assert [point.threshold for point in ranking.points[0]] == sorted(set(said[sample.illicit]))[::-1]
    for point in ranking.points[0]:
        assert (point.precision, point.recall) == pytest.approx(expected[point.threshold])
    area = average_precision_score(cases["label"], said, sample_weight=weight)
    assert ranking.average_precision.value == pytest.approx(area)
    assert ranking.calibration.brier == pytest.approx(
        brier_score_loss(cases["label"], said, sample_weight=weight)
    )
    assert sum(band.rows for band in ranking.calibration.bands) == pytest.approx(len(label))


def test_a_census_gives_the_true_figures_with_no_sampling_error():
    label, _, said = population(3000, 60)
    ranking = rank(census(label), said[None], "guaranteed")
    area = ranking.average_precision
    assert (area.low, area.high) == pytest.approx([average_precision_score(label, said)] * 2)
    assert [budget.alerts for budget in ranking.budgets] == [3, 6, 15, 30, 60, 150, 300, 600]
    for budget in ranking.budgets:
        true = recall_within(label, said, budget.alerts)
        assert (budget.recall.low, budget.recall.value) == pytest.approx((true, true))
        assert budget.recall.high <= true + 1 / 60 + 1e-9


@pytest.mark.parametrize("hidden", [0, 150])
def test_the_intervals_cover_even_when_false_positives_hide_among_low_scores(hidden):
    label, score, said = population()
    said[np.argsort(score)[:hidden]] = 0.999
    truths, covered = None, 0
    for seed in range(60):
        cases, sample = drawn(label, score, seed)
        ranking = rank(sample, said[cases["row"]][None], "guaranteed")
        metrics = [ranking.average_precision, *(budget.recall for budget in ranking.budgets)]
        truths = truths or [
            average_precision_score(label, said),
            *(recall_within(label, said, budget.alerts) for budget in ranking.budgets),
        ]
        covered += all(m.low - 1e-9 <= true <= m.high + 1e-9 for m, true in zip(metrics, truths, strict=True))
    assert covered >= 57
    assert ranking.average_precision.high - ranking.average_precision.low < 0.7


@given(st.integers(0, 10**6))
def test_a_failed_request_may_have_ranked_anywhere(seed):
    rng = np.random.default_rng(seed)
    label, said = (np.arange(50) < 10).astype(int), rng.random((2, 50))
    failed = rng.random(said.shape) < 0.2
    ranking = rank(census(label), np.where(failed, np.nan, said), "guaranteed", failed)
    whole = np.mean([average_precision_score(label, run) for run in said])
    assert ranking.average_precision.low - 1e-9 <= whole <= ranking.average_precision.high + 1e-9
    assert ranking.without_probability == failed.sum()
    for budget in ranking.budgets:
        whole = np.mean([recall_within(label, run, budget.alerts) for run in said])
        assert budget.recall.low - 1e-9 <= whole <= budget.recall.high + 1e-9


def test_one_probability_for_all_ranks_no_better_than_chance():
    label = (np.arange(1000) < 50).astype(int)
    ranking = rank(census(label), np.full((1, 1000), 0.9), "guaranteed")
    assert ranking.average_precision.value == pytest.approx(0.05)
    assert [budget.recall.value for budget in ranking.budgets] == pytest.approx(
        [b.share for b in ranking.budgets]
    )
    assert ranking.calibration.expected_error == pytest.approx(0.85)


def test_failed_requests_do_not_drag_the_estimates_down():
    label, score, said = population()
    cases, sample = drawn(label, score)
    said = np.tile(said[cases["row"]], (8, 1))
    failed = np.random.default_rng(0).random(said.shape) < 0.4
    failed[0] |= cases["stratum"].eq("band_01").to_numpy()
    whole, part = (
        rank(sample, said, "guaranteed"),
        rank(sample, np.where(failed, np.nan, said), "guaranteed", failed),
    )
    assert part.average_precision.value == pytest.approx(whole.average_precision.value, abs=0.06)
    assert part.budgets[-1].recall.value == pytest.approx(whole.budgets[-1].recall.value, abs=0.03)
    assert sum(band.rows for band in part.calibration.bands) == pytest.approx(len(label))


def test_scores_on_another_scale_rank_alike():
    label, score, said = population()
    cases, sample = drawn(label, score)
    said = np.where(np.arange(len(cases)) % 9, said[cases["row"]], np.nan)[None]
    plain, scaled = (rank(sample, each, "guaranteed") for each in (said, 1000 * said - 500))
    assert (scaled.average_precision, scaled.budgets) == (plain.average_precision, plain.budgets)
    assert scaled.points[0][-1].threshold is None

"""Failed requests, which may have gone either way, and predictors whose figures are known."""

from itertools import product

import numpy as np
import pytest

from aml_compact_pipeline import draw_coreset, estimate
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import describe_sample

ROWS = 20_000
LABELS = np.arange(ROWS) % 100 == 0
SCORES = np.random.default_rng(0).random(ROWS)
METRICS = ("precision", "recall", "f1")
METHODS = [("banded", "guaranteed"), ("paper", "envelope"), ("sequential", "anytime")]


def draw(design, seed=0, ratio=4):
    cases = draw_coreset(LABELS, SCORES, 0.9, design=design, benign_ratio=ratio, seed=seed)
    return cases, describe_sample(cases)


def predictor(recall, rate, seed=0):
    return np.random.default_rng([seed, 9]).random(ROWS) < np.where(LABELS, recall, rate)


def lead(sample, interval, *answers, metric="f1"):
    return Pairing.of(sample, interval, answers).on_rows(metric, *answers[:2])


def holds(outer, inner, slack=1e-12):
    return outer.low <= inner.low + slack and inner.high - slack <= outer.high


@pytest.mark.parametrize(("design", "interval"), METHODS)
def test_with_two_in_five_failed_the_truth_is_covered_and_a_model_does_not_beat_itself(design, interval):
    (cases, sample), covered, errors = draw(design), [], []
    for seed in range(60):
        everywhere = predictor(0.8, 0.3 / (1 + seed), seed)
        flags = everywhere[None, cases["row"]]
        failed = np.random.default_rng(seed).random(flags.shape) < 0.4
        whole, part = Answers.of(sample, flags), Answers.of(sample, flags & ~failed, failed)
        result, difference = estimate_counts(part.counts, interval), lead(sample, interval, whole, part)
        covered.append(result.f1.low <= f1(LABELS, everywhere) <= result.f1.high)
        errors.append(result.recall.value - everywhere[LABELS].mean())
        assert difference.low < 0 < difference.high
        assert result.failed == failed.sum() and result.recall.low < result.recall.value < result.recall.high
    assert np.mean(covered) >= 0.95 and abs(np.mean(errors)) < 0.01


@pytest.mark.parametrize(("design", "interval"), METHODS)
@pytest.mark.parametrize("runs", [1, 2])
def test_an_interval_holds_those_of_every_way_to_fill_the_failed_cases(design, interval, runs):
    cases, sample = draw(design)
    flags = np.array([predictor(0.7, 0.02, seed)[cases["row"]] for seed in range(runs)])
    rival = Answers.of(sample, predictor(0.5, 0.2, 7)[None, cases["row"]])
    failed = np.zeros_like(flags)
    failed[-1, [0, *np.argsort(sample.weights)[[-1, -2, 260]]]] = True
    part = Answers.of(sample, flags, failed)
    alone, paired = estimate_counts(part.counts, interval), lead(sample, interval, part, rival)
    for filling in product([False, True], repeat=4):
        flags[failed] = filling
        filled = Answers.of(sample, flags)
        result = estimate_counts(filled.counts, interval)
        assert all(holds(getattr(alone, name), getattr(result, name)) for name in METRICS)
        # Each paired interval is a little too wide, by the width of its own slices.
        assert holds(paired, lead(sample, interval, filled, rival), slack=1e-4)


def test_a_census_with_failed_cases_runs_from_all_wrong_to_all_right():
    cases, sample = draw("banded", ratio=1e4)
    flags, failed = predictor(0.7, 0.01), np.arange(ROWS) % 7 == 0
    result = estimate(cases, flags, failed=failed).f1
    worst, best = (f1(LABELS, np.where(failed, answer, flags)) for answer in (~LABELS, LABELS))
    assert (result.low, result.high) == pytest.approx((worst, best))
    difference = lead(
        sample, None, Answers.of(sample, flags[None], failed[None]), Answers.of(sample, flags[None])
    )
    assert (difference.low, difference.high) == pytest.approx(np.subtract((worst, best), f1(LABELS, flags)))


@pytest.mark.parametrize(("design", "interval"), METHODS)
def test_a_run_that_failed_throughout_says_nothing(design, interval):
    cases, _ = draw(design)
    result = estimate(cases, np.zeros(len(cases)), failed=np.ones(len(cases)), interval=interval)
    assert (result.recall.low, result.recall.high, result.f1.low) == (0, 1, 0) and result.f1.high == 1
    with pytest.raises(UserError, match="2 of failed"):
        estimate(cases, np.zeros(len(cases)), failed=np.ones((2, len(cases))))


def known(sample, cases, everywhere):
    precision = LABELS[everywhere].mean() if everywhere.any() else 0.0
    return Answers.of(sample, everywhere[None, cases["row"]], precision=precision)


@pytest.mark.parametrize(("design", "interval"), METHODS)
def test_known_figures_are_exact_alone_and_against_each_other(design, interval):
    cases, sample = draw(design)
    flags = predictor(0.8, 0.003), predictor(0.9, 0.05, 1), predictor(0, 0.01), predictor(0, 0)
    answers = [known(sample, cases, each) for each in flags]
    for each, own in zip(flags, answers, strict=True):
        result, difference = estimate_counts(own.counts, interval).f1, lead(sample, interval, answers[0], own)
        assert result.low == result.high == pytest.approx(f1(LABELS, each))
        assert difference.low == difference.high == pytest.approx(f1(LABELS, flags[0]) - f1(LABELS, each))


@pytest.mark.parametrize(("design", "interval"), METHODS)
def test_known_figures_establish_a_lead_more_often_than_the_cases_alone(design, interval):
    (cases, sample), good, outcomes = draw(design), predictor(0.8, 0.003), []
    for seed in range(40):
        poor = predictor(0.6, 0.015, seed + 1)
        rival = Answers.of(sample, poor[None, cases["row"]])
        exact = lead(sample, interval, known(sample, cases, good), rival)
        sampled = lead(sample, interval, Answers.of(sample, good[None, cases["row"]]), rival)
        truth = f1(LABELS, good) - f1(LABELS, poor)
        outcomes.append((exact.low <= truth <= exact.high, exact.low > 0, sampled.low > 0))
    covered, with_known, without = np.mean(outcomes, axis=0)
    assert covered >= 0.95 and with_known >= 0.9 and without <= with_known - 0.25


@pytest.mark.parametrize("scores", [np.zeros(ROWS), np.ones(ROWS), SCORES.round(), (SCORES > 0.8) * 0.1])
def test_strata_that_ties_left_empty_draw_no_warning(scores, recwarn):
    cases = draw_coreset(LABELS, scores, 0.5, design="paper")
    assert cases["stratum"].nunique() < 5
    estimate(cases, np.ones(len(cases)))
    assert not recwarn.list


def test_a_stratum_that_was_removed_still_draws_one():
    cases = draw_coreset(LABELS, SCORES.round(1), 0.5, design="paper").query("stratum != 'hard_negative'")
    with pytest.warns(UserWarning, match="hard_negative"):
        estimate(cases, np.ones(len(cases)))

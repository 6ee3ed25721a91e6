"""A winner is named only if the lead survives the noise of the answers."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from aml_compact_pipeline.estimation.noise import Verdicts, beats_chance, signs_exceed
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.steadiness import is_steady
from aml_compact_pipeline_tests.estimation.trials import Model, Table, by_account

CENSUS, SHORT = Table(1000, 100, 900), Table(200, 60, 140, "sequential")
MODEL = Model(0.7, 0.002)


@pytest.mark.parametrize("cases", [5, 6, 30, 400])
def test_with_equal_weights_the_test_is_mcnemars(cases):
    for won in range(cases + 1):
        passed = signs_exceed(np.array([1.0, -1]), np.array([won, cases - won]), 0.025)
        assert passed == (binom.sf(won - 1, cases, 0.5) <= 0.025)


@pytest.mark.parametrize("anytime", [False, True])
def test_over_every_swap_of_two_runs_few_name_a_winner_at_any_look(anytime):
    illicit = np.arange(12) < 6
    weights = np.r_[np.ones(9), [40, 3, 40]]
    pace = np.where(weights > 1, weights / 40, 0) * anytime

    def verdicts(wrong, n):
        wrong = np.r_[False, wrong, False, False][None, :n]
        return Verdicts(wrong, wrong, illicit[:n], weights[:n], np.ones(n), pace[:n])

    swaps, looks = np.array(list(product([False, True], repeat=9))), (10, 12) if anytime else (12,)
    named = [
        any(beats_chance(verdicts(swap, n), verdicts(~swap, n), 0.025, anytime=anytime) for n in looks)
        for swap in swaps
    ]
    assert 0.01 < np.mean(named) <= 0.025


@pytest.mark.parametrize("rival", [MODEL, Model(0.7, 0.002, runs=3), CENSUS.rival(MODEL, 0.95)])
def test_equally_good_models_are_seldom_told_apart(rival):
    assert np.mean([leader(CENSUS.compare(MODEL, rival, seed)) != 0 for seed in range(200)]) <= 0.06


def test_a_model_seldom_beats_itself_wherever_a_run_stops():
    assert sum(SHORT.until_decided(MODEL, MODEL, seed)[0] != 0 for seed in range(40)) <= 2
    assert SHORT.until_decided(MODEL, MODEL, 0, fixed=True)[0]


def test_a_better_model_wins_and_the_interval_holds_its_true_lead():
    better = Model(0.95, 0.002)
    gaps = [CENSUS.compare(better, Model(0.7, 0.05), seed) for seed in range(100)]
    truth = CENSUS.f1(better) - CENSUS.f1(Model(0.7, 0.05))
    assert all(leader(gap) > 0 for gap in gaps) and sum(gap.low <= truth <= gap.high for gap in gaps) >= 93
    assert all(SHORT.until_decided(better, Model(0.5, 0.002), seed)[0] > 0 for seed in range(10))


def test_more_runs_settle_what_one_cannot():
    def wins(runs):
        pair = Model(0.8, 0.002, runs), Model(0.7, 0.002, runs)
        return sum(leader(CENSUS.compare(*pair, seed)) > 0 for seed in range(40))

    assert wins(1) < 20 and wins(8) > 35


def test_a_model_seldom_beats_itself_when_runs_are_added_until_it_does():
    assert np.mean([CENSUS.adding_runs(Model(0.7, 0.05), seed) for seed in range(300)]) <= 0.05


def test_runs_that_differ_as_wholes_are_not_taken_for_many_independent_answers():
    sample, random = CENSUS.sample, np.random.default_rng(0)

    def named():
        flags = random.random((2, 3, 1000)) < random.uniform(0.2, 1, (2, 3, 1)) * sample.illicit
        pair = [Answers.of(sample, each) for each in flags]
        return leader(Pairing.of(sample, None, pair).difference("f1", *pair)) != 0

    assert sum(named() for _ in range(200)) <= 14


def test_false_positives_by_account_give_no_lead_on_other_data():
    pairs = [by_account(seed) for seed in range(30)]
    assert sum(leader(each.f1) != 0 for each in pairs) > 15
    assert sum(leader(each.by_attempt.f1) != 0 for each in pairs) <= 1
    assert leader(by_account(0, (0.02, 0.6)).by_attempt.f1) > 0


def test_an_ordinary_predictor_has_an_estimate_on_a_default_draw():
    table, random = Table(200_000, 250, 500), np.random.default_rng(0)
    for rate in (0.001, 0.005):
        runs = (Model(0.7, rate).answer(table.sample.illicit, random)[0] for _ in range(50))
        assert all(is_steady(table.sample.counts(flags)) for flags in runs)

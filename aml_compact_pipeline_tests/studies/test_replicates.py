"""Drawing counts must be the same experiment as drawing rows."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, ks_2samp

from aml_compact_pipeline.estimation.estimate import estimate
from aml_compact_pipeline.sampling import sampler_named
from aml_compact_pipeline.studies.designs import Plan, by_groups, score_designs
from aml_compact_pipeline.studies.replicates import (
    FixedFlags,
    draw_counts,
    errors,
    errors_and_intervals,
    weighted_f1,
)
from aml_compact_pipeline.studies.settings import StudySettings
from aml_compact_pipeline_tests.studies.scored import make_population


def test_counts_of_two_runs_follow_the_enumeration_of_every_draw():
    label = np.array([1, 0, 0, 0, 0, 0, 0, 0, 0])
    flags = np.array([[1, 1, 1, 0, 0, 1, 0, 0, 0], [0, 1, 0, 1, 0, 1, 1, 0, 0]], bool)
    samples = product(combinations(range(1, 5), 2), combinations(range(5, 9), 1))
    exact = Counter(tuple(run[list(rows)].sum() for run in flags for rows in sample) for sample in samples)
    plan = Plan(np.repeat([0, 1], 4), np.array([2, 1]))
    draws = draw_counts(plan, FixedFlags.of(label, flags), StudySettings(draws=4800))
    seen = Counter(tuple(counts.flagged.ravel()) for counts in draws)
    assert seen.keys() == exact.keys()
    assert chisquare([seen[key] for key in exact], [200 * ways for ways in exact.values()]).pvalue > 0.001


@pytest.mark.parametrize("design", ["banded", "paper"])
def test_a_study_sees_what_real_coresets_and_estimates_would(design):
    population = make_population(3000, 40)
    flags = population.scores["xgboost_1"] > 0.02
    predictor = FixedFlags.of(population.label, flags[None])
    plan = score_designs(population)[design](80)
    draws = draw_counts(plan, predictor, StudySettings(draws=2000))
    line = errors_and_intervals(draws[:300], predictor.f1)[0]

    strata = sampler_named(design).stratify(population.label, population.scores["ensemble"], 0.25)
    coresets = [sampler_named(design).draw(strata, 2, seed) for seed in range(120)]
    real = [
        estimate(cases, flags[cases["row"]].astype(int), interval=line["interval"]).f1 for cases in coresets
    ]
    sampled = coresets[0].query("label == 0").groupby("stratum", observed=True).size()
    assert sorted(sampled) == sorted(plan.sampled)
    assert ks_2samp(np.round([f1.value for f1 in real], 9), weighted_f1(draws).round(9)).pvalue > 0.001
    assert line["width"] == pytest.approx(np.mean([f1.high - f1.low for f1 in real]), rel=0.1)
    assert line["coverage"] >= 0.95


def test_coverage_falls_when_the_truth_is_elsewhere():
    population = make_population()
    predictor = FixedFlags.of(population.label, population.flags("xgboost_1"))
    draws = draw_counts(score_designs(population)["banded"](120), predictor, StudySettings(draws=20))
    assert [line["coverage"] for line in errors_and_intervals(draws, 0.99)] == [0, 0]


def test_errors():
    assert errors(np.array([0.8, 0.1]), 0.5) == pytest.approx(
        {"f1": 0.5, "bias": -0.05, "mae": 0.35, "rmse": 0.125**0.5}
    )


@given(st.integers(2, 60), st.integers(1, 80), st.integers(0, 5))
def test_every_design_gives_each_benign_row_a_chance_within_the_budget(rows, budget, seed):
    population = make_population(rows, 1 + seed % (rows - 1), seed)
    for design in score_designs(population, "terciles", "uniform").values():
        plan = design(budget)
        sizes = np.bincount(plan.stratum)
        assert sizes.sum() == population.benign
        assert plan.sampled.sum() == min(budget, population.benign)
        assert ((plan.sampled >= 1) & (plan.sampled <= sizes)).all()


def test_neyman_allocation_follows_size_times_spread():
    group = np.repeat([0, 1, 2], [1000, 2000, 1000])
    score = np.resize([-1, 1], 4000) * np.array([6, 1, 2])[group]
    assert by_groups(group, score)(100).sampled.tolist() == [60, 20, 20]
    assert by_groups(group)(100).sampled.tolist() == [25, 50, 25]

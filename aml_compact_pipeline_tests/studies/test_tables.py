import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from aml_compact_pipeline.estimation.estimate import estimate
from aml_compact_pipeline.partitions.scores import with_means
from aml_compact_pipeline.sampling import sampler_named
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.studies.budgets import budget_sweep, naive_coreset
from aml_compact_pipeline.studies.logistic import fit_logistic
from aml_compact_pipeline.studies.population import Population
from aml_compact_pipeline.studies.settings import StudySettings
from aml_compact_pipeline.studies.siblings import booster_deviation, held_out_family
from aml_compact_pipeline.studies.walk import TELEPORT, AccountGraph
from aml_compact_pipeline_tests.studies.scored import make_population

POPULATION = make_population()
LABEL = POPULATION.label


def test_the_sweep_ends_exact_at_a_census():
    table = budget_sweep(POPULATION, StudySettings(draws=100, sweep_ratios=(1e6, 0.5)))
    small, census = (table[table["benign_ratio"] == ratio].set_index("design") for ratio in (0.5, 1e6))
    assert (small["cases"].drop("staged") == 90).all() and small["cases"]["staged"] > 90
    assert 0 < small["rmse"]["banded"] < small["rmse"]["uniform"]
    assert census[["cases", "rmse"]].drop_duplicates().to_numpy().tolist() == [[20_000, 0]]
    assert np.allclose(table["f1"], f1_score(LABEL, POPULATION.flags("ensemble")[0]))


def test_the_naive_coreset_agrees_with_samples_of_rows():
    table = naive_coreset(POPULATION, StudySettings(draws=2000))
    line = next(table[table["cases"] > 5000].itertuples())
    flags, rng = POPULATION.flags("ensemble")[0], np.random.default_rng(1)
    errors = []
    for _ in range(400):
        found = rng.choice(flags[LABEL == 1], line.illicit, replace=False).sum()
        false = rng.choice(flags[LABEL == 0], line.cases - line.illicit, replace=False).sum()
        errors.append(2 * found / (found + false + line.illicit) - line.f1)
    assert line.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.15)
    assert line.within_tolerance == pytest.approx(np.mean(np.abs(errors) <= 0.05), abs=0.08)
    assert table["enough"].is_monotonic_increasing
    assert table["within_tolerance"][table["enough"]].min() >= 0.95
    assert table["within_tolerance"][~table["enough"]].iloc[-1] < 0.95


@pytest.mark.parametrize("design", ["staged", "banded"])
def test_a_boosters_deviation_is_that_of_the_released_cases(design):
    table = booster_deviation(POPULATION, CoresetSettings(benign_ratio=2, seed=3), StudySettings(draws=5))
    line = table.set_index(["model", "design"]).loc["xgboost_2", design]
    sampler = sampler_named(design)
    strata = sampler.stratify(LABEL, POPULATION.scores["ensemble"], 0.25).assign(row=POPULATION.row)
    cases, flags = sampler.draw(strata, 2, 3), POPULATION.flags("xgboost_2")[0]
    weighted = estimate(cases, flags[np.isin(POPULATION.row, cases["row"])].astype(int)).f1.value
    assert line["deviation"] == pytest.approx(weighted - f1_score(LABEL, flags))
    assert line["deviation"] != 0


def test_the_held_out_family_is_scored_at_its_own_thresholds_on_the_others_strata():
    population = make_population()
    population.thresholds.update(xgboost_1=0.6, lightgbm=0.1)
    table = held_out_family(population, StudySettings(draws=30, held_out_ratios=(2,)))
    lines = table[table["strata_from"] == "lightgbm"]
    runs = np.array([population.scores["xgboost_1"] >= 0.6, population.scores["xgboost_2"] >= 0.25])
    hard = (population.scores["lightgbm"] >= 0.05) & (LABEL == 0)
    assert np.allclose(lines["f1"], np.mean([f1_score(LABEL, run) for run in runs]))
    assert set(lines["hard_negatives"]) == {hard.sum()}
    assert set(lines["outside_hard"]) == {(runs & ~hard & (LABEL == 0)).sum() / 2}
    assert set(lines["design"]) == {"banded", "paper", "terciles", "uniform"}
    assert table["coverage"].min() >= 0.95


def test_with_three_families_each_is_held_out_from_each_other():
    own = {
        name: POPULATION.scores[name] for name in POPULATION.models("lightgbm") + POPULATION.models("xgboost")
    }
    scores = with_means(own | {"gcpal_1": own["xgboost_1"][::-1]})
    population = Population(POPULATION.row, LABEL, scores, dict.fromkeys(scores, 0.25))
    table = held_out_family(population, StudySettings(draws=10, held_out_ratios=(2,)))
    assert len(set(zip(table["strata_from"], table["predictor"], strict=True))) == 6
    assert np.allclose(table.query("predictor == 'gcpal'")["f1"], f1_score(LABEL, scores["gcpal_1"] >= 0.25))


def test_the_walk_crosses_transfers_as_often_as_pagerank_says():
    source, target = np.array([[0, 0, 0, 0, 3, 5], [1, 2, 3, 3, 4, 6]])
    graph = nx.MultiGraph(list(zip(source, target, strict=True)))
    rank = nx.pagerank(graph, alpha=1 - TELEPORT)
    chance = [sum(rank[end] / graph.degree[end] for end in ends) for ends in zip(source, target, strict=True)]
    crossed = AccountGraph(source, target).stretches(40_000, np.random.default_rng(0))
    assert np.bincount(crossed) / len(crossed) == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize("size", [1, 299, 300])
def test_the_walk_gives_distinct_transfers(size):
    rng = np.random.default_rng(0)
    crossed = AccountGraph(*rng.integers(40, size=(2, 300))).walk(size, rng)
    assert len(crossed) == len(set(crossed) & set(range(300))) == size


def test_the_logistic_fit_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(500, 4))
    label = (matrix @ [2, -1, 0, 0.5] + rng.logistic(size=500) > 0).astype(np.int8)
    peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(matrix, label)
    assert fit_logistic(sparse.csr_array(matrix), label) == pytest.approx(peer.coef_[0], abs=1e-3)

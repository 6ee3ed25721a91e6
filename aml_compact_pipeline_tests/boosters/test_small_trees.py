import json

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

from aml_compact_pipeline.boosters import xgboost_model
from aml_compact_pipeline.boosters.lightgbm_model import predictor
from aml_compact_pipeline.boosters.samples import RowSample, TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.small_trees import SmallTrees


def fit(leaves, missing=False, constant=False):
    random = np.random.default_rng(leaves)
    features = (random.normal(size=(3001, 6)).round(1) * [1, 1e-6, 1e12, 1, 1, 1]).astype(np.float32)
    label = np.sign(features[:, :3]).sum(axis=1) + random.normal(size=3001) > 0
    features[::7, 0] = np.nan if missing else 0
    parameters = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 1, "verbosity": -1}
    return lgb.train(parameters, lgb.Dataset(features * (not constant), label), 20), features


@pytest.mark.parametrize(
    ("leaves", "constant"), [(2, False), (15, False), (32, False), (33, False), (64, False), (15, True)]
)
def test_scores_are_lightgbm_s_own_even_on_a_threshold(leaves, constant):
    booster, features = fit(leaves, constant=constant)
    trees = SmallTrees.of_lightgbm(booster.dump_model())
    splits = trees.on_the_left > 0
    edges = np.resize(features, (3, splits.sum(), 6))
    cuts = trees.threshold[splits]
    for rows, values in zip(edges, (cuts, np.nextafter(cuts, np.inf), np.nan), strict=True):
        rows[np.arange(len(rows)), trees.feature[splits]] = values
    for rows in (features, features[:1], np.concatenate([features[:1], *edges])):
        np.testing.assert_allclose(trees.predict(rows), booster.predict(rows), rtol=1e-14)


@pytest.mark.parametrize(("leaves", "missing"), [(200, False), (15, True)])
def test_other_models_are_left_to_lightgbm(leaves, missing):
    booster, features = fit(leaves, missing)
    assert SmallTrees.of_lightgbm(booster.dump_model()) is None
    assert np.array_equal(predictor(booster)(features), booster.predict(features).astype(np.float32))


@pytest.mark.parametrize(("depth", "small"), [(1, True), (5, True), (12, False)])
def test_scores_are_xgboost_s_own_on_a_threshold_and_where_a_value_is_missing(tmp_path, depth, small):
    _, features = fit(2)
    label = features[:, 0] + np.random.default_rng(0).normal(size=len(features)) > 1
    parameters = {"objective": "binary:logistic", "max_depth": depth, "min_child_weight": 0}
    booster = xgb.train(parameters, xgb.DMatrix(features, label), 20)
    assert (SmallTrees.of_xgboost(json.loads(booster.save_raw("json"))) is not None) == small
    xgboost_model.save(booster, tmp_path / "model.ubj")
    # XGBoost cuts at values that it saw, so the training rows lie on its thresholds.
    rows = np.concatenate([features, np.nextafter(features, -np.inf)])
    rows[::11, 0] = np.nan
    scores = xgboost_model.scorer(tmp_path / "model.ubj", tmp_path)(np.arange(len(rows)), rows)
    np.testing.assert_allclose(scores, booster.inplace_predict(rows), rtol=1e-5)


@pytest.mark.parametrize(("depth", "patience"), [(3, 1), (5, 4), (9, 4)])
def test_training_stops_at_the_tree_where_xgboost_s_own_rule_does(depth, patience):
    def sample(seed):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(1500, 6)).astype(np.float32)
        label = (features[:, 0] * features[:, 1] + rng.normal(size=1500) > 1).astype(np.int8)
        features[rng.random(features.shape) < 0.1] = np.nan
        return RowSample(np.arange(1500), label, rng.uniform(1, 9, 1500), label, features)

    data = TrainingData(sample(0), sample(1), list("abcdef"), [])
    settings = BoosterSettings(
        xgboost_depth=depth, patience=patience, xgboost_positive_weight=2, column_share=1
    )
    opened = xgboost_model.open_data(data)
    ours = xgboost_model.train(data, opened, settings, 7)
    weight, held_out = data.training.loss_weight(2), data.validation
    theirs = xgb.train(
        xgboost_model.parameters(settings, np.average(data.training.label, weights=weight), 7),
        opened[0],
        settings.trees,
        evals=[(xgb.DMatrix(held_out.features, held_out.label, weight=held_out.loss_weight(2)), "held_out")],
        obj=xgboost_model.exact_logistic_loss(data.training.label, weight),
        early_stopping_rounds=patience,
        verbose_eval=False,
    )
    assert 3 < ours.num_boosted_rounds() == theirs.best_iteration + 1 < settings.trees - patience
    kept = theirs[: theirs.best_iteration + 1]
    assert (ours.inplace_predict(held_out.features) == kept.inplace_predict(held_out.features)).all()

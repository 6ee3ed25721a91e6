import lightgbm as lgb
import numpy as np
import pytest

from aml_compact_pipeline.boosters.lightgbm_model import predict
from aml_compact_pipeline.boosters.small_trees import SmallTrees


def fit(leaves, missing=False, constant=False):
    random = np.random.default_rng(leaves)
    features = (random.normal(size=(3001, 6)).round(1) * [1, 1e-6, 1e12, 1, 1, 1]).astype(np.float32)
    label = np.sign(features[:, :3]).sum(axis=1) + random.normal(size=3001) > 0
    features[::7, 0] = np.nan if missing else 0
    parameters = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 1, "verbosity": -1}
    return lgb.train(parameters, lgb.Dataset(features * (not constant), label), 20), features


@pytest.mark.parametrize(("leaves", "constant"), [(2, False), (15, False), (64, False), (15, True)])
def test_scores_are_lightgbm_s_own_even_on_a_threshold(leaves, constant):
    booster, features = fit(leaves, constant=constant)
    trees = SmallTrees.of(booster.dump_model())
    splits = trees.feature >= 0
    edges = np.resize(features, (3, splits.sum(), 6))
    cuts = trees.threshold[splits]
    for rows, values in zip(edges, (cuts, np.nextafter(cuts, np.inf), np.nan), strict=True):
        rows[np.arange(len(rows)), trees.feature[splits]] = values
    for rows in (features, features[:1], np.concatenate([features[:1], *edges])):
        np.testing.assert_allclose(trees.predict(rows), booster.predict(rows), rtol=1e-14)


@pytest.mark.parametrize(("leaves", "missing"), [(200, False), (15, True)])
def test_other_models_are_left_to_lightgbm(leaves, missing):
    booster, features = fit(leaves, missing)
    assert SmallTrees.of(booster.dump_model()) is None
    assert np.array_equal(predict(booster, features), booster.predict(features).astype(np.float32))

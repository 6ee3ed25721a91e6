"""LightGBM, trained so that the number of threads changes no tree."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np

from aml_compact_pipeline.boosters.model import Scorer
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.small_trees import SmallTrees
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import threads

SUFFIX = ".txt"
# LightGBM fails on an empty bag of rows.
_LEAST_BAG = 30


def common_parameters() -> dict[str, Any]:
    return {
        # Column-wise, one thread adds up each histogram, always in the same order.
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads(),
        "max_bin": 127,
        # The bins must not depend on the seed or the settings of the model that first uses them.
        "data_random_seed": 0,
        "feature_pre_filter": False,
        "verbosity": -1,
    }


def open_data(data: TrainingData) -> tuple[lgb.Dataset, lgb.Dataset]:
    """Copies of the bins, since each model sets its own weights."""
    training, validation = (
        each.subset(list(range(each.num_data()))).construct() for each in data.once(_binned)
    )
    return training, validation


def _binned(data: TrainingData) -> tuple[lgb.Dataset, lgb.Dataset]:
    options: dict[str, Any] = {"feature_name": data.features, "params": common_parameters()}
    training = lgb.Dataset(data.training.features, data.training.label, **options)
    validation = lgb.Dataset(data.validation.features, data.validation.label, reference=training, **options)
    return training.construct(), validation.construct()


def train(
    data: TrainingData, binned: tuple[lgb.Dataset, lgb.Dataset], settings: BoosterSettings, seed: int
) -> lgb.Booster:
    training, validation = binned
    # `set_weight` ignores weights that are all 1, which would leave an earlier model's in place.
    training.set_field("weight", data.training.loss_weight(settings.lightgbm_positive_weight))
    validation.set_field("weight", data.validation.loss_weight(settings.lightgbm_positive_weight))
    parameters = {
        "objective": "binary",
        "learning_rate": settings.lightgbm_rate,
        "num_leaves": settings.lightgbm_leaves,
        "bagging_fraction": max(settings.row_share, min(1, _LEAST_BAG / len(data.training.row))),
        "bagging_freq": 1,
        "feature_fraction": settings.column_share,
        "lambda_l2": settings.l2,
        # LightGBM infers a leaf's row count from its Hessian, which weights make meaningless.
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 0.1,
        "max_delta_step": 5,
        "seed": seed,
    }
    return lgb.train(
        common_parameters() | parameters,
        training,
        settings.trees,
        valid_sets=[validation],
        callbacks=[lgb.early_stopping(settings.patience, verbose=False)],
    )


def save(booster: lgb.Booster, path: Path) -> Summary:
    text = booster.model_to_string().replace(f"[num_threads: {threads()}]", "[num_threads: 0]")
    path.write_bytes(text.encode())
    return {"trees": booster.current_iteration()}


def load(path: Path) -> lgb.Booster:
    return lgb.Booster(model_str=path.read_text(encoding="utf-8"))


def predictor(booster: lgb.Booster) -> Callable[[np.ndarray], np.ndarray]:
    trees = SmallTrees.of_lightgbm(booster.dump_model())

    def predict(features: np.ndarray) -> np.ndarray:
        scores = trees.predict(features) if trees else booster.predict(features, num_threads=threads())
        return np.asarray(scores, np.float32)

    return predict


def scorer(path: Path, prepared: Path) -> Scorer:
    predict = predictor(load(path))
    return lambda rows, features: predict(features)

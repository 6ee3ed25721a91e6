"""XGBoost, trained so that the number of threads changes no tree."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb
from scipy.special import expit

from aml_compact_pipeline.boosters.model import Scorer
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.small_trees import SmallTrees
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import threads

SUFFIX = ".ubj"
_BINS = 128
_COMMON = {"objective": "binary:logistic", "tree_method": "hist", "max_bin": _BINS}


def open_data(data: TrainingData) -> tuple[xgb.DMatrix, xgb.DMatrix]:
    """Bins follow the sampled rows unweighted, which makes them finest where the hard rows are."""
    options: dict[str, Any] = {"feature_names": data.features, "max_bin": _BINS, "nthread": threads()}
    training = xgb.QuantileDMatrix(data.training.features, **options)
    # Trees are read from raw values faster than from bins.
    validation = xgb.DMatrix(
        data.validation.features, data.validation.label, feature_names=data.features, nthread=threads()
    )
    return training, validation


def train(
    data: TrainingData, binned: tuple[xgb.DMatrix, xgb.DMatrix], settings: BoosterSettings, seed: int
) -> xgb.Booster:
    training, validation = binned
    weight = data.training.loss_weight(settings.xgboost_positive_weight)
    validation.set_weight(data.validation.loss_weight(settings.xgboost_positive_weight))
    parameters = {
        "base_score": np.average(data.training.label, weights=weight),
        "eta": settings.xgboost_rate,
        "max_depth": settings.xgboost_depth,
        "subsample": settings.row_share,
        "colsample_bytree": settings.column_share,
        "lambda": settings.l2,
        "min_child_weight": 0.1,
        "max_delta_step": 5,
        "eval_metric": "logloss",
    }
    booster = xgb.train(
        _COMMON | parameters | {"seed": seed, "nthread": threads()},
        training,
        settings.trees,
        evals=[(validation, "validation")],
        obj=exact_logistic_loss(data.training.label, weight),
        early_stopping_rounds=settings.patience,
        verbose_eval=False,
    )
    # A slice also drops the recorded loss, whose last digits depend on the threads.
    return booster[: booster.best_iteration + 1]


def fit_pilot(features: np.ndarray, label: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The log-odds of a model small enough to be run on every training row."""
    parameters = {"base_score": label.mean(), "eta": 0.3, "max_depth": 5, "lambda": 10, "max_delta_step": 3}
    booster = xgb.train(
        _COMMON | parameters | {"seed": 0, "nthread": threads()},
        xgb.QuantileDMatrix(features, max_bin=_BINS, nthread=threads()),
        30,
        obj=exact_logistic_loss(label, np.ones(len(label))),
    )
    return _log_odds(booster)


def save(booster: xgb.Booster, path: Path) -> Summary:
    path.write_bytes(booster.save_raw())
    return {"trees": booster.num_boosted_rounds()}


def scorer(path: Path, prepared: Path) -> Scorer:
    log_odds = _log_odds(xgb.Booster({"nthread": 1}, model_file=bytearray(path.read_bytes())))
    return lambda rows, features: expit(log_odds(features))


def _log_odds(booster: xgb.Booster) -> Callable[[np.ndarray], np.ndarray]:
    trees = SmallTrees.of_xgboost(json.loads(booster.save_raw("json")))

    def predict(features: np.ndarray) -> np.ndarray:
        if trees is None:
            return booster.inplace_predict(features, predict_type="margin")
        log_odds = trees.log_odds(features)
        if (lacking := np.isnan(features.max(axis=1))).any():
            log_odds[lacking] = booster.inplace_predict(features[lacking], predict_type="margin")
        return log_odds

    return predict


def exact_logistic_loss(label: np.ndarray, weight: np.ndarray) -> Callable[..., tuple[Any, Any]]:
    """Gradients and Hessians rounded to a grid on which every sum is exact in float64.

    XGBoost adds up each thread's share of a histogram separately. Inexact sums would depend on how the
    rows were shared out, and a near tie between two splits could then go either way.
    """
    step = 2.0 ** (np.ceil(np.log2(weight.sum())) - 51)
    steps = weight / step

    def gradients(log_odds: np.ndarray, _: xgb.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        probability = expit(log_odds.astype(np.float64))
        gradient = np.rint(steps * (probability - label)) * step
        hessian = np.ceil(steps * probability * (1 - probability)) * step
        return gradient, hessian

    return gradients

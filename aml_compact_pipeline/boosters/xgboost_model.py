"""XGBoost, trained so that the number of threads changes no tree."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb
from scipy.special import expit, xlogy

from aml_compact_pipeline.boosters.model import Scorer
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.small_trees import SmallTrees
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import threads

SUFFIX = ".ubj"
_BINS = 128
_COMMON = {"objective": "binary:logistic", "tree_method": "hist", "max_bin": _BINS}


def open_data(data: TrainingData) -> tuple[xgb.DMatrix, np.ndarray]:
    """Bins follow the sampled rows unweighted, which makes them finest where the hard rows are.

    They have no feature names, which XGBoost would compare again for every tree.
    """
    training = xgb.QuantileDMatrix(data.training.features, max_bin=_BINS, nthread=threads())
    return training, np.asfortranarray(data.validation.features)


def parameters(settings: BoosterSettings, prevalence: float, seed: int) -> dict[str, Any]:
    return _COMMON | {
        "base_score": prevalence,
        "eta": settings.xgboost_rate,
        "max_depth": settings.xgboost_depth,
        "subsample": settings.row_share,
        "colsample_bytree": settings.column_share,
        "lambda": settings.l2,
        "min_child_weight": 0.1,
        "max_delta_step": 5,
        "seed": seed,
        "nthread": threads(),
    }


def train(
    data: TrainingData, opened: tuple[xgb.DMatrix, np.ndarray], settings: BoosterSettings, seed: int
) -> xgb.Booster:
    """The validation loss is found here, since XGBoost would read every feature for each new tree."""
    training, validation = opened
    weight, held_out = (
        sample.loss_weight(settings.xgboost_positive_weight) for sample in (data.training, data.validation)
    )
    booster = xgb.Booster(
        parameters(settings, np.average(data.training.label, weights=weight), seed), [training]
    )
    gradients, log_odds = exact_logistic_loss(data.training.label, weight), None
    benign, least, kept = data.validation.label == 0, math.inf, 0
    while (done := booster.num_boosted_rounds()) < (due := min(kept + settings.patience, settings.trees)):
        for tree in range(done, due):
            booster.update(training, tree, gradients)
        for count, add_tree in enumerate(_each_tree(booster[done:due]), done + 1):
            log_odds = add_tree(validation, log_odds)
            # The chance of each row's own label, with XGBoost's precision and floor.
            chance = np.maximum(abs(benign - expit(log_odds)), 1e-16)
            if (loss := -xlogy(held_out, chance).sum()) < least:
                least, kept = loss, count
    booster = booster[:kept]
    booster.feature_names = data.features
    return booster


def fit_pilot(features: np.ndarray, label: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The log-odds of a model small enough to be run on every training row."""
    pilot = {"base_score": label.mean(), "eta": 0.3, "max_depth": 5, "lambda": 10, "max_delta_step": 3}
    booster = xgb.train(
        _COMMON | pilot | {"seed": 0, "nthread": threads()},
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


def _log_odds(booster: xgb.Booster) -> Callable[..., np.ndarray]:
    """A function as `SmallTrees.log_odds` is."""
    if trees := SmallTrees.of_xgboost(json.loads(booster.save_raw("json"))):
        return trees.log_odds
    return lambda features, before=None: booster.inplace_predict(
        features, predict_type="margin", base_margin=before
    )


def _each_tree(booster: xgb.Booster) -> Iterator[Callable[..., np.ndarray]]:
    model = json.loads(booster.save_raw("json"))
    for at in range(booster.num_boosted_rounds()):
        tree = SmallTrees.of_xgboost(model, slice(at, at + 1))
        yield tree.log_odds if tree else _log_odds(booster[at])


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

"""The second model, which names the typology of a flagged row."""

from collections.abc import Callable
from pathlib import Path

import lightgbm as lgb
import numpy as np

from aml_compact_pipeline.boosters import lightgbm_model
from aml_compact_pipeline.boosters.samples import RowSample, TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.stage import Summary

NAME = "typology"
_MODEL, _CLASSES = "typology.txt", "typology.json"
_MOST_ROUNDS = 100


def fit_typology(data: TrainingData, settings: BoosterSettings, out: Path) -> Summary:
    """Save the typologies seen in training and, where there are two or more, a model of them."""
    classes = np.unique(data.training.typology[data.training.typology >= 0])
    write_json(out / _CLASSES, [data.typologies[code] for code in classes])
    if len(classes) < 2:
        return {"typologies": len(classes), "trees": 0}

    def typed(sample: RowSample) -> tuple[np.ndarray, np.ndarray]:
        known = np.isin(sample.typology, classes)
        return sample.features[known], np.searchsorted(classes, sample.typology[known])

    parameters = {
        "objective": "multiclass",
        "num_class": len(classes),
        "learning_rate": 0.1,
        "num_leaves": 15,
        "min_data_in_leaf": 5,
        "feature_fraction": settings.column_share,
        "lambda_l2": 1,
        "seed": settings.seeds[0],
    }
    features, label = typed(data.validation)
    booster = lgb.train(
        lightgbm_model.common_parameters() | parameters,
        lgb.Dataset(*typed(data.training), feature_name=data.features),
        min(settings.trees, _MOST_ROUNDS),
        valid_sets=[lgb.Dataset(features, label)] if len(label) else None,
        callbacks=[lgb.early_stopping(settings.patience, verbose=False)] if len(label) else None,
    )
    lightgbm_model.save(booster, out / _MODEL)
    return {"typologies": len(classes), "trees": booster.num_trees()}


def typology_names(folder: Path) -> list[str]:
    return read_json(folder / _CLASSES)


def load_typology(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """From features to a position in the `typology_names`, or -1 where there are none."""
    if len(names := typology_names(folder)) < 2:
        return lambda features: np.full(len(features), len(names) - 1)
    predict = lightgbm_model.predictor(lightgbm_model.load(folder / _MODEL))
    return lambda features: predict(features).argmax(axis=1)

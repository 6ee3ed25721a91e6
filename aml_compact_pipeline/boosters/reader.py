"""The reader: a small booster that learns the task from what the prompts show."""

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
import pandas as pd

from aml_compact_pipeline.boosters.lightgbm_model import common_parameters
from aml_compact_pipeline.core.metrics import best_threshold, f1

_TREES = 300
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.4,
    "lambda_l2": 5,
    "max_bin": 63,
    "seed": 0,
    # A few thousand cases gain nothing from a second thread.
    "num_threads": 1,
}


@dataclass(frozen=True)
class Reader:
    booster: lgb.Booster
    threshold: float
    validation_f1: float

    @classmethod
    def fit(
        cls,
        features: pd.DataFrame,
        cases: pd.DataFrame,
        validation_features: pd.DataFrame,
        validation: pd.DataFrame,
    ) -> "Reader":
        """Train on the weighted training cases, and take the threshold of best F1 on the validation cases."""
        data = lgb.Dataset(_numeric(features), cases["label"], weight=cases["ht_weight"])
        booster = lgb.train(common_parameters() | _PARAMETERS, data, _TREES)
        label, weight = validation["label"].to_numpy(), validation["ht_weight"].to_numpy()
        scores = _scores(booster, validation_features)
        threshold = best_threshold(label, scores, weight)
        return cls(booster, threshold, f1(label, scores >= threshold, weight))

    def flags(self, features: pd.DataFrame) -> np.ndarray:
        return _scores(self.booster, features) >= self.threshold


def _scores(booster: lgb.Booster, features: pd.DataFrame) -> np.ndarray:
    return np.asarray(booster.predict(_numeric(features), num_threads=1))


def _numeric(features: pd.DataFrame) -> pd.DataFrame:
    """LightGBM matches a category by its name, whichever others a table holds."""
    return features.astype(dict.fromkeys(features.select_dtypes(exclude="category").columns, float))

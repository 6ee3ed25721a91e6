"""The files in which test scores and thresholds are kept."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

SCORES, THRESHOLDS = Path("scores.parquet"), Path("thresholds.json")
# The same scores for the rows that may be drawn for review, if there are any.
UNLABELLED = Path("unlabelled.parquet")
ENSEMBLE = "ensemble"


def family_of(model: str) -> str:
    """`lightgbm` for `lightgbm_42`."""
    return model.rpartition("_")[0]


def with_means(models: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The scores of the ensemble, of each family and of each model: everything that has a threshold."""

    def mean(names: list[str]) -> np.ndarray:
        zero = np.zeros(len(models[names[0]]))
        return sum((models[name] for name in sorted(names)), zero) / len(names)

    families = {family: mean([name for name in models if family_of(name) == family]) for family in FAMILIES}
    return {ENSEMBLE: mean(list(models)), **families, **models}


FAMILIES = ("lightgbm", "xgboost")

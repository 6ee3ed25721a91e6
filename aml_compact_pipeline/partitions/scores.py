"""The files in which test scores and thresholds are kept."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from aml_compact_pipeline.core.ledger import ENSEMBLE as ENSEMBLE

SCORES, THRESHOLDS = Path("scores.parquet"), Path("thresholds.json")
# The same scores for the rows that may be drawn for review, if there are any.
UNLABELLED = Path("unlabelled.parquet")
# And for the alerts that have no outcome.
OPEN = Path("open.parquet")


def family_of(model: str) -> str:
    """`lightgbm` for `lightgbm_42`, and nothing for a name that is no model's."""
    family, _, seed = model.rpartition("_")
    return family if seed.isdecimal() else ""


def families_among(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(family_of, names))))


def with_means(models: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The scores of the ensemble, of each family and of each model: everything that has a threshold."""

    def mean(names: list[str]) -> np.ndarray:
        zero = np.zeros(len(models[names[0]]))
        return sum((models[name] for name in sorted(names)), zero) / len(names)

    families = {
        family: mean([name for name in models if family_of(name) == family])
        for family in families_among(models)
    }
    return {ENSEMBLE: mean(list(models)), **families, **models}

"""Scores of training and validation rows, by which their splits are banded."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from aml_compact_pipeline.boosters import lightgbm_model
from aml_compact_pipeline.boosters.matrices import map_features
from aml_compact_pipeline.boosters.own_scores import given_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.ledger import Ledger


def earlier_own_scores(ledger: Ledger, wanted: np.ndarray, settings: BoosterSettings) -> np.ndarray:
    """By row. One that has no score ranks last among those that the mask marks."""
    scores = given_scores(ledger, settings)
    known = np.isfinite(scores)
    return np.where(known, scores, scores.min(where=known & wanted, initial=0))


def earlier_scores(
    features: Iterable[tuple[Sequence[Path], np.ndarray]], rows: int, models: Path, settings: BoosterSettings
) -> np.ndarray:
    """By row, from files and a mask of their rows. Any scores give sound weights, so one model serves."""
    scorer = lightgbm_model.scorer(models / f"{settings.banding_model}{lightgbm_model.SUFFIX}", models)
    scores = np.zeros(rows, np.float32)
    for files, wanted in features:
        for own, values in map_features(scorer, files, wanted):
            scores[own] = values
    return scores

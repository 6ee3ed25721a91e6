"""Scores of training and validation rows, by which their splits are banded."""

from pathlib import Path

import numpy as np

from aml_compact_pipeline.boosters import lightgbm_model
from aml_compact_pipeline.boosters.matrices import Predict
from aml_compact_pipeline.boosters.own_scores import given_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.ledger import Ledger


def earlier_own_scores(ledger: Ledger, wanted: np.ndarray, settings: BoosterSettings) -> np.ndarray:
    """By row. One that has no score ranks last among those that the mask marks."""
    scores = given_scores(ledger, settings)
    known = np.isfinite(scores)
    return np.where(known, scores, scores.min(where=known & wanted, initial=0))


def banding_scorer(models: Path, settings: BoosterSettings) -> Predict:
    """Any scores give sound weights, so one model serves."""
    scorer = lightgbm_model.scorer(models / f"{settings.banding_model}{lightgbm_model.SUFFIX}", models)
    return lambda rows, features: {"score": scorer(rows, features).astype(np.float32)}

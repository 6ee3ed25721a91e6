"""Scores of training and validation rows, by which their splits are banded."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aml_compact_pipeline.boosters import lightgbm_model
from aml_compact_pipeline.boosters.matrices import stream_features
from aml_compact_pipeline.boosters.own_scores import given_scores, uses_own_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.ledger import Ledger


def earlier_scores(
    ledger: Ledger, wanted: np.ndarray, features: Sequence[Path], models: Path, settings: BoosterSettings
) -> np.ndarray:
    """By row, for those that the mask marks. Any scores give sound weights, so one model is enough."""
    if uses_own_scores(ledger, settings):
        scores = given_scores(ledger, settings)
        known = np.isfinite(scores)
        return np.where(known, scores, scores.min(where=known & wanted, initial=0))
    booster = lightgbm_model.load(models / f"lightgbm_{settings.seeds[0]}{lightgbm_model.SUFFIX}")
    scores = np.zeros(len(wanted))
    for rows, batch in stream_features(features, wanted):
        scores[rows] = lightgbm_model.predict(booster, batch)
    return scores

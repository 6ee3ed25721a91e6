"""A search for booster settings, judged on validation rows alone."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aml_compact_pipeline.boosters.model import model_of
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.errors import require_extra
from aml_compact_pipeline.core.metrics import average_precision

# Each is searched on a log scale, in whole numbers where its ends are.
_RANGES: dict[str, tuple[float, float]] = {
    "row_share": (0.5, 1.0),
    "column_share": (0.1, 1.0),
    "l2": (0.1, 100.0),
    "lightgbm_leaves": (7, 255),
    "lightgbm_rate": (0.02, 0.3),
    "lightgbm_positive_weight": (1.0, 10.0),
    "xgboost_depth": (3, 12),
    "xgboost_rate": (0.02, 0.3),
    "xgboost_positive_weight": (1.0, 10.0),
}


@dataclass(frozen=True)
class Tuned:
    values: dict[str, float]
    trials: int
    before: float
    after: float
    """The validation average precision of the settings given, and of the best found."""


def tune(
    data: TrainingData,
    settings: BoosterSettings,
    seconds: float,
    trials: int | None = None,
    report: Callable[[int, float], None] = lambda trial, precision: None,
) -> Tuned:
    """Try the settings given, then others until `seconds` or `trials` run out. A trial is never cut short."""
    optuna = require_extra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    models = [model_of("lightgbm"), model_of("xgboost")]
    binned = [model.open_data(data) for model in models]
    validation, seed = data.validation, settings.seeds[0]
    given = {name: getattr(settings, name) for name in _RANGES}

    def objective(trial: Any) -> float:
        values = given if trial.number == 0 else {name: _suggest(trial, name) for name in _RANGES}
        trial.set_user_attr("values", values)
        tried = settings.model_copy(update=values)
        scores = []
        with tempfile.TemporaryDirectory() as name:
            for model, bins in zip(models, binned, strict=True):
                model.save(model.train(data, bins, tried, seed), path := Path(name, f"model{model.SUFFIX}"))
                scores.append(model.scorer(path, path.parent)(validation.row, validation.features))
        precision = average_precision(validation.label, np.mean(scores, axis=0), validation.weight)
        report(trial.number + 1, precision)
        return precision

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    deadline = time.monotonic() + seconds
    while not study.trials or (time.monotonic() < deadline and len(study.trials) != trials):
        study.optimize(objective, 1)
    best = max(study.trials, key=lambda trial: trial.value)
    return Tuned(best.user_attrs["values"], len(study.trials), study.trials[0].value, best.value)


def _suggest(trial: Any, name: str) -> float:
    low, high = _RANGES[name]
    if isinstance(low, int):
        return trial.suggest_int(name, low, high, log=True)
    return float(f"{trial.suggest_float(name, low, high, log=True):.3g}")

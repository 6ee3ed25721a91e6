"""Several predictors on the same cases: their scores, and which differences are established."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.intervals import ALPHA, check_interval
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import describe_sample
from aml_compact_pipeline.scoring.predictions import flags_of
from aml_compact_pipeline.scoring.scores import METRICS, score_runs
from aml_compact_pipeline.scoring.wording import difference_statement

_METHOD = ("design", "interval", "confidence", "assumption")
_SHARED = (*_METHOD, "cases", "illicit", "population", "flag_everything", "warnings")
_OWN = (*METRICS, "runs", "run_variation", "non_answers", "typology", "fell_back_to")
# Below this, two means of equal scores differ by rounding alone.
_ROUNDING = 1e-14


def compare_runs(
    cases: pd.DataFrame,
    predictors: dict[str, list[pd.DataFrame]],
    *,
    interval: str | None = None,
    design: str | None = None,
    typologies: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Rank predictors by F1, with a paired interval for every pair. Those intervals hold together."""
    if len(predictors) < 2:
        raise UserError("A comparison needs two predictors or more, each as NAME=FILE. For one, use score.")
    interval = check_interval(interval)
    sample = describe_sample(cases, design)
    scores = {
        name: score_runs(cases, runs, interval=interval, design=design, typologies=typologies)
        for name, runs in predictors.items()
    }
    ranked = sorted(scores, key=lambda name: -scores[name]["f1"]["value"])
    flags = {name: flags_of(cases, runs) for name, runs in predictors.items()}
    answers = {name: Answers(sample.counts(own), own[:, ~sample.illicit]) for name, own in flags.items()}
    pairing = Pairing(sample.codes, np.ones(len(sample.codes)), interval, len(ranked))
    pairs = list(combinations(ranked, 2))

    differences = []
    for first, second in pairs:
        metrics = {name: pairing.difference(name, answers[first], answers[second]) for name in METRICS}
        margin = _run_margin(scores[first], scores[second], ALPHA / len(pairs))
        difference = {
            "first": first,
            "second": second,
            **{name: asdict(metric) for name, metric in metrics.items()},
            "established": metrics["f1"].low > _ROUNDING,
            "run_margin": margin,
        }
        differences.append(difference | {"statement": difference_statement(difference)})
    return {
        **{key: scores[ranked[0]][key] for key in _SHARED},
        "correction": {"method": "bonferroni", "comparisons": len(pairs)},
        "predictors": [{"name": name, **{key: scores[name][key] for key in _OWN}} for name in ranked],
        "differences": differences,
    }


def _run_margin(first: dict[str, Any], second: dict[str, Any], alpha: float) -> float | None:
    """How far new runs could move the F1 difference: half of Welch's interval, over repeated predictors."""
    repeated = [score for score in (first, second) if score["run_variation"]]
    if not repeated:
        return None
    runs = np.array([score["runs"] for score in repeated])
    variance = np.array([score["run_variation"]["f1_sd"] for score in repeated]) ** 2 / runs
    if not variance.any():
        return 0.0
    freedom = variance.sum() ** 2 / (variance**2 / (runs - 1)).sum()
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance.sum())

"""Everything that `score` reports about the runs of one predictor."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.intervals import ALPHA, check_interval, estimate_counts
from aml_compact_pipeline.estimation.sample import Sample, describe_sample
from aml_compact_pipeline.scoring.predictions import flags_of, recorded_predictors
from aml_compact_pipeline.scoring.typology import typology_scores

METRICS = ("precision", "recall", "f1")


def score_runs(
    cases: pd.DataFrame,
    runs: list[pd.DataFrame],
    *,
    interval: str | None = None,
    design: str | None = None,
    typologies: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Score runs that are in the order of `cases`, as `read_runs` gives them. Figures are means over runs."""
    interval = check_interval(interval)
    sample = describe_sample(cases, design)
    sample.check_supports(interval)
    flags = flags_of(cases, runs)
    counts = sample.counts(flags)
    estimate = estimate_counts(counts, interval)
    prevalence = counts.illicit / (counts.illicit + counts.population.sum())
    unweighted = estimate_counts(replace(counts, population=counts.sampled))
    return {
        **{name: asdict(getattr(estimate, name)) for name in METRICS},
        "design": sample.design,
        "interval": interval,
        "confidence": 1 - ALPHA,
        "assumption": estimate.assumption,
        "fell_back_to": estimate.fell_back_to,
        "predictor": next(iter(recorded_predictors(runs)), None),
        "runs": len(runs),
        "cases": len(cases),
        "illicit": counts.illicit,
        "population": sample.rows,
        "precision_lift": {name: float(end / prevalence) for name, end in asdict(estimate.precision).items()},
        "flag_everything": {
            "precision": float(prevalence),
            "recall": 1.0,
            "f1": float(2 * prevalence / (1 + prevalence)),
        },
        "unweighted": {name: getattr(unweighted, name).value for name in METRICS},
        "typology": typology_scores(cases, runs, flags, typologies),
        "average_precision": _average_precision(sample, runs),
        "per_run": _per_run(counts),
        "run_variation": run_variation(counts),
        "non_answers": _non_answers(sample, runs, flags, interval),
        "warnings": sample.warnings,
    }


def run_variation(counts: Counts) -> dict[str, float] | None:
    """The spread of F1 between runs on the same cases. The intervals do not include it."""
    if counts.runs < 2:
        return None
    f1 = counts.curve("f1").by_run(counts.false_positives)
    return {"f1_sd": float(f1.std(ddof=1)), "f1_min": float(f1.min()), "f1_max": float(f1.max())}


def _per_run(counts: Counts) -> list[dict[str, float]]:
    columns = {
        "precision": counts.curve("precision").by_run(counts.false_positives),
        "recall": counts.true_positives / counts.illicit,
        "f1": counts.curve("f1").by_run(counts.false_positives),
        "true_positives": counts.true_positives,
        "false_positives": counts.false_positives,
    }
    return [{name: values[run].item() for name, values in columns.items()} for run in range(counts.runs)]


def _non_answers(
    sample: Sample, runs: list[pd.DataFrame], flags: np.ndarray, interval: str
) -> dict[str, Any] | None:
    """What the result would be if every case without an answer had been answered rightly, or wrongly."""
    missing = np.array([run["prediction"].isna().to_numpy() for run in runs])
    if not missing.any():
        return None
    statuses: Counter[str] = Counter()
    for run, unanswered in zip(runs, missing, strict=True):
        statuses.update(run.reindex(columns=["status"])["status"][unanswered].fillna("empty"))

    def supposing(answer: np.ndarray) -> dict[str, Any]:
        estimate = estimate_counts(sample.counts(np.where(missing, answer, flags)), interval)
        return {name: asdict(getattr(estimate, name)) for name in METRICS}

    return {
        "count": int(missing.sum()),
        "share": float(missing.mean()),
        "by_status": dict(sorted(statuses.items())),
        "best_case": supposing(sample.illicit),
        "worst_case": supposing(~sample.illicit),
    }


def _average_precision(sample: Sample, runs: list[pd.DataFrame]) -> float | None:
    """Weighted, with no interval, and only where every case of every run has a probability."""
    if not all("probability" in run and run["probability"].notna().all() for run in runs):
        return None
    scores = []
    for run in runs:
        _, step = np.unique(-run["probability"].to_numpy(float), return_inverse=True)
        caught = np.bincount(step, sample.illicit)
        precision = caught.cumsum() / np.bincount(step, sample.weights).cumsum()
        scores.append(caught @ precision / caught.sum())
    return float(np.mean(scores))

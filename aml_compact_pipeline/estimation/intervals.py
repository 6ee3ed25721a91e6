"""Precision, recall and F1 with their intervals, from counts by stratum."""

from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.counts import Bounds, Counts, Curve
from aml_compact_pipeline.estimation.envelope import envelope_bounds
from aml_compact_pipeline.estimation.guaranteed import guaranteed_bounds
from aml_compact_pipeline.estimation.model import ASSUMPTION, contradicts_model, model_bounds

INTERVALS = ("guaranteed", "envelope", "model")
ALPHA = 0.05


@dataclass(frozen=True)
class Metric:
    """An estimate and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """What a predictor would score on the whole population. For several runs, the mean over them."""

    precision: Metric
    recall: Metric
    f1: Metric
    design: str
    interval: str
    assumption: str | None = None
    """What the interval takes on trust, if anything."""
    fell_back_to: str | None = None
    """The interval that stands in where the sample contradicts that assumption."""


def check_interval(interval: str | None) -> str:
    """The interval's name. None means the recommended one."""
    if interval is not None and interval not in INTERVALS:
        raise UserError(f"There is no interval {interval!r}. Use one of: {', '.join(INTERVALS)}.")
    return interval or INTERVALS[0]


def estimate_counts(counts: Counts, interval: str | None = None, design: str = "custom") -> Estimate:
    interval = check_interval(interval)
    bounds = false_positive_bounds(counts, interval, ALPHA)
    recall = float(counts.true_positives.mean() / counts.illicit)
    return Estimate(
        precision=_metric(counts.curve("precision"), counts.false_positives, bounds),
        recall=Metric(recall, recall, recall),
        f1=_metric(counts.curve("f1"), counts.false_positives, bounds),
        design=design,
        interval=interval,
        assumption=ASSUMPTION if interval == "model" else None,
        fell_back_to="guaranteed" if _falls_back(counts, interval) else None,
    )


def _falls_back(counts: Counts, interval: str) -> bool:
    """Whether the model interval was asked for and gives way to the guaranteed one."""
    return interval == "model" and bool(counts.partial.any()) and contradicts_model(counts)


def false_positive_bounds(counts: Counts, interval: str, alpha: float, *, by_run: bool = False) -> Bounds:
    """Bounds that all hold with probability 1 − `alpha`, and that contain the estimate."""
    if interval == "envelope":
        bounds = envelope_bounds(counts, alpha)
    elif interval == "guaranteed" or _falls_back(counts, interval):
        bounds = guaranteed_bounds(counts, alpha, by_run=by_run)
    else:
        bounds = model_bounds(counts, alpha)
    estimated = counts.false_positives
    return Bounds(np.minimum(bounds.low, estimated), np.maximum(bounds.high, estimated), bounds.mean_high)


def _metric(curve: Curve, false_positives: np.ndarray, bounds: Bounds) -> Metric:
    value, low = curve.mean(false_positives), curve.mean(bounds.high)
    if bounds.mean_high < bounds.high.mean():
        costs = np.full(len(false_positives), 1 / len(false_positives))
        low = min(value, float(curve.least(bounds, costs, np.array([bounds.mean_high]))[0]))
    return Metric(value, low, curve.mean(bounds.low))

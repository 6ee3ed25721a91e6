"""Precision, recall and F1 with their intervals, from counts by stratum."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.anytime import ANYTIME
from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.cells import LabelCells
from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.sampled_illicit import Box, metric_of
from aml_compact_pipeline.estimation.steadiness import is_steady

# The intervals that need the number of cases to be fixed before any answer is seen.
FIXED_INTERVALS = ("guaranteed", "envelope")
INTERVALS = (*FIXED_INTERVALS, ANYTIME)
ALPHA = 0.05
# Below this, two means of equal scores differ by rounding alone.
ROUNDING = 1e-14

FIXED_LENGTH = (
    "The {} interval holds only if the number of cases was fixed before any answer was seen. "
    "For a run that stopped on its results, use the anytime interval."
)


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
    missed: Metric
    """Illicit rows that it does not flag."""
    illicit: Metric
    """All illicit rows. Only reviews and unknown outcomes make their number uncertain."""
    design: str
    interval: str
    assumption: str | None = None
    """What the interval takes on trust, if anything."""
    failed: int = 0
    """Requests that failed. The intervals allow for either answer to each."""
    steady: bool = True
    """False while a few sampled cases decide precision and F1."""

    def stated(self) -> "Estimate":
        """As users get it: with NaN for a value that is not steady."""
        if self.steady:
            return self
        return replace(self, precision=replace(self.precision, value=nan), f1=replace(self.f1, value=nan))


def choose_interval(asked: str | None, ordered: bool) -> str:
    """The interval's name. None means the one that suits a sample that is `ordered` or not."""
    if asked is not None and asked not in INTERVALS:
        why = ", because it can miss the truth more often than it holds it" * (asked == "model")
        raise UserError(f"There is no interval {asked!r}{why}. Use one of: {', '.join(INTERVALS)}.")
    if asked == ANYTIME and not ordered:
        raise UserError(
            "The anytime interval needs cases of the sequential design. Use the guaranteed interval, or "
            "build with --set coreset.design=sequential."
        )
    return asked or (ANYTIME if ordered else INTERVALS[0])


def estimate_counts(counts: Counts, interval: str | None = None, design: str = "custom") -> Estimate:
    interval = choose_interval(interval, counts.trail is not None)
    if counts.cells:
        return _with_sampled_illicit(counts, counts.cells, interval, design)
    bounds = false_positive_bounds(counts, interval, ALPHA)
    value, low, high = (float(each.found.mean()) for each in (counts, counts.worst, counts.best))
    stoppable = counts.known_false_positives is None and counts.trail and interval != ANYTIME
    return Estimate(
        precision=_metric("precision", counts, bounds),
        recall=Metric(*(found / max(counts.illicit, 1) for found in (value, low, high))),
        f1=_metric("f1", counts, bounds),
        missed=Metric(*(counts.illicit - found for found in (value, high, low))),
        illicit=Metric(*[float(counts.illicit)] * 3),
        design=design,
        interval=interval,
        assumption=FIXED_LENGTH.format(interval) if stoppable else None,
        failed=counts.failed_requests,
        steady=is_steady(counts),
    )


def _with_sampled_illicit(counts: Counts, cells: LabelCells, interval: str, design: str) -> Estimate:
    box, missed = Box.of(cells, interval, ALPHA), counts.illicit - counts.found

    def mean(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Metric:
        value, low, high = (float(np.mean(each)) for each in (values, lows, highs))
        # With no sampling error, the ends differ from the estimate by rounding alone.
        return (
            Metric(value, value, value) if low == high else Metric(value, min(low, value), max(high, value))
        )

    def metric(name: str) -> Metric:
        return mean(metric_of(name, counts.found, missed, counts.false_positives), *box.ends(name))

    rows = np.array([counts.illicit])
    least, most = (box.found.low + box.missed.low).max(), (box.found.high + box.missed.high).min()
    return Estimate(
        precision=metric("precision"),
        recall=metric("recall"),
        f1=metric("f1"),
        missed=mean(missed, box.missed.low, box.missed.high),
        illicit=mean(rows, rows, rows) if cells.counted else mean(rows, least, most),
        design=design,
        interval=interval,
        failed=counts.failed_requests,
        steady=is_steady(counts),
    )


def _metric(name: str, counts: Counts, bounds: Bounds) -> Metric:
    value, worst = counts.curve(name).mean(counts.false_positives), counts.worst.curve(name)
    low = worst.mean(bounds.high)
    if bounds.mean_high < bounds.high.mean():
        costs = np.full(counts.runs, 1 / counts.runs)
        low = float(worst.least(bounds, costs, np.array([bounds.mean_high]))[0])
    return Metric(value, min(value, low), max(value, counts.best.curve(name).mean(bounds.low)))

"""Precision, recall and F1 with their intervals, from counts by stratum."""

from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.anytime import Trail
from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.envelope import envelope_bounds
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE, guaranteed_bounds
from aml_compact_pipeline.estimation.model import ASSUMPTION, contradicts_model, model_bounds

# The intervals that need the number of cases to be fixed before any answer is seen.
FIXED_INTERVALS = ("guaranteed", "envelope", "model")
ANYTIME = "anytime"
INTERVALS = (*FIXED_INTERVALS, ANYTIME)
ALPHA = 0.05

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
    design: str
    interval: str
    assumption: str | None = None
    """What the interval takes on trust, if anything."""
    fell_back_to: str | None = None
    """The interval that stands in where the sample contradicts that assumption."""
    failed: int = 0
    """Requests that failed. The intervals allow for either answer to each."""


def check_interval(interval: str | None) -> str:
    """The interval's name. None means the recommended one."""
    if interval is not None and interval not in INTERVALS:
        raise UserError(f"There is no interval {interval!r}. Use one of: {', '.join(INTERVALS)}.")
    return interval or INTERVALS[0]


def choose_interval(asked: str | None, sequential: bool) -> str:
    """The interval's name. None means the recommended one for a sample that is `sequential` or not."""
    if asked == ANYTIME and not sequential:
        raise UserError(
            "The anytime interval needs cases of the sequential design. Use the guaranteed interval, or "
            "build with --set coreset.design=sequential."
        )
    return ANYTIME if asked is None and sequential else check_interval(asked)


def estimate_counts(counts: Counts, interval: str | None = None, design: str = "custom") -> Estimate:
    interval = choose_interval(interval, counts.trail is not None)
    bounds = false_positive_bounds(counts, interval, ALPHA)
    recall = (each.found.mean() / counts.illicit for each in (counts, counts.worst, counts.best))
    assumptions = []
    if counts.known_false_positives is None:
        if counts.trail and interval != ANYTIME:
            assumptions.append(FIXED_LENGTH.format(interval))
        if interval == "model":
            assumptions.append(ASSUMPTION)
    return Estimate(
        precision=_metric("precision", counts, bounds),
        recall=Metric(*map(float, recall)),
        f1=_metric("f1", counts, bounds),
        design=design,
        interval=interval,
        assumption=" ".join(assumptions) or None,
        fell_back_to="guaranteed" if _falls_back(counts.worst, interval) else None,
        failed=counts.failed,
    )


def _falls_back(counts: Counts, interval: str) -> bool:
    """Whether the model interval was asked for and gives way to the guaranteed one."""
    return interval == "model" and counts.is_estimated and contradicts_model(counts)


def false_positive_bounds(
    counts: Counts, interval: str, alpha: float, *, by_run: bool = False, upper_share: float = UPPER_SHARE
) -> Bounds:
    """Bounds that all hold with probability 1 − `alpha`, and that contain the estimate.

    They hold whatever the failed cases' answers are, since one more flag never lowers a bound.
    """
    best, worst = counts.best, counts.worst
    if not counts.is_estimated:
        return Bounds(best.false_positives, worst.false_positives)
    if _falls_back(worst, interval):
        interval = "guaranteed"

    def fixed(each: Counts) -> Bounds:
        if interval == "guaranteed":
            return guaranteed_bounds(each, alpha, by_run=by_run, upper_share=upper_share)
        return envelope_bounds(each, alpha) if interval == "envelope" else model_bounds(each, alpha)

    if interval == ANYTIME and counts.trail:
        below = above = _anytime_bounds(counts.trail, alpha, by_run, upper_share)
    else:
        below = fixed(best)
        above = fixed(worst) if counts.failures else below
    low, high = np.minimum(below.low, best.false_positives), np.maximum(above.high, worst.false_positives)
    return Bounds(low, high, above.mean_high)


def _anytime_bounds(trail: Trail, alpha: float, by_run: bool, upper_share: float) -> Bounds:
    runs, schedule = len(trail.flags), trail.schedule
    low = np.concatenate([trail.fewest(run, (1 - upper_share) * alpha / runs) for run in range(runs)])
    if by_run or runs == 1:
        high = [trail.most(slice(run, run + 1), upper_share * alpha / runs) for run in range(runs)]
        return Bounds(low, np.concatenate(high))
    possible = trail.possible.sum(axis=1) + schedule.population.sum() - len(schedule.zone)
    return Bounds(low, possible, trail.most(slice(None), upper_share * alpha)[0])


def _metric(name: str, counts: Counts, bounds: Bounds) -> Metric:
    value, worst = counts.curve(name).mean(counts.false_positives), counts.worst.curve(name)
    low = worst.mean(bounds.high)
    if bounds.mean_high < bounds.high.mean():
        costs = np.full(counts.runs, 1 / counts.runs)
        low = float(worst.least(bounds, costs, np.array([bounds.mean_high]))[0])
    return Metric(value, min(value, low), max(value, counts.best.curve(name).mean(bounds.low)))

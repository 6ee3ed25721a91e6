"""Bounds on the flagged rows of a population, by whichever interval is asked for."""

import numpy as np

from aml_compact_pipeline.estimation.anytime import ANYTIME, Trail
from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.envelope import envelope_bounds
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE, guaranteed_bounds


def false_positive_bounds(
    counts: Counts, interval: str, alpha: float, *, by_run: bool = False, upper_share: float = UPPER_SHARE
) -> Bounds:
    """Bounds that all hold with probability 1 − `alpha`, and that contain the estimate.

    They hold whatever the failed cases' answers are, since one more flag never lowers a bound.
    """
    best, worst, alpha = counts.best, counts.worst, alpha * counts.alpha_share
    if not counts.is_estimated:
        return Bounds(best.false_positives, worst.false_positives)

    def fixed(each: Counts) -> Bounds:
        if interval == "guaranteed":
            return guaranteed_bounds(each, alpha, by_run=by_run, upper_share=upper_share)
        return envelope_bounds(each, alpha)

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

"""How well probabilities rank the population's rows, and whether they mean what they say."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aml_compact_pipeline.core.metrics import average_precision, precision_recall
from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.census import MAYBE, Lines
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.sampled_illicit import Box

BUDGETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
"""Shares of all rows that may be alerted."""

_BANDS = (0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
# More thresholds follow the curve more closely, but each gets a smaller share of alpha.
_THRESHOLDS = 12
_RECALL_STEPS = 500
_LAST, _FIRST = -np.inf, np.inf


@dataclass(frozen=True)
class CurvePoint:
    """What flagging each case with at least this probability gives. A case with none comes last, as None."""

    threshold: float | None
    precision: float
    recall: float


@dataclass(frozen=True)
class BudgetRecall:
    share: float
    alerts: int
    recall: Metric


@dataclass(frozen=True)
class CalibrationBand:
    low: float
    high: float
    cases: int
    rows: float
    predicted: float
    """The mean probability of the rows in the band."""
    observed: float
    """The share of them that are illicit."""


@dataclass(frozen=True)
class Calibration:
    """Weighted estimates without an interval, over the answers that have a probability, in all runs."""

    bands: list[CalibrationBand]
    brier: float
    expected_error: float
    mean_probability: float
    prevalence: float


@dataclass(frozen=True)
class Ranking:
    """Figures are means over runs, and all their intervals hold at once."""

    points: list[list[CurvePoint]]
    """For each run, the precision–recall curve at each threshold that finds another illicit case."""
    average_precision: Metric
    budgets: list[BudgetRecall]
    calibration: Calibration | None
    """None where the scores are no probabilities."""
    without_probability: int


def rank(
    sample: Sample,
    probabilities: np.ndarray,
    interval: str,
    failed: np.ndarray | None = None,
    by_line: np.ndarray | None = None,
) -> Ranking:
    """`probabilities` is runs × cases, with at least one number. A case with NaN ranks last.

    The estimates leave out a case whose request `failed`, and the intervals allow it to rank anywhere. So
    they do a row of unknown outcome, unless its score is among those `by_line` of the census.
    """
    failed = np.zeros(probabilities.shape, bool) if failed is None else failed
    scores, illicit = np.where(np.isnan(probabilities), _LAST, probabilities), sample.illicit
    shares = [share for share in BUDGETS if share * sample.all_rows >= 1]
    alerts = np.array([round(share * sample.all_rows) for share in shares])
    weights = np.array([answered_weights(sample, run) for run in failed])
    answered = [
        (illicit[own > 0], run[own > 0], own[own > 0]) for run, own in zip(scores, weights, strict=True)
    ]
    outside = sample.census.outside
    others = (
        (np.zeros(0), np.zeros(0)) if by_line is None else (by_line[outside], sample.census.rows[outside])
    )
    values = np.mean([_estimates(*run, alerts, *others) for run in answered], axis=0)
    if sample.illicit_sampled:
        ends = [
            _sampled_ends(sample, *run, by_line, interval, alerts, ALPHA / len(scores))
            for run in zip(scores, failed, strict=True)
        ]
        lows, highs = np.mean(ends, axis=0)
    else:
        worst = np.where(failed, np.where(illicit, _LAST, _FIRST), scores)
        best = np.where(failed, np.where(illicit, _FIRST, _LAST), scores)
        lows, highs = (
            _ends(sample, worst, interval, alerts, lower=True),
            _ends(sample, best, interval, alerts, lower=False),
        )
    lows, highs = np.minimum(lows, values), np.maximum(highs, values)
    metrics = [Metric(*figures) for figures in zip(*np.array([values, lows, highs]).tolist(), strict=True)]
    return Ranking(
        points=[_points(*run) for run in answered],
        average_precision=metrics[0],
        budgets=[BudgetRecall(*each) for each in zip(shares, alerts.tolist(), metrics[1:], strict=True)],
        calibration=_calibration(sample, probabilities, weights),
        without_probability=int(np.isnan(probabilities).sum()),
    )


def answered_weights(sample: Sample, failed: np.ndarray) -> np.ndarray:
    """By case. The answered cases of a stratum stand for its failed ones, or else those of its class do."""
    weights, stratum = sample.weights, 2 * sample.strata_codes + sample.illicit
    kept = weights * ~failed
    for group in (stratum, sample.illicit.astype(int)):
        whole, left = (np.bincount(group, each)[group] for each in (weights, kept))
        kept = kept * np.divide(whole, left, out=np.ones(len(kept)), where=left > 0)
    return np.where(left > 0, kept, weights)


def _points(illicit: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[CurvePoint]:
    curve = precision_recall(illicit, scores, weights)
    rises = np.diff(curve.recall, prepend=0) > 0
    return [
        CurvePoint(None if cut == _LAST else cut, precision, recall)
        for cut, precision, recall in np.array(curve)[:, rises].T.tolist()
    ]


def _estimates(
    illicit: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    alerts: np.ndarray,
    other_scores: np.ndarray,
    other_rows: np.ndarray,
) -> np.ndarray:
    """Average precision, then recall at each budget. A budget that ends in a tie takes its fair share.

    The other rows have no outcome, but use up the budget like any.
    """
    every = np.r_[scores, other_scores]
    cuts, caught = np.unique(every)[::-1], np.r_[weights * illicit, 0 * other_rows]
    flagged, found = (np.r_[0, _at_least(every, cuts, each)] for each in (np.r_[weights, other_rows], caught))
    recalls = np.interp(alerts, flagged, found / found[-1])
    return np.r_[average_precision(illicit, scores, weights), recalls]


def _ends(sample: Sample, runs: np.ndarray, interval: str, alerts: np.ndarray, *, lower: bool) -> np.ndarray:
    """One end of the interval of each of `_estimates`.

    False positives are bounded at a few thresholds at once. Those come from the illicit cases, a census, so
    they do not depend on the draw. Unsampled false positives only grow as the threshold falls, which carries
    each bound to the thresholds in between.
    """
    illicit, levels = sample.illicit, np.linspace(0, 1, _THRESHOLDS + 1)[:-1]
    grids = [np.unique(np.quantile(scores[illicit], levels, method="lower")) for scores in runs]
    flags = np.vstack([scores >= grid[:, None] for scores, grid in zip(runs, grids, strict=True)])
    bounds = false_positive_bounds(sample.counts(flags), interval, ALPHA, by_run=True)
    unseen = np.maximum((bounds.high if lower else bounds.low) - flags[:, ~illicit].sum(axis=1), 0)
    by_run = np.split(unseen, np.cumsum([len(grid) for grid in grids])[:-1])
    ends = []
    for scores, grid, hidden in zip(runs, grids, by_run, strict=True):
        cuts = np.unique(scores[illicit])[::-1]
        if lower:
            hidden = np.minimum.accumulate(hidden)[np.searchsorted(grid, cuts, side="right") - 1]
        else:
            hidden = np.r_[np.maximum.accumulate(hidden[::-1])[::-1], 0][np.searchsorted(grid, cuts)]
        found = _at_least(scores, cuts, illicit)
        flagged = found + _at_least(scores, cuts, ~illicit) + hidden
        area = np.diff(found, prepend=0) @ (found / flagged)
        paid = np.searchsorted(flagged, alerts, side="right")
        within = np.r_[0, found][paid]
        if not lower:
            # What is left of the budget may go to illicit cases of the next threshold.
            spare = alerts - np.r_[0, flagged][paid]
            within = np.minimum(within + spare, np.r_[found, found[-1]][paid])
        ends.append(np.r_[area, within] / found[-1])
    return np.mean(ends, axis=0)


def _sampled_ends(
    sample: Sample,
    scores: np.ndarray,
    failed: np.ndarray,
    by_line: np.ndarray | None,
    interval: str,
    alerts: np.ndarray,
    alpha: float,
) -> np.ndarray:
    """Both ends of the interval of each of `_estimates`, for one run, where illicit rows are sampled.

    The thresholds must not depend on the draw. They come from cases that were certain, or else are fixed.
    """
    strata = sample.stratification
    certain = scores[(strata.sampled == strata.population)[strata.codes] & sample.illicit & ~failed]
    levels = np.linspace(0, 1, _THRESHOLDS + 1)[:-1]
    grid = np.unique(np.quantile(certain, levels, method="lower") if len(certain) else _BANDS)[::-1]
    # A census may round a score down to that of a case, so it answers only for thresholds that a case has.
    lines = [Lines(MAYBE if by_line is None or not len(certain) else by_line >= cut) for cut in grid]
    box = Box.joined(
        Box.of(sample.cells(scores[None] >= cut, failed[None], lines=each), interval, alpha / len(grid))
        for cut, each in zip(grid, lines, strict=True)
    )
    flagged = np.array([sample.census.tally(each.flagged) for each in lines]).sum(axis=(2, 3)).T
    low, high = box.ends("recall")
    fewest, most = (box.found.low + box.missed.low).max(), (box.found.high + box.missed.high).min()

    # Average precision is the area under precision by recall, here in steps that each take their worst end.
    steps = np.linspace(0, 1, _RECALL_STEPS + 1)[:, None]
    reached, passed = low >= steps[1:], high <= steps[:-1]
    found, false = steps[:-1, 0] * fewest, np.where(reached, box.false.high, sample.all_rows).min(axis=1)
    least_area = np.mean(found / np.maximum(found + false, 1))
    found, false = np.where(reached, box.found.high, most).min(axis=1), (passed * box.false.low).max(axis=1)
    most_area = np.mean(found / np.maximum(found + false, 1))

    within = np.minimum(box.found.high + box.false.high, flagged[1]) <= alerts[:, None]
    beyond = np.maximum(box.found.low + box.false.low, flagged[0]) >= alerts[:, None]
    most_recall = np.minimum(np.where(beyond, high, 1).min(axis=1), alerts / max(fewest, 1))
    return np.array([np.r_[least_area, (within * low).max(axis=1)], np.r_[most_area, most_recall]])


def _at_least(scores: np.ndarray, cuts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each cut, the total weight of the cases that score at least that."""
    order = np.argsort(-scores, kind="stable")
    return np.cumsum(weights[order])[np.searchsorted(-scores[order], -cuts, side="right") - 1]


def _calibration(sample: Sample, probabilities: np.ndarray, weights: np.ndarray) -> Calibration:
    _, case = given = np.nonzero(~np.isnan(probabilities) & (weights > 0))
    said, illicit, weight = probabilities[given], sample.illicit[case], weights[given]
    band = np.digitize(said, _BANDS[1:-1])
    bands = [
        CalibrationBand(
            low=low,
            high=high,
            cases=len(np.unique(case[inside])),
            rows=float(weight[inside].sum() / len(probabilities)),
            predicted=float(np.average(said[inside], weights=weight[inside])),
            observed=float(np.average(illicit[inside], weights=weight[inside])),
        )
        for number, (low, high) in enumerate(pairwise(_BANDS))
        if (inside := band == number).any()
    ]
    gaps = [abs(each.predicted - each.observed) for each in bands]
    return Calibration(
        bands=bands,
        brier=float(np.average((said - illicit) ** 2, weights=weight)),
        expected_error=float(np.average(gaps, weights=[each.rows for each in bands])),
        mean_probability=float(np.average(said, weights=weight)),
        prevalence=float(np.average(illicit, weights=weight)),
    )

"""Precision, recall and decision thresholds of weighted scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class PrecisionRecall(NamedTuple):
    """What flagging `score >= cut` gives, for each distinct score from the highest down."""

    cut: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


def precision_recall(
    label: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None
) -> PrecisionRecall:
    # Only a sum of weights could depend on the order of tied rows.
    order = np.argsort(-score, kind=None if weight is None else "stable")
    score = score[order]
    weight = np.ones(len(order)) if weight is None else weight[order]
    last_of_tie = np.append(score[1:] != score[:-1], True)
    found = np.cumsum(weight * label[order])[last_of_tie]
    return PrecisionRecall(score[last_of_tie], found / np.cumsum(weight)[last_of_tie], found / found[-1])


def average_precision(label: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> float:
    curve = precision_recall(label, score, weight)
    return float(np.sum(np.diff(curve.recall, prepend=0) * curve.precision))


def best_threshold(label: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The threshold of highest F1, halfway between the last score flagged and the next."""
    cut, precision, recall = precision_recall(label, score, weight)
    best = int(np.argmax(precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)))
    below = cut[min(best + 1, len(cut) - 1)]
    # In the scores' own type, so that a comparison in float32 and one in float64 flag the same rows.
    halfway = cut[best] / 2 + below / 2
    return float(halfway if halfway > below else cut[best])


def f1(label: np.ndarray, flagged: np.ndarray, weight: np.ndarray | float = 1.0) -> float:
    illicit = label == 1
    cells = (illicit & flagged, illicit & ~flagged, ~illicit & flagged)
    totals = (np.sum(weight * cell) if np.ndim(weight) else weight * np.count_nonzero(cell) for cell in cells)
    return float(f1_of_counts(*totals))


def f1_of_counts(found: ArrayLike, missed: ArrayLike, false: ArrayLike) -> np.ndarray:
    """From counts or weighted totals of rows. It is 0 where no illicit row is found."""
    doubled = 2 * np.asarray(found)
    return doubled / np.maximum(doubled + missed + false, np.finfo(float).tiny)


def kendall_tau(first: ArrayLike, second: ArrayLike) -> float:
    """Tau-b of a few values, which vary in both. scipy's would cost each score half a second to import."""
    a, b = (np.triu(np.sign(np.subtract.outer(each, each))) for each in (first, second))
    return float(np.clip((a * b).sum() / np.sqrt((a * a).sum()) / np.sqrt((b * b).sum()), -1, 1))


def unscored_last(score: np.ndarray, threshold: float = np.inf) -> np.ndarray:
    """With a number in place of each missing score, which ranks last and lies below the threshold."""
    known = np.isfinite(score)
    lowest = score.min(where=known, initial=min(threshold, np.finfo(score.dtype).max))
    return np.where(known, score, np.nextafter(lowest, -np.inf))

"""Repeated draws of a design, and how far their estimates fall from the truth.

An estimate depends on a draw only through the flagged cases of each stratum. Those counts have a known
distribution, so they are drawn directly, at a cost that does not grow with the population.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.estimation import FIXED_INTERVALS, Counts, estimate_counts
from aml_compact_pipeline.studies.designs import Plan
from aml_compact_pipeline.studies.settings import StudySettings

# Rounding must not count as a miss when an interval ends on the truth.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class FixedFlags:
    """The fixed answers of one or more runs. Benign rows that the same runs flag are of one kind."""

    kind: np.ndarray
    """By benign row."""
    flagged_by: np.ndarray
    """Kinds × runs."""
    true_positives: np.ndarray
    false_positives: np.ndarray
    illicit: int
    f1: float
    """On the whole population; the mean over runs."""

    @classmethod
    def of(cls, label: np.ndarray, flags: np.ndarray) -> "FixedFlags":
        """`flags` is runs × rows."""
        benign = flags[:, label == 0]
        kind = np.zeros(benign.shape[1], np.int64)
        for run in benign:
            kind = pd.factorize(2 * kind + run)[0]
        flagged_by = np.empty((kind.max() + 1, len(flags)), np.int64)
        flagged_by[kind] = benign.T
        truth = float(np.mean([f1(label, run) for run in flags]))
        caught = flags[:, label == 1].sum(axis=1)
        return cls(kind, flagged_by, caught, benign.sum(axis=1), int(label.sum()), truth)


def draw_counts(plan: Plan, predictor: FixedFlags, settings: StudySettings) -> list[Counts]:
    """What each draw shows. All runs are scored on the same cases, as they are on a release."""
    rng = np.random.default_rng(settings.seed)
    shape = len(plan.sampled), len(predictor.flagged_by)
    cell = plan.stratum.astype(np.int64) * shape[1] + predictor.kind
    rows = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)
    by_stratum = [
        rng.multivariate_hypergeometric(kinds, sampled, settings.draws) @ predictor.flagged_by
        for kinds, sampled in zip(rows, plan.sampled, strict=True)
    ]
    population = rows.sum(axis=1)
    return [
        Counts(
            population,
            plan.sampled,
            flagged,
            predictor.true_positives,
            predictor.illicit,
            alpha_share=plan.alpha_share,
        )
        for flagged in np.stack(by_stratum, axis=-1)
    ]


def weighted_f1(draws: list[Counts]) -> np.ndarray:
    return np.array([counts.curve("f1").mean(counts.false_positives) for counts in draws])


def errors(estimates: np.ndarray, truth: float) -> dict[str, float]:
    error = np.where(np.abs(estimates - truth) > _ROUNDING, estimates - truth, 0)
    return {
        "f1": truth,
        "bias": float(error.mean()),
        "mae": float(np.abs(error).mean()),
        "rmse": float(np.sqrt(np.mean(error**2))),
    }


def errors_and_intervals(draws: list[Counts], truth: float) -> list[dict[str, float | str]]:
    """A line for each interval, with its coverage and mean width."""
    distinct: dict[bytes, list[Counts]] = {}
    for counts in draws:
        distinct.setdefault(counts.flagged.tobytes(), []).append(counts)
    times = [len(same) for same in distinct.values()]
    of_estimate = errors(weighted_f1(draws), truth)
    lines: list[dict[str, float | str]] = []
    for interval in FIXED_INTERVALS:
        metrics = [estimate_counts(same[0], interval).f1 for same in distinct.values()]
        low, high = np.array([(metric.low, metric.high) for metric in metrics]).T
        coverage = np.average((low - _ROUNDING <= truth) & (truth <= high + _ROUNDING), weights=times)
        width = np.average(high - low, weights=times)
        lines.append({"interval": interval, **of_estimate, "coverage": coverage, "width": width})
    return lines

"""Shares of a plain sample, and paired differences between them, where some outcomes may be unknown."""

from math import nan

import numpy as np
from scipy.special import betainc, betaincinv

from aml_compact_pipeline.estimation.intervals import ALPHA, Metric


def share_of(sure: float, unknown: float, size: float, alpha: float = ALPHA) -> Metric:
    """Clopper and Pearson's interval, with the `unknown` counted against each end. The value omits them."""
    most = sure + unknown
    return Metric(
        sure / (size - unknown) if size > unknown else nan,
        float(betaincinv(sure, size - sure + 1, alpha / 2)) if sure > 0 else 0.0,
        float(betaincinv(most + 1, size - most, 1 - alpha / 2)) if most < size else 1.0,
    )


def exceeds(differences: np.ndarray, alpha: float) -> bool:
    """McNemar's exact test, one-sided: whether paired differences of 1 are likelier than those of -1."""
    more, fewer = _discordant(differences)
    return bool(more > 0 and betainc(more, fewer + 1, 0.5) <= alpha)


def most_excess(differences: np.ndarray, alpha: float) -> float:
    """An upper bound on the mean of paired differences."""
    more, fewer = (share_of(each, 0, len(differences), alpha) for each in _discordant(differences))
    return more.high - fewer.low


def _discordant(differences: np.ndarray) -> tuple[float, float]:
    return float(differences.clip(min=0).sum()), float(-differences.clip(max=0).sum())

"""Agreement between raters, beyond chance."""

import numpy as np
from numpy.typing import ArrayLike


def cohen_kappa(first: ArrayLike, second: ArrayLike) -> float | None:
    """Cohen (1960), for two raters' ratings of the same items. None where it is undefined."""
    a, b = np.asarray(first), np.asarray(second)
    if not len(a):
        return None
    chance = sum(np.mean(a == category) * np.mean(b == category) for category in np.unique(a))
    return _beyond(np.mean(a == b), chance)


def fleiss_kappa(ratings: ArrayLike) -> float | None:
    """Fleiss (1971), with a row per item and a column per rater. None where it is undefined."""
    table = np.asarray(ratings)
    items, raters = table.shape
    if not items or raters < 2:
        return None
    counts = np.stack([(table == category).sum(axis=1) for category in np.unique(table)], axis=1)
    observed = (counts * (counts - 1)).sum() / (items * raters * (raters - 1))
    return _beyond(observed, ((counts.sum(axis=0) / table.size) ** 2).sum())


def _beyond(observed: float, chance: float) -> float | None:
    # Raters who all give one rating throughout agree by chance alone, and kappa is 0/0.
    return None if chance == 1 else float((observed - chance) / (1 - chance))

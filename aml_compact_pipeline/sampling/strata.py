"""What the designs' strata have in common."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError

ILLICIT = "illicit"
TOP = "top_scores"
# Joins the first and last of several strata that a tiny budget samples as one.
THROUGH = ".."
# The key in a drawn table's `attrs` that holds how many rows it was drawn from.
DRAWN_FROM = "drawn_from"
# 15% of the default benign budget, which is twice the illicit count.
_TOP_PER_ILLICIT = 0.3


def top_size(illicit: int) -> int:
    """How many of the highest benign scores make the stratum `TOP`."""
    return math.ceil(_TOP_PER_ILLICIT * illicit - 0.5) or 1


def absent_among(names: list[str], strata: Iterable[str], *, below: bool) -> list[str]:
    """The `names` that none of `strata` covers: above the lowest of them, or `below` it too."""
    parts = (name.split(THROUGH) for name in strata)
    spans = ([names.index(end) for end in ends] for ends in parts if set(ends) <= set(names))
    covered = {at for ends in spans for at in range(min(ends), max(ends) + 1)}
    return [
        name for at, name in enumerate(names) if at not in covered and (below or at < max(covered, default=0))
    ]


def checked_rows(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if (
        isinstance(labels, pd.Series)
        and isinstance(scores, pd.Series)
        and not labels.index.equals(scores.index)
    ):
        raise UserError(
            "Labels and scores are paired by position, and these two Series have different indexes. "
            "Use scores.reindex(labels.index), or scores.to_numpy() if they are in one order already."
        )
    try:
        label, score = np.asarray(labels, np.float64), np.asarray(scores, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"Labels and scores must be numbers: {error}.") from error
    if label.ndim != 1 or label.shape != score.shape:
        raise UserError(
            f"The labels have shape {label.shape} and the scores {score.shape}. Give one of each per row."
        )
    if (wrong := np.flatnonzero((label != 0) & (label != 1))).size:
        raise UserError(f"Row {wrong[0]} has the label {label[wrong[0]]:g}. Use 1 for illicit, 0 for benign.")
    if (wrong := np.flatnonzero(~np.isfinite(score))).size:
        raise UserError(f"Row {wrong[0]} has the score {score[wrong[0]]}. Give every row a finite score.")
    if not label.any():
        raise UserError("No row is illicit, so recall and F1 would mean nothing. Give rows with label 1 too.")
    return label.astype(np.int8), score

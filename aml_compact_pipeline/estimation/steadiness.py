"""Whether an estimate of the false positives rests on enough sampled cases to be stated."""

import numpy as np

from aml_compact_pipeline.estimation.counts import Counts

_FEW_FLAGGED = 10
# A sample is small with fewer cases than this, or than there are illicit rows. A sequential run can go on.
_SMALL, _SMALL_IN_SEQUENCE = 30, 400


def is_steady(counts: Counts) -> bool:
    """False if one flagged case halves F1, or if in a small sample one more could take a quarter off it."""
    if counts.cells or not counts.is_estimated or not counts.found.any():
        return True
    flagged, weight = counts.flagged[:, counts.partial], counts.weight[counts.partial]
    # F1 is twice the true positives over this.
    denominator = counts.illicit + counts.found + counts.false_positives
    if np.mean((weight * (flagged > 0)).max(axis=1) / denominator) > 1 / 2:
        return False
    enough = max(counts.illicit, _SMALL_IN_SEQUENCE if counts.trail else _SMALL)
    if counts.sampled[counts.partial].sum() >= enough or flagged.sum(axis=1).mean() >= _FEW_FLAGGED:
        return True
    # Without the sampled flags, so that a lucky sample is not stated sooner than an unlucky one.
    certain = np.mean(counts.illicit + counts.found + counts.census_false_positives)
    return bool(weight.max() / (certain + weight.max()) <= 1 / 4)

"""Whether an estimate of the false positives rests on enough sampled cases to be stated."""

import numpy as np

from aml_compact_pipeline.estimation.census import MAYBE
from aml_compact_pipeline.estimation.counts import Counts

_FEW_FLAGGED = 10
# A sample is small with fewer cases than this, or than there are illicit rows. A sequential run can go on.
_SMALL, _SMALL_IN_SEQUENCE = 30, 400


def is_steady(counts: Counts) -> bool:
    """False if one flagged case quarters F1, or if in a small sample one more could take a quarter off."""
    partial = counts.partial
    if cells := counts.cells:
        every_answer = cells.known or not np.any(cells.lines.flagged == MAYBE)
        partial = partial & ~cells.strata.mixed[1:] & (not every_answer)
    if not (counts.is_estimated and partial.any() and counts.found.any()):
        return True
    flagged, weight = counts.flagged[:, partial], counts.weight[partial]
    # F1 is twice the true positives over this.
    denominator = counts.illicit + counts.found + counts.false_positives
    if np.mean((weight * (flagged > 0)).max(axis=1) / denominator) > 3 / 4:
        return False
    enough = max(counts.illicit, _SMALL_IN_SEQUENCE if counts.trail else _SMALL)
    if counts.sampled[partial].sum() >= enough or flagged.sum(axis=1).mean() >= _FEW_FLAGGED:
        return True
    # Without the sampled flags, so that a lucky sample is not stated sooner than an unlucky one.
    certain = np.mean(counts.illicit + counts.found + counts.census_false_positives)
    return bool(weight.max() / (certain + weight.max()) <= 1 / 4)

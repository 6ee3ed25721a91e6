"""Whether the test rows really come after the training rows."""

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.ledger import microseconds
from aml_compact_pipeline.partitions.assignment import TEST, TRAIN

# A share of pairs, not of the span of time: AMLworld writes a few rows days ahead of their time, so its
# partitions' spans overlap although nearly every pair of rows is in order. Shuffled rows give a half.
_TOLERATED = 0.05
_REVERSED = 0.9
_ENOUGH_ROWS = 200_000


def period_warnings(transactions: pa.Table, partition: np.ndarray) -> list[str]:
    times = microseconds(transactions)
    training, test = (_thinned(times[partition == code]) for code in (TRAIN, TEST))
    if not len(training) or not len(test):
        return []
    test = np.sort(test)
    earlier, not_later = (
        np.searchsorted(test, training, side).mean() / len(test) for side in ("left", "right")
    )
    if earlier > _TOLERATED:
        finding = (
            "The test rows come before the training rows in time"
            if earlier > _REVERSED
            else "The training and test rows cover the same period"
        )
        return [
            f"{finding}: in {earlier:.0%} of pairs, the training row is the later one. The file is not in "
            "order of time, so scores will mislead. Leave partitions.method unset."
        ]
    if not_later > 2 * _TOLERATED:
        return [
            f"The training and test rows cover the same period: in {not_later:.0%} of pairs, the test row is "
            "no later. Check that the time column says when each row was paid, or use a longer period."
        ]
    return []


def _thinned(times: np.ndarray) -> np.ndarray:
    return times[:: 1 + len(times) // _ENOUGH_ROWS]

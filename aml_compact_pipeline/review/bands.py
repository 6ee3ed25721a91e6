"""Which of the rows that nobody has looked at are drawn for review."""

import math

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.shuffle import by_rank, shuffle_keys
from aml_compact_pipeline.partitions import TEST

# Where each band ends, as a share of the rows from the highest score down.
_ENDS = (0.01, 0.025, 0.0625, 0.16, 0.4)
_LEAST_BAND = 10
# Rules that seem to miss less than one illicit row in so many have not been checked.
_ONE_IN = 20
# Slots go by size to this power. Near 0 suits the error of the number missed where the score is good, and
# near 1 suits its upper bound, which the lowest band sets.
_SIZE_EXPONENT = 0.3


def below_the_line(transactions: pa.Table, partition: np.ndarray) -> np.ndarray:
    """By row, whether it may be drawn for review: a test row with no alert, at which nobody has looked.

    Where next to no illicit row lacks an alert, in the ledger or in the test partition, the label records
    reports, of which a few came by other ways. Its 0 then says no more than that a row had no alert.
    """
    label, alerted = labels(transactions), transactions["alert"].fill_null(0).to_numpy() == 1
    tested, illicit = partition == TEST, label == 1
    parts = [illicit, illicit & tested] if np.count_nonzero(illicit & tested) >= _ONE_IN else [illicit]
    doubted = any(_ONE_IN * np.count_nonzero(each & ~alerted) < max(each.sum(), 1) for each in parts)
    return tested & ~alerted & ((label < 0) | (~illicit & (doubted and alerted.any())))


def review_bands(score: np.ndarray) -> np.ndarray:
    """Each row's band, from 0 for the highest scores. Bands do not depend on how many rows are drawn."""
    ends = [end for share in _ENDS if (end := math.ceil(share * len(score))) >= _LEAST_BAND]
    return by_rank(score, np.diff([0, *ends, len(score)]))


def draw_for_review(band: np.ndarray, taken: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The positions of `size` more rows, shuffled. With those `taken`, each band's are a random sample."""
    sizes = np.bincount(band)
    # Whole numbers, so that the last bit of a platform's pow() cannot move a slot.
    shares = np.round(1e6 * sizes**_SIZE_EXPONENT)
    # Adams's method, continued: each slot goes to the band that has the fewest cases for its share.
    had = np.bincount(band[taken], minlength=len(sizes))
    due = [np.arange(had[at], min(sizes[at], had[at] + size)) / share for at, share in enumerate(shares)]
    owners = np.repeat(np.arange(len(sizes)), list(map(len, due)))
    wanted = np.bincount(owners[np.argsort(np.concatenate(due), kind="stable")[:size]])
    # Each round has a shuffle of its own, even under the same seed.
    keys = shuffle_keys(np.arange(len(band)) + int(taken.sum()) * len(band), seed)
    free = np.flatnonzero(~taken)
    free = free[np.argsort(keys[free])]
    chosen = np.concatenate([free[band[free] == at][:count] for at, count in enumerate(wanted)])
    return chosen[np.argsort(sheet_places(chosen))]


def sheet_places(rows: np.ndarray) -> np.ndarray:
    """A shuffle apart from the draw's, whose first places would go to the rows of the largest band."""
    return shuffle_keys(rows, 2**63 + 1)

"""The pool: the rows whose features are computed and kept.

Models are fitted to a few hundred thousand rows, so a large training or validation partition keeps all its
illicit rows and a weighted sample of its benign ones. The benign rows that matter are those that look like
illicit ones, so half the sample follows the looks of the illicit training rows, and half is spread evenly.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline import sources
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.partitions.assignment import TEST, TRAIN, VALIDATION

# No setting's seed can be this large, so the pool is independent of every other draw.
_SEED = 2**63 + 1


@dataclass(frozen=True)
class Pool:
    kept: np.ndarray
    """By row."""
    sampled: np.ndarray
    weight: np.ndarray
    """The rows, ascending, that stand for more than themselves, and for how many."""

    @classmethod
    def whole(cls, kept: np.ndarray) -> "Pool":
        return cls(kept, np.empty(0, np.int64), np.empty(0))

    def weights(self, rows: np.ndarray) -> np.ndarray:
        if not len(self.sampled):
            return np.ones(len(rows))
        at = self.sampled[:-1].searchsorted(rows)
        return np.where(self.sampled[at] == rows, self.weight[at], 1.0)


def draw_pool(ledger: Ledger, partition: np.ndarray, size: int) -> Pool:
    """About `size` benign rows of each partition that has over twice as many. 0 keeps every row."""
    if not size or not ledger.info.unit.is_payment:
        return Pool.whole(np.ones(len(partition), bool))
    label = labels(ledger.transactions)
    kept = (label >= 0) | (partition == TEST)
    large = [c for c in (TRAIN, VALIDATION) if np.count_nonzero((partition == c) & (label == 0)) > 2 * size]
    if not large:
        return Pool.whole(kept)
    transfers = sources.sorted_transfers(ledger)
    looks = np.empty(len(partition), np.int16)
    for block in blocks(len(looks)):
        looks[transfers.row[block]] = transfers.looks(block)

    def count(code: int, value: int) -> np.ndarray:
        chosen = (
            looks[each][(partition[each] == code) & (label[each] == value)] for each in blocks(len(looks))
        )
        return np.sum([np.bincount(each, minlength=cells) for each in chosen], axis=0)

    cells = int(looks.max()) + 1
    chances, illicit = np.ones((TEST + 1, cells)), count(TRAIN, 1)
    for code in large:
        chances[code] = keeping_chances(count(code, 0), illicit, size)
    sampled, weight = [], []
    for block in blocks(len(looks)):
        rows = block.start + np.flatnonzero((label[block] == 0) & (partition[block] != TEST))
        chance = chances[partition[rows], looks[rows]]
        drawn = (chance == 1) | (shuffle_keys(rows, _SEED) < chance * 2.0**64)
        kept[rows] = drawn
        sampled.append(rows[drawn & (chance < 1)])
        weight.append(1 / chance[drawn & (chance < 1)])
    return Pool(kept, np.concatenate(sampled), np.concatenate(weight))


def keeping_chances(benign: np.ndarray, illicit: np.ndarray, size: int) -> np.ndarray:
    """For each look, from the counts of its rows. The expected number of benign rows kept is `size`."""
    worth = 1 / benign.sum() + illicit / max(illicit.sum(), 1) / np.maximum(benign, 1)
    scales = range(int(benign.sum()) + 1)
    scale = bisect_left(scales, float(size), key=lambda each: math.fsum(benign * np.minimum(each * worth, 1)))
    return np.minimum(scale * worth, 1)

"""Which of the rows that nobody has looked at are drawn for review."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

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
# Bands of score get slots by their size to a power. A low one suits the estimate of the number missed, and 1
# suits its upper bound, which the most thinly drawn band sets and by which a limit passes.
_FOR_AN_ESTIMATE, _FOR_A_BOUND = 0.3, 1
_ON_FLAGS, _ON_MISSES = {"min_precision", "min_recall"}, {"min_recall", "max_missed_per_period"}
# Under a limit on what a model flags, its flags get so many slots for each one of the unflagged rows.
_PACE = 9
# That many reviews give a share to within five points. Flags are then drawn at a few times the others' rate.
_ENOUGH, _RATE = 400, 5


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


@dataclass(frozen=True)
class Focus:
    """What a draw is to settle. It knows no review's outcome, so no finding can steer where others go."""

    flags: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each model's, by row below the line."""
    models: tuple[str, ...] = ()
    """The one whose limits are to be settled, or two to decide between."""
    limits: Collection[str] = ()
    """The names of those that are set."""

    @property
    def between(self) -> bool:
        return len(self.models) == 2

    def kinds(self, count: int) -> np.ndarray:
        """By row, 2 if the first model flags it, and 1 more if another does."""
        rivals = self.models[1:] or [name for name in self.flags if name not in self.models]
        own, other = (
            np.any([np.zeros(count, bool), *(self.flags[name] for name in names)], axis=0)
            for names in (self.models[:1], rivals)
        )
        return 2 * own + other


@dataclass(frozen=True)
class Bands:
    """The rows of a band have one chance of being drawn."""

    of_rows: np.ndarray
    """From 0, or -1 for a row that cannot be drawn."""
    kind: np.ndarray
    """By band, as in `Focus.kinds`."""
    focus: Focus

    @classmethod
    def of(cls, stratum: np.ndarray, score: np.ndarray, focus: Focus, free: np.ndarray | bool = True) -> Self:
        """Each `stratum` of earlier rounds is split by the flags. New rows with no flag go by their score."""
        kind, stratum = focus.kinds(len(score)), stratum.astype(np.int64)
        if (banded := (stratum < 0) & (kind == 0)).any():
            stratum[banded] = stratum.max() + 1 + review_bands(score[banded]).astype(int)
        chosen = (np.isin(kind, (1, 2)) | (not focus.between)) & free
        of_rows = np.full(len(score), -1)
        codes, of_rows[chosen] = np.unique((-kind << 32 | stratum + 1)[chosen], return_inverse=True)
        return cls(of_rows, -(codes >> 32), focus)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.count(np.ones(len(self.of_rows), bool))

    def count(self, marks: np.ndarray) -> np.ndarray:
        """By band, the rows that have a mark."""
        return np.bincount(self.of_rows[(self.of_rows >= 0) & marks], minlength=len(self.kind))

    def turns(self, had: np.ndarray, size: int) -> np.ndarray:
        """The band of each of `size` more slots, in order, so that rounds add up to one draw.

        It is Adams's method: a slot goes to the band that has the fewest for its share, so each has one
        before any has two.
        """
        sizes, limits, rest = self.sizes, set(self.focus.limits), self.kind == 0
        tier = np.minimum(self.kind, 1 if self.focus.between else 2)
        weight = np.where(rest, sizes ** (_FOR_A_BOUND if limits & _ON_MISSES else _FOR_AN_ESTIMATE), sizes)
        part = weight / np.bincount(tier, weight)[tier]
        first = part * np.where((tier == 2) & bool(limits & _ON_FLAGS), _PACE, 1)
        later = np.minimum(first, _RATE * sizes / max(sizes[rest].sum(), 1))
        band = np.repeat(np.arange(len(sizes)), np.minimum(sizes - had, size))
        place = np.arange(len(band)) - band.searchsorted(band) + had[band]
        share = np.where(rest[band] | (place < _ENOUGH * part[band]), first[band], later[band])
        # Whole numbers, so that the last bit of a platform's pow() cannot move a slot.
        return band[np.argsort(place / np.ceil(1e9 * share), kind="stable")[:size]]


def draw_for_review(bands: Bands, taken: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The positions of `size` more rows, shuffled. With those `taken`, each band's are a random sample."""
    band, wanted = bands.of_rows, np.bincount(bands.turns(bands.count(taken), size))
    # Each round has a shuffle of its own, even under the same seed.
    keys = shuffle_keys(np.arange(len(band)) + int(taken.sum()) * len(band), seed)
    free = np.flatnonzero(~taken)
    free = free[np.argsort(keys[free])]
    chosen = np.concatenate([free[band[free] == at][:count] for at, count in enumerate(wanted)])
    return chosen[np.argsort(sheet_places(chosen))]


def sheet_places(rows: np.ndarray) -> np.ndarray:
    """A shuffle apart from the draw's, whose first places would go to the rows of the largest band."""
    return shuffle_keys(rows, 2**63 + 1)

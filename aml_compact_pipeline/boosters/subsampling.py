"""A weighted sample of benign rows, in which the hard ones are kept for certain.

A cheap pilot model rates each benign row, and priority sampling keeps a fixed number of them in one pass
(Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums", JACM 2007).
Its weights make any sum over benign rows unbiased, the loss among them, however poor the pilot is.
So a model fitted to the sample gives probabilities for the whole partition.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit

from aml_compact_pipeline.boosters.matrices import gather_features
from aml_compact_pipeline.boosters.xgboost_model import fit_pilot
from aml_compact_pipeline.partitions import Pool

Importance = Callable[[np.ndarray], np.ndarray]

# The least importance of a row, as a share of the prevalence. It bounds the weight of a row that the
# pilot wrongly finds easy.
_FLOOR = 0.2


def pilot_importance(
    files: Sequence[Path],
    illicit: np.ndarray,
    benign: np.ndarray,
    pool: Pool,
    size: int,
    rng: np.random.Generator,
) -> Importance:
    """A benign row's gradient is its probability, which a pilot fitted to `size` benign rows estimates."""
    benign_rows = np.flatnonzero(benign)
    size, weight = min(size, len(benign_rows)), pool.weights(benign_rows)
    # Drawn by weight, the pool's rows are nearly a uniform sample of the partition's.
    chance = None if weight.max() == 1 else weight / weight.sum()
    wanted = illicit.copy()
    wanted[rng.choice(benign_rows, size, replace=False, p=chance)] = True
    log_odds = fit_pilot(gather_features(files, wanted), illicit[wanted])
    share = size / weight.sum()
    floor = _FLOOR * np.count_nonzero(illicit) / weight.sum()

    def importance(features: np.ndarray) -> np.ndarray:
        # Not np.exp, whose last bit depends on the processor's vector instructions.
        return expit(log_odds(features).astype(np.float64) + math.log(share)) + floor

    return importance


class PrioritySample:
    """Keeps the `size` rows of highest importance / luck, where luck is uniform on (0, 1]."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._parts: list[Iterable[np.ndarray]] = []
        self._held = 0
        self._bar = 0.0  # the highest priority of any row dropped

    def offer(self, rows: np.ndarray, features: np.ndarray, importance: np.ndarray, luck: np.ndarray) -> None:
        priority = importance / luck
        above = np.flatnonzero(priority > self._bar)
        if len(above) > self._size + 1:
            # The one after the last that could be kept may yet set the bar.
            above = np.sort(above[np.argpartition(-priority[above], self._size)[: self._size + 1]])
        self._parts.append(
            [priority[above], importance[above], rows[above], features.T.take(above, axis=1).T]
        )
        self._held += len(above)
        if self._held > 2 * self._size:
            self._prune()

    def result(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows kept, their features and their weights."""
        self._prune()
        _, importance, rows, features = self._parts[0]
        return rows, features, np.maximum(1, self._bar / importance)

    def _prune(self) -> None:
        columns = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        priority = columns[0]
        if len(priority) > self._size:
            self._bar = float(np.partition(priority, -self._size - 1)[-self._size - 1])
        above = priority > self._bar
        self._parts = [[column[above] for column in columns]]
        self._held = int(np.count_nonzero(above))

"""What GCPAL reads of a ledger: each row's inputs and edges. No label enters them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aml_compact_pipeline.boosters.gcpal.edges import earlier_neighbours
from aml_compact_pipeline.boosters.gcpal.nearest import nearest_rows
from aml_compact_pipeline.boosters.matrices import gather_features
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.features import feature_names
from aml_compact_pipeline.partitions import TRAIN

_NEAREST = 5
_LARGEST = 10
# Pre-training visits about 100,000 rows, so it needs no more than these to choose from.
_MOST_PRETRAINED = 300_000
_MOST_FORMATS = 16


class Neighbourhoods(NamedTuple):
    """Two hops around some targets. Each target has a place for itself, and then one for each neighbour."""

    present: np.ndarray
    """By target and place."""
    own: np.ndarray
    """The inputs at each place, or zeros."""
    around: np.ndarray
    """The sum of the inputs of that place's own neighbours."""


@dataclass(frozen=True)
class Inputs:
    values: np.ndarray
    neighbours: np.ndarray
    """By row, as `earlier_neighbours` gives them."""
    nearest: np.ndarray
    """By row, for those of `pretrained`: the most alike among them."""
    pretrained: np.ndarray
    """Training rows."""

    def save(self, folder: Path) -> None:
        for name, array in vars(self).items():
            np.save(folder / f"gcpal_{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> "Inputs":
        return cls(*(np.load(folder / f"gcpal_{name}.npy", mmap_mode="r") for name in cls.__annotations__))

    def around(
        self, rows: np.ndarray, edges: np.ndarray, dropped: tuple[np.random.Generator, float] | None = None
    ) -> Neighbourhoods:
        """Along `neighbours` or `nearest`, less a random share of those edges. A row of -1 is padding."""

        def hop(nodes: np.ndarray) -> np.ndarray:
            kept = nodes[:, None] >= 0
            if dropped:
                kept = kept & (dropped[0].random((len(nodes), edges.shape[1])) >= dropped[1])
            return np.where(kept, edges[nodes], -1)

        def sums(members: np.ndarray) -> np.ndarray:
            there = members >= 0
            starts = np.append(0, there.sum(axis=1).cumsum())
            entries = (np.ones(starts[-1], np.float32), members[there], starts)
            return csr_array(entries, shape=(len(members), len(self.values))) @ np.asarray(self.values)

        places = np.column_stack([rows, hop(rows)])
        second = hop(places.ravel())
        # A target has the same neighbours in both layers.
        second[:: places.shape[1]] = places[:, 1:]
        return Neighbourhoods(places >= 0, sums(places.reshape(-1, 1)), sums(second))


def make_inputs(
    ledger: Ledger, partition: np.ndarray, files: Sequence[Path], settings: BoosterSettings
) -> Inputs:
    training = np.flatnonzero(partition == TRAIN)
    neighbours, summaries = earlier_neighbours(ledger.transactions)
    values = gather_features(files, np.ones(len(partition), bool))
    # A tree can cut a category's codes anywhere, but a network would take them for a quantity.
    formats = values[:, feature_names(files).index("payment_format")]
    added = [formats[:, None] == np.unique(formats[training])[:_MOST_FORMATS]]
    values = np.hstack([values, *added, *([summaries] if settings.gcpal_summaries else [])], dtype=np.float32)
    for first in range(0, values.shape[1], 16):
        # Amounts span twelve orders of magnitude, and would otherwise all be scaled to nearly nothing.
        columns = np.nan_to_num(values[:, first : first + 16]).astype(np.float64)
        columns = np.sign(columns) * np.log1p(np.abs(columns))
        mean, spread = columns[training].mean(axis=0), columns[training].std(axis=0)
        scaled = (columns - mean) / np.where(spread > 1e-6, spread, np.inf)
        values[:, first : first + 16] = scaled.clip(-_LARGEST, _LARGEST)

    rng, nearest = np.random.default_rng(settings.seeds[0]), np.full((len(values), _NEAREST), -1, np.int32)
    pretrained = np.sort(rng.choice(training, min(len(training), _MOST_PRETRAINED), replace=False))
    if settings.gcpal_pretraining and settings.gcpal_third_view:
        nearest[pretrained] = np.append(pretrained, -1)[
            nearest_rows(values[pretrained], _NEAREST, settings.seeds[0])
        ]
    return Inputs(values, neighbours, nearest, pretrained)

"""The rows that boosters train and validate on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.files import read_json, write_json

T = TypeVar("T")


@dataclass(frozen=True)
class RowSample:
    """Rows of one partition, ascending."""

    row: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    """How many rows of the partition each one stands for."""
    typology: np.ndarray
    """A position in the sorted typology names, or -1."""
    features: np.ndarray

    def loss_weight(self, positive_weight: float) -> np.ndarray:
        return np.where(self.label == 1, positive_weight, 1) * self.weight

    def save(self, path: Path) -> None:
        columns = vars(self) | {
            "features": pa.FixedSizeListArray.from_arrays(self.features.ravel(), self.features.shape[1])
        }
        pq.write_table(pa.table(columns), path, use_dictionary=False, row_group_size=65_536)

    @classmethod
    def load(cls, path: Path) -> "RowSample":
        table = pq.read_table(path)
        features = table["features"].combine_chunks().flatten().to_numpy().reshape(table.num_rows, -1)
        columns = {name: table[name].to_numpy() for name in table.column_names if name != "features"}
        return cls(features=features, **columns)


@dataclass(frozen=True)
class TrainingData:
    training: RowSample
    validation: RowSample
    features: list[str]
    typologies: list[str]
    folder: Path | None = None
    """Where it was loaded from. A family may have prepared more there."""

    _made: dict[object, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)

    def once(self, make: Callable[["TrainingData"], T]) -> T:
        """What the models that train side by side can share. The first to ask makes it, and the rest wait."""
        with self._made.setdefault((make, "lock"), threading.Lock()):
            if make not in self._made:
                self._made[make] = make(self)
            return self._made[make]

    def save(self, folder: Path) -> None:
        self.training.save(folder / "training.parquet")
        self.validation.save(folder / "validation.parquet")
        write_json(folder / "names.json", {"features": self.features, "typologies": self.typologies})

    @classmethod
    def load(cls, folder: Path) -> "TrainingData":
        training, validation = (
            RowSample.load(folder / f"{name}.parquet") for name in ("training", "validation")
        )
        return cls(training, validation, **read_json(folder / "names.json"), folder=folder)

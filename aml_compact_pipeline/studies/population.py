"""The scored test partition, on which every study can compute the true answer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.partitions import ENSEMBLE, SCORES, THRESHOLDS, family_of, with_means
from aml_compact_pipeline.sampling import USUAL_GATE


@dataclass(frozen=True)
class Population:
    row: np.ndarray
    label: np.ndarray
    scores: dict[str, np.ndarray]
    """Of the ensemble, each family and each model. A user's own scores stand alone, as the ensemble."""
    thresholds: dict[str, float]
    gate: float = USUAL_GATE

    @classmethod
    def load(cls, folder: Path, gate: float = USUAL_GATE) -> "Population":
        table = pq.read_table(folder / SCORES)
        models = {name: table[name].to_numpy() for name in table.column_names if family_of(name)}
        scores = with_means(models) if models else {ENSEMBLE: table["score"].to_numpy()}
        return cls(
            table["row"].to_numpy(), table["label"].to_numpy(), scores, read_json(folder / THRESHOLDS), gate
        )

    @property
    def illicit(self) -> int:
        return int(np.count_nonzero(self.label))

    @property
    def benign(self) -> int:
        return len(self.label) - self.illicit

    def models(self, family: str) -> list[str]:
        return [name for name in self.scores if family_of(name) == family]

    def flags(self, *names: str) -> np.ndarray:
        """What each of these flags at its own threshold: names × rows."""
        return np.array([self.scores[name] >= self.thresholds[name] for name in names])

"""The training and validation samples of a dataset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aml_compact_pipeline.boosters.matrices import feature_names, gather_features, stream_features
from aml_compact_pipeline.boosters.samples import RowSample
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.subsampling import Importance, PrioritySample, pilot_importance
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.ledger import Ledger, category_codes, labels
from aml_compact_pipeline.sampling import TRAIN, VALIDATION

_PARTITIONS = {TRAIN: "training", VALIDATION: "validation"}


@dataclass(frozen=True)
class TrainingData:
    training: RowSample
    validation: RowSample
    features: list[str]
    typologies: list[str]

    def save(self, folder: Path) -> None:
        self.training.save(folder / "training.parquet")
        self.validation.save(folder / "validation.parquet")
        write_json(folder / "names.json", {"features": self.features, "typologies": self.typologies})

    @classmethod
    def load(cls, folder: Path) -> "TrainingData":
        training, validation = (RowSample.load(folder / f"{name}.parquet") for name in _PARTITIONS.values())
        return cls(training, validation, **read_json(folder / "names.json"))


def draw_training_data(
    ledger: Ledger, partition: np.ndarray, files: Sequence[Path], settings: BoosterSettings
) -> TrainingData:
    label = labels(ledger.transactions)
    require_both_classes(label, partition)
    illicit = {code: (partition == code) & (label == 1) for code in _PARTITIONS}
    benign = {code: (partition == code) & (label == 0) for code in _PARTITIONS}

    sizes = {code: _benign_size(illicit[code].sum(), settings) for code in _PARTITIONS}
    thinned = [code for code in _PARTITIONS if settings.subsample and benign[code].sum() > sizes[code]]
    rng = np.random.default_rng(settings.seeds[0])
    if thinned:
        importance = pilot_importance(files, illicit[TRAIN], benign[TRAIN], sizes[TRAIN], rng)
        # Drawn by source row, so that the sample does not depend on how the features were sliced.
        luck = 1 - rng.random(len(label))

    typology, typologies = category_codes(ledger.transactions["typology"])
    samples = {}
    for code, name in _PARTITIONS.items():
        if code in thinned:
            rows, features, weight = _thin(files, illicit[code], benign[code], sizes[code], importance, luck)
        else:
            rows = np.flatnonzero(illicit[code] | benign[code])
            features, weight = gather_features(files, illicit[code] | benign[code]), np.ones(len(rows))
        samples[name] = RowSample(rows, label[rows], weight, typology[rows], features)
    return TrainingData(**samples, features=feature_names(files), typologies=typologies)


def require_both_classes(label: np.ndarray, partition: np.ndarray) -> None:
    for code, name in _PARTITIONS.items():
        illicit, benign = (np.count_nonzero(label[partition == code] == value) for value in (1, 0))
        if not (illicit and benign):
            raise UserError(
                f"The {name} partition has no {'benign' if illicit else 'illicit'} row among its "
                f"{illicit + benign:,} labelled rows, so the boosters cannot be "
                f"{'trained' if name == 'training' else 'given a threshold'}. Use more of the data, another "
                "partitions.method (file or time), or scores of your own (boosters.scores_file)."
            )


def _benign_size(illicit: int, settings: BoosterSettings) -> int:
    wanted = min(math.ceil(settings.benign_per_illicit * illicit), settings.max_benign_rows)
    return max(settings.min_benign_rows, wanted)


def _thin(
    files: Sequence[Path],
    illicit: np.ndarray,
    benign: np.ndarray,
    size: int,
    importance: Importance,
    luck: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every illicit row and `size` benign ones, ascending, with their features and weights."""
    sample = PrioritySample(size + illicit.sum())
    for rows, features in stream_features(files, illicit | benign):
        # An endless importance keeps a row for certain, at weight 1.
        sample.offer(rows, features, np.where(illicit[rows], np.inf, importance(features)), luck[rows])
    rows, features, weight = sample.result()
    order = np.argsort(rows)
    return rows[order], features[order], weight[order]

"""The training and validation samples of a dataset."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aml_compact_pipeline.boosters.matrices import gather_features, map_features
from aml_compact_pipeline.boosters.samples import RowSample, TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.subsampling import PrioritySample, pilot_importance
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger, category_codes, labels
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.features import feature_names
from aml_compact_pipeline.partitions import TEST, TRAIN, VALIDATION, Pool

_PARTITIONS = {TRAIN: "training", VALIDATION: "validation"}


def draw_training_data(
    ledger: Ledger,
    partition: np.ndarray,
    files: Sequence[Path],
    settings: BoosterSettings,
    pool: Pool | None = None,
) -> TrainingData:
    """With no `pool`, the files hold every row."""
    label, pool = labels(ledger.transactions), pool or Pool.whole(np.ones(len(partition), bool))
    require_both_classes(label, partition)
    illicit = {code: (partition == code) & (label == 1) for code in _PARTITIONS}
    benign = {code: (partition == code) & (label == 0) & pool.kept for code in _PARTITIONS}

    sizes = {code: _benign_size(int(illicit[code].sum()), settings) for code in _PARTITIONS}
    thinned = [
        code for code in _PARTITIONS if settings.subsample and np.count_nonzero(benign[code]) > sizes[code]
    ]
    rng = np.random.default_rng(settings.seeds[0])
    if thinned:
        importance = pilot_importance(files, illicit[TRAIN], benign[TRAIN], pool, sizes[TRAIN], rng)
        # Drawn by source row, so that the sample does not depend on how the features were sliced.
        earlier = pool.kept & (partition != TEST)
        lucky = np.flatnonzero(earlier)
        luck = np.concatenate(
            [1 - rng.random(len(earlier[each]))[earlier[each]] for each in blocks(len(label))]
        )

    typology, samples = ledger.transactions["typology"], {}
    for code, name in _PARTITIONS.items():
        wanted = illicit[code] | benign[code]
        if code in thinned:
            sample = PrioritySample(sizes[code] + int(illicit[code].sum()))
            for rows, (features, rated) in map_features(
                lambda _, each: (each, importance(each)), files, wanted
            ):
                # An endless importance keeps a row for certain, at weight 1.
                worth = np.where(label[rows] == 1, np.inf, rated * pool.weights(rows))
                sample.offer(rows, features, worth, luck[lucky.searchsorted(rows)])
            rows, features, weight = sample.result()
            order = np.argsort(rows)
            rows, features, weight = rows[order], np.ascontiguousarray(features[order]), weight[order]
        else:
            rows = np.flatnonzero(wanted)
            features, weight = gather_features(files, wanted), np.ones(len(rows))
        codes, typologies = category_codes(typology.take(rows))
        samples[name] = RowSample(rows, label[rows], weight * pool.weights(rows), codes, features)
    return TrainingData(samples["training"], samples["validation"], feature_names(files), typologies)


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

"""The steps of the `booster_scores` stage: prepare once, fit each model, then score the test partition."""

import shutil
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters import lightgbm_model, typology, xgboost_model
from aml_compact_pipeline.boosters.matrices import stream_features
from aml_compact_pipeline.boosters.samples import RowSample
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.summaries import BoostersSummary, FitSummary, SamplesSummary
from aml_compact_pipeline.boosters.training_data import TrainingData, draw_training_data
from aml_compact_pipeline.core.files import digest, read_json, sha256, write_json
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.core.metrics import average_precision, best_threshold, f1
from aml_compact_pipeline.sampling import (
    ENSEMBLE,
    FAMILIES,
    SCORES,
    TEST,
    THRESHOLDS,
    UNLABELLED,
    below_the_line,
    family_of,
    with_means,
)

LIBRARIES = {"lightgbm": lightgbm_model, "xgboost": xgboost_model}
_FINGERPRINT, _SUMMARY = "fingerprint.json", "summary.json"
# Models that train side by side each need bins of their own, which take up to 1 KB a sampled row.
_MOST_ROWS_SIDE_BY_SIDE = 500_000
_loading = threading.Lock()


def prepare(
    ledger: Ledger, partition: np.ndarray, feature_files: Sequence[Path], settings: BoosterSettings, out: Path
) -> SamplesSummary:
    """Write the training and validation samples that every model shares."""
    data = draw_training_data(ledger, partition, feature_files, settings)
    data.save(out)
    write_json(out / _FINGERPRINT, digest([sha256(path) for path in sorted(out.iterdir())]))
    summary: SamplesSummary = {
        "features": len(data.features),
        "samples": [
            {
                "partition": name,
                "illicit": int(np.count_nonzero(sample.label)),
                "benign": int(np.count_nonzero(sample.label == 0)),
                "largest_weight": float(sample.weight.max()),
            }
            for name, sample in (("training", data.training), ("validation", data.validation))
        ],
    }
    write_json(out / _SUMMARY, summary)
    return summary


def is_small(prepared: Path) -> bool:
    """A tree on few rows is too little work to share among threads, which mostly wait for one another."""
    samples = read_json(prepared / _SUMMARY)["samples"]
    return sum(each["illicit"] + each["benign"] for each in samples) <= _MOST_ROWS_SIDE_BY_SIDE


def seed_names(settings: BoosterSettings) -> list[str]:
    """The models to fit. None depends on another."""
    return [*(f"{family}_{seed}" for family in FAMILIES for seed in settings.seeds), typology.NAME]


def fit(prepared: Path, name: str, settings: BoosterSettings, out: Path) -> FitSummary:
    """Fit one of `seed_names`, and save it in its library's own format."""
    with _loading:
        data, idle = _shared(prepared, read_json(prepared / _FINGERPRINT))
    if name == typology.NAME:
        return typology.fit_typology(data, settings, out)
    family, _, seed = name.rpartition("_")
    library = LIBRARIES[family]
    # Training writes to the bins, so they serve one model at a time.
    try:
        binned = idle[family].pop()
    except IndexError:
        binned = library.bin_data(data)
    booster = library.train(data, binned, settings, int(seed))
    library.save(booster, out / f"{name}{library.SUFFIX}")
    idle[family].append(binned)
    return {"trees": library.count_trees(booster)}


@lru_cache(maxsize=1)
def _shared(prepared: Path, fingerprint: str) -> tuple[TrainingData, dict[str, list[Any]]]:
    """The samples and each family's idle bins. The fingerprint tells a folder from a later namesake."""
    return TrainingData.load(prepared), {family: [] for family in LIBRARIES}


def score(
    ledger: Ledger,
    partition: np.ndarray,
    feature_files: Sequence[Path],
    prepared: Path,
    fitted: Mapping[str, Path],
    settings: BoosterSettings,
    out: Path,
) -> BoostersSummary:
    """Choose thresholds on the validation sample, then score every labelled test row."""
    _shared.cache_clear()
    for name in seed_names(settings):
        for path in fitted[name].glob(f"{name}.*"):
            shutil.copyfile(path, out / path.name)
    libraries = {name: LIBRARIES[family_of(name)] for name in seed_names(settings) if name != typology.NAME}
    boosters = {name: library.load(out / f"{name}{library.SUFFIX}") for name, library in libraries.items()}
    typology_names, predict_typology = typology.load_typology(out)

    def predict(features: np.ndarray) -> dict[str, np.ndarray]:
        return with_means({name: libraries[name].predict(boosters[name], features) for name in boosters})

    validation = RowSample.load(prepared / "validation.parquet")
    on_validation = predict(validation.features)
    thresholds = {
        name: best_threshold(validation.label, scores, validation.weight)
        for name, scores in on_validation.items()
    }
    write_json(out / THRESHOLDS, thresholds)

    label = labels(ledger.transactions)
    tested = (partition == TEST) & (label >= 0)
    rows = np.flatnonzero(tested)
    on_test = {ENSEMBLE: np.empty(len(rows))} | {name: np.empty(len(rows), np.float32) for name in boosters}
    named = np.full(len(rows), -1, np.int32)
    for batch_rows, features in stream_features(feature_files, tested):
        at = np.searchsorted(rows, batch_rows)
        batch = predict(features)
        for name, column in on_test.items():
            column[at] = batch[name]
        flagged = np.any([batch[name] >= threshold for name, threshold in thresholds.items()], axis=0)
        if flagged.any():
            named[at[flagged]] = predict_typology(features[flagged])

    label = label[rows]
    table = {
        "row": rows,
        "label": label,
        "score": on_test[ENSEMBLE],
        **{name: on_test[name] for name in boosters},
        "predicted_typology": pa.array(typology_names, pa.string()).take(pa.array(named, mask=named < 0)),
    }
    pq.write_table(pa.table(table), out / SCORES, use_dictionary=["label", "predicted_typology"])
    if (below := below_the_line(ledger.transactions, partition)).any():
        batches = []
        for batch_rows, features in stream_features(feature_files, below):
            batch = predict(features)
            models = {name: batch[name].astype(np.float32) for name in boosters}
            batches.append(pa.table({"row": batch_rows.astype(np.int64), "score": batch[ENSEMBLE], **models}))
        pq.write_table(pa.concat_tables(batches).sort_by("row"), out / UNLABELLED)
    samples: SamplesSummary = read_json(prepared / _SUMMARY)
    return {
        **samples,
        "test_rows": len(rows),
        "threshold": thresholds[ENSEMBLE],
        "validation_average_precision": average_precision(
            validation.label, on_validation[ENSEMBLE], validation.weight
        ),
        "test_average_precision": average_precision(label, on_test[ENSEMBLE]),
        "test_f1": f1(label, on_test[ENSEMBLE] >= thresholds[ENSEMBLE]),
        "models": [
            {
                "model": name,
                "trees": libraries[name].count_trees(booster),
                "threshold": thresholds[name],
                "test_f1": f1(label, on_test[name] >= thresholds[name]),
            }
            for name, booster in boosters.items()
        ],
    }

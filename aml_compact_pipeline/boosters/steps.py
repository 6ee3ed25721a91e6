"""The steps of the `booster_scores` stage: prepare once, fit each model, choose thresholds, and score."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters import typology
from aml_compact_pipeline.boosters.families import families_named
from aml_compact_pipeline.boosters.matrices import join_scored
from aml_compact_pipeline.boosters.model import model_of
from aml_compact_pipeline.boosters.samples import RowSample, TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.training_data import draw_training_data
from aml_compact_pipeline.core.files import digest, read_json, sha256, write_json
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import average_precision, best_threshold, f1
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.partitions import ENSEMBLE, SCORES, TEST, THRESHOLDS, Pool, family_of, with_means
from aml_compact_pipeline.sampling import outcomes, unknown_rows

_FINGERPRINT, _SUMMARY = "fingerprint.json", "summary.json"
# Models that train side by side each need bins of their own, which take up to 1 KB a sampled row.
_MOST_ROWS_SIDE_BY_SIDE = 500_000
_loading = threading.Lock()


def prepare(
    ledger: Ledger,
    partition: np.ndarray,
    feature_files: Sequence[Path],
    settings: BoosterSettings,
    out: Path,
    pool: Pool | None = None,
) -> Summary:
    """Write the training and validation samples that every model shares."""
    data = draw_training_data(ledger, partition, feature_files, settings, pool)
    data.save(out)
    for family in families_named(settings.families):
        if family.reads_neighbours:
            import_module(family.module).prepare(ledger, partition, feature_files, settings, out)
    write_json(out / _FINGERPRINT, digest([sha256(path) for path in sorted(out.iterdir())]))
    summary = {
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
    """The models to fit, the slowest first. None depends on another."""
    return list(dict.fromkeys([*reversed(_ensemble(settings)), settings.banding_model, typology.NAME]))


def _ensemble(settings: BoosterSettings) -> list[str]:
    return [f"{family}_{seed}" for family in settings.families for seed in settings.seeds]


def fit(prepared: Path, name: str, settings: BoosterSettings, out: Path) -> Summary:
    """Fit one of `seed_names`, and save it in its family's format."""
    with _loading:
        data, idle = _shared(prepared, read_json(prepared / _FINGERPRINT))
    if name == typology.NAME:
        return typology.fit_typology(data, settings, out)
    family, _, seed = name.rpartition("_")
    model = model_of(family)
    try:
        opened = idle[family].pop()
    except IndexError:
        opened = model.open_data(data)
    summary = model.save(model.train(data, opened, settings, int(seed)), out / f"{name}{model.SUFFIX}")
    idle[family].append(opened)
    write_json(out / _SUMMARY, summary)
    return summary


@lru_cache(maxsize=1)
def _shared(prepared: Path, fingerprint: str) -> tuple[TrainingData, dict[str, list[Any]]]:
    """The samples and each family's idle bins. The fingerprint tells a folder from a later namesake."""
    return TrainingData.load(prepared), defaultdict(list)


class Ensemble:
    """The fitted models. Threads may share it."""

    def __init__(self, prepared: Path, fitted: Mapping[str, Path], settings: BoosterSettings) -> None:
        _shared.cache_clear()
        models = {name: model_of(family_of(name)) for name in _ensemble(settings)}
        self._scorers = {
            name: model.scorer(fitted[name] / f"{name}{model.SUFFIX}", prepared)
            for name, model in models.items()
        }
        self._prepared, self._typology = prepared, typology.load_typology(fitted[typology.NAME])

    def choose_thresholds(self) -> Summary:
        """On the validation sample."""
        sample = RowSample.load(self._prepared / "validation.parquet")
        jobs = [partial(each, sample.row, sample.features) for each in self._scorers.values()]
        scores = with_means(dict(zip(self._scorers, side_by_side(jobs), strict=True)))
        thresholds = {
            name: best_threshold(sample.label, each, sample.weight) for name, each in scores.items()
        }
        precision = average_precision(sample.label, scores[ENSEMBLE], sample.weight)
        return {"thresholds": thresholds, "average_precision": precision}

    def predict(self, chosen: Summary, rows: np.ndarray, features: np.ndarray) -> dict[str, np.ndarray]:
        """`chosen` is what `choose_thresholds` gave. Only a flagged row gets a typology."""
        scores = with_means({name: scorer(rows, features) for name, scorer in self._scorers.items()})
        flagged = np.any([scores[name] >= each for name, each in chosen["thresholds"].items()], axis=0)
        named = np.full(len(rows), -1, np.int16)
        if flagged.any():
            named[flagged] = self._typology(features[flagged])
        return {
            "score": scores[ENSEMBLE],
            **{name: scores[name] for name in self._scorers},
            "typology": named,
        }


def collect(
    ledger: Ledger,
    partition: np.ndarray,
    prepared: Path,
    fitted: Mapping[str, Path],
    chosen: Summary,
    scored: Collection[Path],
    settings: BoosterSettings,
    out: Path,
) -> Summary:
    """Write the models, their thresholds, and the scores of every test row, which lie in `scored`."""
    for name in seed_names(settings):
        for path in fitted[name].glob(f"{name}.*"):
            shutil.copyfile(path, out / path.name)
    write_json(out / THRESHOLDS, thresholds := chosen["thresholds"])
    label = outcomes(ledger.transactions, partition)
    test = join_scored(scored, (partition == TEST) & (label >= 0))
    rows, named = test.pop("row"), test.pop("typology")
    label, names = label[rows], pa.array(typology.typology_names(out), pa.string())
    table = {
        "row": rows,
        "label": label,
        **test,
        "predicted_typology": names.take(pa.array(named, mask=named < 0)),
    }
    pq.write_table(
        pa.table(table), out / SCORES, use_dictionary=["label", "predicted_typology"], compression="none",
        column_encoding={"row": "DELTA_BINARY_PACKED"},
    )  # fmt: skip
    for file, unknown in unknown_rows(ledger.transactions, partition).items():
        pq.write_table(pa.table(join_scored(scored, unknown)).drop_columns("typology"), out / file)
    samples = read_json(prepared / _SUMMARY)
    facts = {name: read_json(fitted[name] / _SUMMARY) for name in _ensemble(settings)}
    summary = {
        **samples,
        "test_rows": len(rows),
        "threshold": thresholds[ENSEMBLE],
        "validation_average_precision": chosen["average_precision"],
        "test_average_precision": average_precision(label, test["score"]),
        "test_f1": f1(label, test["score"] >= thresholds[ENSEMBLE]),
        "families": [family.title for family in families_named(settings.families)],
        "models": [
            {
                "model": name,
                **facts[name],
                "threshold": thresholds[name],
                "test_f1": f1(label, test[name] >= thresholds[name]),
            }
            for name in facts
        ],
    }
    if devices := {each["device"] for each in facts.values() if "device" in each}:
        summary["devices"] = sorted(devices)
    return summary

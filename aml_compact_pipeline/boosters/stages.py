"""The `booster_scores` stage."""

from functools import partial
from pathlib import Path

import numpy as np

from aml_compact_pipeline import boosters
from aml_compact_pipeline.boosters.families import families_named
from aml_compact_pipeline.boosters.own_scores import own_scores, uses_own_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.features import feature_files
from aml_compact_pipeline.partitions import TEST, partition_of, pool_of
from aml_compact_pipeline.sources import ledger_of


def _scores_file(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    path = settings[BoosterSettings].scores_file
    return {"scores": path} if path else {}


def _if_trained(task: Task) -> list[str]:
    return [] if uses_own_scores(ledger_of(task), task.settings[BoosterSettings]) else ["all"]


def _prepare(task: Task, name: str) -> Summary:
    features, settings = feature_files(task.inputs["graph_features"]), task.settings[BoosterSettings]
    return boosters.steps.prepare(
        ledger_of(task), partition_of(task), features, settings, task.out, pool_of(task)
    )


def _models(task: Task) -> list[str]:
    return boosters.steps.seed_names(task.settings[BoosterSettings]) if task.parts["samples"] else []


def _small(task: Task) -> bool:
    return boosters.steps.is_small(task.parts["samples"]["all"])


def _fit(task: Task, name: str) -> Summary:
    return boosters.steps.fit(task.parts["samples"]["all"], name, task.settings[BoosterSettings], task.out)


def _ensemble(task: Task) -> "boosters.steps.Ensemble":
    return boosters.steps.Ensemble(
        task.parts["samples"]["all"], task.parts["seeds"], task.settings[BoosterSettings]
    )


def _choose(task: Task, name: str) -> Summary:
    return task.once(_ensemble).choose_thresholds()


def _chosen(task: Task) -> Summary:
    return cache.load(task.parts["thresholds"]["all"]).summary


def _files(task: Task) -> list[str]:
    return [path.name for path in feature_files(task.inputs["graph_features"]) if task.parts["samples"]]


def _tested(task: Task) -> np.ndarray:
    return partition_of(task) == TEST


def _score(task: Task, name: str) -> Summary:
    predict = partial(task.once(_ensemble).predict, _chosen(task))
    boosters.matrices.score_file(predict, task.inputs["graph_features"] / name, task.once(_tested), task.out)
    return {}


def _collect(task: Task) -> Summary:
    ledger, partition, settings = ledger_of(task), partition_of(task), task.settings[BoosterSettings]
    if not (prepared := task.parts["samples"].get("all")):
        return own_scores(ledger, partition, settings, task.out)
    fitted, scored = task.parts["seeds"], task.parts["scores"].values()
    return boosters.steps.collect(
        ledger, partition, prepared, fitted, _chosen(task), scored, settings, task.out
    )


BOOSTER_SCORES = Stage(
    name="booster_scores",
    version=5,
    description="Each test row's scores from every model, with thresholds chosen on validation.",
    run=_collect,
    steps=(
        Step("samples", _prepare, _if_trained),
        Step("seeds", _fit, _models, _small),
        Step("thresholds", _choose, lambda task: list(task.parts["samples"])),
        Step("scores", _score, _files, small=lambda task: True),
    ),
    inputs=("transactions", "partitions", "graph_features"),
    settings=("boosters",),
    libraries=("lightgbm", "numba", "xgboost"),
    chosen_libraries=lambda settings: [
        each.library for each in families_named(settings[BoosterSettings].families)
    ],
    outside=_scores_file,
)

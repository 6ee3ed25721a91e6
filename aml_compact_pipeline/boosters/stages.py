"""The `booster_scores` stage."""

from pathlib import Path

from aml_compact_pipeline.boosters.families import families_named
from aml_compact_pipeline.boosters.own_scores import own_scores, uses_own_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.features import feature_files
from aml_compact_pipeline.partitions import partition_of, pool_of
from aml_compact_pipeline.sources import ledger_of


def _scores_file(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    path = settings[BoosterSettings].scores_file
    return {"scores": path} if path else {}


def _trains(task: Task) -> bool:
    return not uses_own_scores(ledger_of(task), task.settings[BoosterSettings])


def _prepare(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.boosters.steps import prepare

    features = feature_files(task.inputs["graph_features"])
    return prepare(
        ledger_of(task), partition_of(task), features, task.settings[BoosterSettings], task.out, pool_of(task)
    )


def _models(task: Task) -> list[str]:
    from aml_compact_pipeline.boosters.steps import seed_names

    return seed_names(task.settings[BoosterSettings]) if task.parts["samples"] else []


def _small(task: Task) -> bool:
    from aml_compact_pipeline.boosters.steps import is_small

    return is_small(task.parts["samples"]["all"])


def _fit(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.boosters.steps import fit

    return fit(task.parts["samples"]["all"], name, task.settings[BoosterSettings], task.out)


def _score(task: Task) -> Summary:
    from aml_compact_pipeline.boosters.steps import score

    ledger, partition, settings = ledger_of(task), partition_of(task), task.settings[BoosterSettings]
    if prepared := task.parts["samples"].get("all"):
        features = feature_files(task.inputs["graph_features"])
        return score(ledger, partition, features, prepared, task.parts["seeds"], settings, task.out)
    return own_scores(ledger, partition, settings, task.out)


BOOSTER_SCORES = Stage(
    name="booster_scores",
    version=5,
    description="Each test row's scores from every model, with thresholds chosen on validation.",
    run=_score,
    steps=(
        Step("samples", _prepare, lambda task: ["all"] if _trains(task) else []),
        Step("seeds", _fit, _models, _small),
    ),
    inputs=("transactions", "partitions", "graph_features"),
    settings=("boosters",),
    libraries=("lightgbm", "numba", "xgboost"),
    chosen_libraries=lambda settings: [
        each.library for each in families_named(settings[BoosterSettings].families)
    ],
    outside=_scores_file,
)

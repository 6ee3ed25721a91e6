"""The `booster_scores` stage."""

from pathlib import Path

from aml_compact_pipeline.boosters.scores import ENSEMBLE, SCORES, THRESHOLDS
from aml_compact_pipeline.files import read_json
from aml_compact_pipeline.home import Home
from aml_compact_pipeline.pipeline import cache
from aml_compact_pipeline.pipeline.outputs import feature_files, ledger_of, partition_of
from aml_compact_pipeline.pipeline.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.settings import Settings


def _scores_file(home: Home, dataset: str, settings: Settings) -> dict[str, Path]:
    path = settings.boosters.scores_file
    return {"scores": path} if path else {}


def _trains(task: Task) -> bool:
    from aml_compact_pipeline.boosters.own_scores import uses_own_scores

    return not uses_own_scores(ledger_of(task), task.settings.boosters)


def _prepare(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.boosters.steps import prepare

    features = feature_files(task.inputs["graph_features"])
    return prepare(ledger_of(task), partition_of(task), features, task.settings.boosters, task.out)


def _models(task: Task) -> list[str]:
    from aml_compact_pipeline.boosters.steps import seed_names

    return seed_names(task.settings.boosters) if task.parts["samples"] else []


def _fit(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.boosters.steps import fit

    return fit(task.parts["samples"]["all"], name, task.settings.boosters, task.out)


def _score(task: Task) -> Summary:
    from aml_compact_pipeline.boosters.steps import own_scores, score
    from aml_compact_pipeline.reports.stage_plots import plot_scores

    ledger, partition, settings = ledger_of(task), partition_of(task), task.settings.boosters
    if prepared := task.parts["samples"].get("all"):
        features = feature_files(task.inputs["graph_features"])
        scored = score(ledger, partition, features, prepared, task.parts["seeds"], settings, task.out)
        summary = {**cache.load(prepared).summary, **scored}
    else:
        summary = own_scores(ledger, partition, settings, task.out)
    plot_scores(task.out / SCORES, read_json(task.out / THRESHOLDS)[ENSEMBLE], task.out / "scores.png")
    return summary


BOOSTER_SCORES = Stage(
    name="booster_scores",
    version=1,
    description="Each test row's LightGBM and XGBoost scores, with thresholds chosen on validation.",
    run=_score,
    steps=(
        Step("samples", _prepare, lambda task: ["all"] if _trains(task) else [], splits=False),
        Step("seeds", _fit, _models),
    ),
    inputs=("transactions", "partitions", "graph_features"),
    settings=("boosters",),
    libraries=("lightgbm", "numba", "xgboost"),
    outside=_scores_file,
)

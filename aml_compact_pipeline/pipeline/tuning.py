"""Tuning a dataset's boosters, and saving the result as a settings file."""

from pathlib import Path

import tomli_w

from aml_compact_pipeline.boosters import (
    BOOSTER_SCORES,
    TrainingData,
    Tuned,
    draw_training_data,
    tune,
    uses_own_scores,
)
from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.openmp import require_openmp
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.features import feature_files
from aml_compact_pipeline.partitions import partition_of, pool_of
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.sources import ledger_of

_MARK = b"# Written by aml-compact tune."


@limited()
def tune_dataset(build: Build, seconds: float, trials: int | None, path: Path) -> Tuned:
    """Write the settings that `build` was given, with the boosters' tuned values over them."""
    require_extra("optuna", "tune")
    require_openmp()
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_MARK)):
        raise UserError(f"{path} exists, and tune did not write it. Name another file with --out.")
    tuned = tune(
        _training_data(build), build.settings.boosters, seconds, trials,
        lambda trial, precision: err.print(f"Trial {trial}: validation average precision {precision:.4f}"),
    )  # fmt: skip
    # Leave to publish must not travel with a file that is passed around for its booster settings.
    given = build.settings.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude={"hub", "privacy"}
    )
    given["boosters"] = given.get("boosters", {}) | tuned.values
    outcome = (
        f" On {build.dataset}, the best of {tuned.trials} trials had a\n"
        f"# validation average precision of {tuned.after:.4f}, against {tuned.before:.4f} untuned.\n\n"
    )
    with atomic(path) as scratch:
        scratch.write_bytes(_MARK + (outcome + tomli_w.dumps(given)).encode())
    return tuned


def _training_data(build: Build) -> TrainingData:
    with build.lock():
        inputs = {name: build.ensure(name).folder for name in BOOSTER_SCORES.inputs}
        task = Task(build.home, build.dataset, Declared(build.settings, ()), inputs, out=Path())
        ledger, settings = ledger_of(task), build.settings.boosters
        if uses_own_scores(ledger, settings):
            raise UserError(
                f"{build.dataset} uses scores of its own, so it has no boosters to tune. "
                "Leave out boosters.scores_file and the mapping's score column to train them."
            )
        return draw_training_data(
            ledger, partition_of(task), feature_files(inputs["graph_features"]), settings, pool_of(task)
        )

"""The predictors to diagnose: those that a user names, or those that `eval` saved."""

from collections.abc import Sequence

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.diagnosis.outcomes import Predictors
from aml_compact_pipeline.evaluation.store import saved_evaluations
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.predictions import read_predictors, read_runs


def saved_predictors(home: Home, release: Release) -> Predictors:
    return {name: read_runs(release.cases, paths) for name, paths in saved_evaluations(home, release).items()}


def given_or_saved(home: Home, release: Release, arguments: Sequence[str] | None) -> Predictors:
    if arguments:
        return read_predictors(release.cases, list(arguments))
    if saved := saved_predictors(home, release):
        return saved
    raise UserError(
        f"{release.dataset} {release.version} has no complete evaluation in {home.evaluations}. "
        "Run 'aml-compact eval', or name predictions files."
    )

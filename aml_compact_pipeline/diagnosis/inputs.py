"""The predictors to diagnose: those that a user names, or those that `eval` saved."""

from collections.abc import Sequence

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.diagnosis.outcomes import Predictors
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import read_named, saved_evaluations


def given_or_saved(home: Home, release: Release, arguments: Sequence[str] | None) -> Predictors:
    if found := read_named(release, arguments or saved_evaluations(home, release)):
        return found
    raise UserError(
        f"{release.dataset} {release.version} has no complete evaluation in {home.evaluations}. "
        "Run 'aml-compact eval', or name predictions files."
    )

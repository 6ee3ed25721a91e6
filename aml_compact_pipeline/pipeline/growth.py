"""Making more cases for a run that needs them, so that every answer so far still counts."""

from contextlib import suppress

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import LATEST, Home
from aml_compact_pipeline.core.settings_files import named_layer
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.reproduce import changed_input
from aml_compact_pipeline.pipeline.run import install_release, run_stages
from aml_compact_pipeline.pipeline.settings import Settings, combine, with_files_in
from aml_compact_pipeline.pipeline.unattended import settings_lost
from aml_compact_pipeline.release import Release, open_release


def more_cases(release: Release, home: Home | None = None) -> Release:
    """The next larger release, built from the raw files in the home. It becomes the dataset's latest.

    It holds every case of this one, with the same prompt and the same turn to be asked.
    """
    home, refusal = home or Home.default(), f"{release.title} cannot be given more cases."
    larger = release.design.larger(release.setting("coreset.benign_ratio"), release.setting("coreset.grown"))
    if larger is None:
        raise UserError(f"{refusal} Its design, {release.design.name}, has a fixed size.")
    if all(each.sampled == each.population for each in release.manifest.strata):
        raise UserError(f"{refusal} Every test row is a case already.")
    layers = [named_layer(name, value) for name, value in larger.items()]
    settings = combine([with_files_in(home.raw, release.manifest.full_settings), *layers])
    try:
        changed = changed_input(release.manifest, home, settings)
    except UserError as error:
        raise UserError(f"{refusal} That needs the files that it was built from. {error}") from error
    if changed:
        raise UserError(f"{refusal} That needs the files that it was built from. {changed.cause}")
    build = Build(home, release.dataset, settings)
    with build.lock():
        list(run_stages(build, "Making more cases: "))
        if not _holds(open_release(build.ensure(FLOW[-1]).folder / "release"), release):
            raise UserError(
                f"{refusal} This version of AML Compact, or this machine, makes other cases from its files. "
                f"Start from a new build: {release.rebuilt_with({})}"
            )
        return install_release(build)


def with_growth(home: Home, dataset: str, settings: Settings) -> Settings:
    """A build of the same files and settings as a grown release keeps its cases, which may be paid for."""
    with suppress(FileNotFoundError, UserError):
        folder = home.releases / dataset
        latest = open_release(folder / (folder / LATEST).read_text(encoding="utf-8").strip())
        if (
            (grown := latest.setting("coreset.grown"))
            and "grown" not in settings.coreset.model_fields_set
            and not settings_lost(latest.manifest, settings)
            and not changed_input(latest.manifest, home, settings)
        ):
            coreset = settings.coreset.model_copy(update={"grown": grown})
            return settings.model_copy(update={"coreset": coreset})
    return settings


def _holds(larger: Release, release: Release) -> bool:
    columns = ["case_id", "stratum", "stratum_population", "prompt_hash", *release.design.columns]
    return len(release.cases[columns].merge(larger.cases.reindex(columns=columns))) == len(release.cases)

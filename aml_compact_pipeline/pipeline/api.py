"""`build`, for Python and for the command."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings_files import Layer, named_layer
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.cluster import Cluster
from aml_compact_pipeline.pipeline.growth import with_growth
from aml_compact_pipeline.pipeline.run import StageRun, build_release
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.release import Publication, Release, publish_if_configured


@dataclass(frozen=True)
class Built:
    release: Release
    stages: list[StageRun]
    publication: Publication | None


def build(
    dataset: str = "demo",
    settings: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    settings_file: str | Path | None = None,
    cluster: str | None = None,
    workers: int = 2,
) -> Release:
    """Build a dataset's release, reusing every stage that is up to date.

    `settings` maps `section.key` to a value, or a section to its keys and values. The other arguments are the
    options of `aml-compact build`. As there, the release is published only if `hub.repo` is set.
    """
    if not isinstance(settings, Mapping | None):
        raise UserError('Give settings as a dict, such as {"coreset.seed": 5}, and a file as settings_file.')
    overrides = [named_layer(name, value) for name, value in (settings or {}).items()]
    file = None if settings_file is None else Path(settings_file).expanduser()
    return build_dataset(dataset, preset, file, overrides, cluster, workers).release


def build_dataset(
    dataset: str,
    preset: str | None,
    file: Path | None,
    overrides: Iterable[str | Layer],
    address: str | None,
    workers: int,
) -> Built:
    home = Home.default()
    settings = load_settings(home, dataset, preset=preset, file=file, overrides=overrides)
    settings = with_growth(home, dataset, settings)
    with Cluster(address, workers) if address else nullcontext() as cluster:
        release, stages = build_release(Build(home, dataset, settings, cluster))
    try:
        publication = publish_if_configured(release, settings.hub, settings.privacy)
    except UserError as error:
        raise UserError(f"The release is built, in {release.folder}, but not published. {error}") from error
    return Built(release, stages, publication)

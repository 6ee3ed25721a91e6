"""An asset for each stage, and the asset that publishes a release."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import dagster as dg

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import GOLDEN_DATASET
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.automation import AUTOMATIC
from aml_compact_pipeline.orchestration.checks import check_results, check_specs
from aml_compact_pipeline.orchestration.lineage import HUB, RELEASE, Lineage, settings_asset
from aml_compact_pipeline.orchestration.metadata import describe, describe_stage
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.pipeline import Build, install_release, reason_to_leave
from aml_compact_pipeline.release import LATEST, load_release, publish_if_configured
from aml_compact_pipeline.reports import about


def settings_spec(stage: Stage, datasets: dg.PartitionsDefinition | None) -> dg.AssetSpec:
    return dg.AssetSpec(
        settings_asset(stage),
        description="The settings and files of the current build. What was made under others is stale.",
        group_name="inputs",
        partitions_def=datasets,
    )


def stage_asset(stage: Stage, group: str, datasets: dg.PartitionsDefinition | None) -> dg.AssetsDefinition:
    @_declared(stage, group, datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        with _step(context, pipeline, stage) as (build, lineage):
            lineage.catch_up(stage)
            output = build.ensure(stage, to_read=False)
            for sentence in output.warnings:
                context.log.warning(sentence)
            return dg.MaterializeResult(
                metadata=describe_stage(build, stage),
                data_version=dg.DataVersion(output.key),
                check_results=check_results(build, stage),
                tags=lineage.provenance(stage.inputs),
            )

    return asset


def diagnosis_asset(stage: Stage, datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    """It describes the release that is shown, or else the last one built. Given settings, it builds."""

    @_declared(stage, "diagnosis", datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        with _step(context, pipeline, stage) as (build, lineage):
            if pipeline.gives_settings or not (build.home.releases / build.dataset / LATEST).exists():
                lineage.catch_up(RELEASE, itself=True)
                install_release(build)
            shown = lineage.latest(RELEASE.name)
            version = shown.metadata["version"].value if shown else ""
            if not (build.home.releases / build.dataset / str(version)).is_dir():
                raise UserError(
                    f"The release {version} is no longer in releases/. Materialize release again."
                )
            release = load_release(f"{build.dataset}@{version}", build.home)
            output = build.ensure(about(stage, release))
            return dg.MaterializeResult(
                metadata=describe(output) | {"simulated": release.manifest.source.simulated},
                data_version=dg.DataVersion(output.key),
                tags=lineage.provenance(stage.inputs, follows=True),
            )

    return asset


def hub_asset(datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    deps = [settings_asset(RELEASE), RELEASE.name]

    @dg.asset(name=HUB, deps=deps, group_name="release", code_version="1", partitions_def=datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        """The release on the Hugging Face Hub, verified again and tagged. Skipped unless hub.repo is set."""
        with _step(context, pipeline, RELEASE) as (build, lineage):
            settings, publication = build.settings, None
            if settings.hub.repo:
                lineage.catch_up(RELEASE, itself=True)
                publication = publish_if_configured(install_release(build), settings.hub, settings.privacy)
            status = str(publication or "Skipped: no repo is configured. Set hub.repo to publish.")
            context.log.info(status)
            return dg.MaterializeResult(
                metadata={"status": status, **(asdict(publication) if publication else {})},
                data_version=dg.DataVersion(publication.commit if publication else "skipped"),
                tags=lineage.provenance((RELEASE.name,), follows=True),
            )

    return asset


def _declared(
    stage: Stage, group: str, datasets: dg.PartitionsDefinition | None
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    return dg.asset(
        name=stage.name,
        description=stage.description,
        deps=[settings_asset(stage), *stage.inputs],
        group_name=group,
        code_version=str(stage.version),
        partitions_def=datasets,
        check_specs=check_specs(stage, datasets),
    )


@contextmanager
def _step(
    context: dg.AssetExecutionContext, pipeline: Pipeline, stage: Stage
) -> Iterator[tuple[Build, Lineage]]:
    """A user's mistake is shown as its message. Trying again would not mend it."""
    dataset = context.partition_key if context.assets_def.partitions_def else GOLDEN_DATASET
    try:
        build = pipeline.build(context.run.run_id, dataset)
        with build.lock():
            # The user may have built a release since this run was asked for.
            if AUTOMATIC in context.run.tags and (reason := reason_to_leave(build.home, dataset)):
                raise UserError(reason)
            yield build, Lineage(context, build, settings_asset(stage))
    except UserError as error:
        raise dg.Failure(str(error), metadata={"dataset": dataset}, allow_retries=False) from None

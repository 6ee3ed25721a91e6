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
from aml_compact_pipeline.orchestration.lineage import Lineage
from aml_compact_pipeline.orchestration.metadata import describe, describe_stage
from aml_compact_pipeline.orchestration.outside import note_instance
from aml_compact_pipeline.orchestration.record import HUB, RELEASE, settings_asset
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.pipeline import Build, reason_to_leave
from aml_compact_pipeline.release import publish_if_configured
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
        with step(context, pipeline) as (build, lineage):
            lineage.catch_up(stage)
            output = build.ensure(stage, to_read=False)
            for sentence in output.warnings:
                context.log.warning(sentence)
            return lineage.result(
                output.key, describe_stage(build, stage), stage.inputs, check_results(build, stage)
            )

    return asset


def diagnosis_asset(stage: Stage, datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    """It describes the current release. Given settings, it builds that first."""

    @_declared(stage, "diagnosis", datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        with step(context, pipeline) as (build, lineage):
            release = lineage.release(pipeline.gives_settings)
            output = build.ensure(about(stage, release))
            metadata = describe(output) | {"simulated": release.manifest.source.simulated}
            return lineage.result(output.key, metadata, stage.inputs)

    return asset


def hub_asset(datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        name=HUB,
        deps=[settings_asset(RELEASE), RELEASE.name],
        group_name="release",
        code_version="1",
        partitions_def=datasets,
        check_specs=check_specs(HUB, {}, datasets),
    )
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        """The release on the Hugging Face Hub, verified again and tagged. Skipped unless hub.repo is set."""
        with step(context, pipeline) as (build, lineage):
            settings, publication = build.settings, None
            if settings.hub.repo:
                release = lineage.release(build_it=True)
                publication = publish_if_configured(release, settings.hub, settings.privacy)
            status = str(publication or "Skipped: no repo is configured. Set hub.repo to publish.")
            context.log.info(status)
            metadata = {"status": status, **(asdict(publication) if publication else {})}
            return lineage.result(publication.commit if publication else "skipped", metadata, (RELEASE.name,))

    return asset


def _declared(
    stage: Stage, group: str, datasets: dg.PartitionsDefinition | None
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    described = {name: check.__doc__ for name, check in stage.checks.items()}
    return dg.asset(
        name=stage.name,
        description=stage.description,
        deps=[settings_asset(stage), *stage.inputs],
        group_name=group,
        code_version=str(stage.version),
        partitions_def=datasets,
        check_specs=check_specs(stage.name, described, datasets),
    )


@contextmanager
def step(context: dg.AssetExecutionContext, pipeline: Pipeline) -> Iterator[tuple[Build, Lineage]]:
    """A user's mistake is shown as its message. Trying again would not mend it."""
    dataset = context.partition_key if context.assets_def.partitions_def else GOLDEN_DATASET
    try:
        build = pipeline.build(context.run.run_id, dataset)
        with build.lock():
            # The user may have built a release since this run was asked for.
            if AUTOMATIC in context.run.tags and (reason := reason_to_leave(build.home, dataset)):
                raise UserError(reason)
            note_instance(build.home, context.instance)
            yield build, Lineage(context, build)
    except UserError as error:
        raise dg.Failure(str(error), metadata={"dataset": dataset}, allow_retries=False) from None

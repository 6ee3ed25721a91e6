"""An asset for each stage, and the assets that install and publish a release."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import dagster as dg

from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.failures import explained
from aml_compact_pipeline.orchestration.metadata import describe
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.flow import STAGES, upstream
from aml_compact_pipeline.pipeline.run import install_release
from aml_compact_pipeline.release.format import CARD
from aml_compact_pipeline.release.hub import publish_if_configured
from aml_compact_pipeline.release.read import Release


def stage_asset(
    stage: Stage,
    group: str,
    datasets: dg.PartitionsDefinition | str,
    install: Callable[[Build], Release] | None = None,
) -> dg.AssetsDefinition:
    """`datasets` is the partitions, or the one dataset of an unpartitioned asset."""
    # Most stages read the transactions, and an edge for each such read would bury the flow in the UI.
    indirect = {earlier for name in stage.inputs for earlier in upstream(STAGES[name])}

    @dg.asset(
        name=stage.name,
        description=stage.description,
        deps=[name for name in stage.inputs if name not in indirect],
        group_name=group,
        code_version=str(stage.version),
        partitions_def=None if isinstance(datasets, str) else datasets,
        check_specs=[
            dg.AssetCheckSpec(name, asset=stage.name, description=check.__doc__, blocking=True)
            for name, check in stage.checks.items()
        ],
    )
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        with explained():
            build = pipeline.build(
                context.run.run_id, datasets if isinstance(datasets, str) else context.partition_key
            )
            with build.lock():
                output = build.ensure(stage)
                problems = {name: x if isinstance(x, str) else None for name, x in build.check(stage).items()}
                metadata = describe(output) | (_describe_release(install(build)) if install else {})
                if "transactions" in upstream(stage):
                    metadata["simulated"] = build.ensure("transactions").summary["simulated"]
        return dg.MaterializeResult(
            metadata=metadata,
            data_version=dg.DataVersion(output.key),
            check_results=[
                dg.AssetCheckResult(check_name=name, passed=not problem, description=problem)
                for name, problem in problems.items()
            ],
        )

    return asset


def hub_asset(datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(deps=["release"], group_name="release", code_version="1", partitions_def=datasets)
    def hub_dataset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        """The release on the Hugging Face Hub, verified again and tagged. Skipped unless hub.repo is set."""
        with explained():
            build = pipeline.build(context.run.run_id, context.partition_key)
            publication = build.settings.hub.repo and publish_if_configured(
                install_release(build), build.settings.hub, build.settings.privacy
            )
        if not publication:
            status = "Skipped: no repo is configured. Set hub.repo to publish."
            context.log.info(status)
            return dg.MaterializeResult(metadata={"status": status}, data_version=dg.DataVersion("skipped"))
        return dg.MaterializeResult(
            metadata={"status": str(publication), **asdict(publication)},
            data_version=dg.DataVersion(publication.commit),
        )

    return hub_dataset


def _describe_release(release: Release) -> dict[str, Any]:
    card = (release.folder / CARD).read_text(encoding="utf-8")
    return {
        "folder": dg.MetadataValue.path(release.folder),
        "card": dg.MetadataValue.md(card.partition("\n---\n")[2]),
    }

"""Assembling the code location."""

from functools import partial

import dagster as dg

from aml_compact_pipeline.core.home import GOLDEN_DATASET
from aml_compact_pipeline.orchestration.assets import hub_asset, stage_asset
from aml_compact_pipeline.orchestration.jobs import JOBS
from aml_compact_pipeline.orchestration.partitions import DatasetPartitions
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.orchestration.schedules import rebuild_releases
from aml_compact_pipeline.orchestration.sensors import raw_files_changed
from aml_compact_pipeline.pipeline.flow import DIAGNOSIS, FLOW, GOLDEN, STUDIES
from aml_compact_pipeline.pipeline.run import install_release


def make_definitions(pipeline: Pipeline | None = None) -> dg.Definitions:
    datasets = DatasetPartitions()
    return dg.Definitions(
        assets=[
            *(stage_asset(stage, "release", datasets) for stage in FLOW[:-1]),
            stage_asset(FLOW[-1], "release", datasets, install_release),
            hub_asset(datasets),
            *(stage_asset(stage, "studies", datasets) for stage in STUDIES),
            *(stage_asset(stage, "diagnosis", datasets) for stage in DIAGNOSIS),
            *(stage_asset(stage, "golden", GOLDEN_DATASET) for stage in GOLDEN[:-1]),
            stage_asset(GOLDEN[-1], "golden", GOLDEN_DATASET, partial(install_release, stages=GOLDEN)),
        ],
        jobs=JOBS,
        schedules=[rebuild_releases],
        sensors=[raw_files_changed],
        resources={"pipeline": pipeline or Pipeline()},
        # The stages use every core themselves, and a process for each would cost seconds apiece.
        executor=dg.in_process_executor,
    )

"""Assembling the code location."""

import dagster as dg

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.assets import diagnosis_asset, hub_asset, settings_spec, stage_asset
from aml_compact_pipeline.orchestration.automation import (
    arrivals_sensor,
    leaderboard_schedule,
    rebuild_schedule,
)
from aml_compact_pipeline.orchestration.jobs import JOBS
from aml_compact_pipeline.orchestration.leaderboard import answers_asset, leaderboard_asset
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.pipeline import DIAGNOSIS, FLOW, GOLDEN, STUDIES
from aml_compact_pipeline.sources import dataset_names


def make_definitions() -> dg.Definitions:
    # Dynamic partitions would have to be registered before `dagster asset materialize` could name one.
    datasets = dg.StaticPartitionsDefinition(dataset_names(Home.default()))
    return dg.Definitions(
        assets=[
            settings_spec(FLOW[0], datasets),
            *(stage_asset(stage, "release", datasets) for stage in FLOW),
            hub_asset(datasets),
            answers_asset(datasets),
            leaderboard_asset(datasets),
            *(stage_asset(stage, "studies", datasets) for stage in STUDIES),
            *(diagnosis_asset(stage, datasets) for stage in DIAGNOSIS),
            settings_spec(GOLDEN[0], None),
            *(stage_asset(stage, "golden", None) for stage in GOLDEN),
        ],
        jobs=JOBS,
        schedules=[rebuild_schedule(datasets), leaderboard_schedule(datasets)],
        sensors=[arrivals_sensor(datasets)],
        resources={"pipeline": Pipeline()},
        # The stages use every core themselves, and a process for each would cost seconds apiece.
        executor=dg.in_process_executor,
    )

"""A regular rebuild, and a build for each new or changed dataset. Both start stopped."""

import os
import time

import dagster as dg

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.jobs import BUILD_RELEASE
from aml_compact_pipeline.pipeline import datasets_in_raw, settled_changes
from aml_compact_pipeline.sources import DEMO

QUIET_SECONDS = int(os.environ.get("AML_COMPACT_QUIET_SECONDS") or 60)


def rebuild_schedule(datasets: dg.PartitionsDefinition) -> dg.ScheduleDefinition:
    @dg.schedule(job=BUILD_RELEASE, cron_schedule=os.environ.get("AML_COMPACT_SCHEDULE") or "0 3 * * *")
    def rebuild_releases() -> list[dg.RunRequest]:
        """Build every dataset in raw/, or the demo if there is none. Finished stages are reused."""
        return [_request(datasets, name, name) for name in datasets_in_raw(Home.default()) or [DEMO]]

    return rebuild_releases


def arrivals_sensor(datasets: dg.PartitionsDefinition) -> dg.SensorDefinition:
    @dg.sensor(job=BUILD_RELEASE, minimum_interval_seconds=max(1, QUIET_SECONDS // 2))
    def raw_files_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Build a dataset once its files in raw/ are new or changed, and have stopped growing."""
        ready, cursor = settled_changes(Home.default(), context.cursor, time.time(), QUIET_SECONDS)
        return dg.SensorResult(
            [_request(datasets, name, f"{name}:{stamp}") for name, stamp in ready.items()],
            skip_reason=None if ready else "No raw file has changed and then stopped growing.",
            cursor=cursor,
        )

    return raw_files_changed


def _request(datasets: dg.PartitionsDefinition, name: str, run_key: str) -> dg.RunRequest:
    if name in datasets.get_partition_keys():
        return dg.RunRequest(run_key, partition_key=name)
    # This process loaded the partitions before the dataset came. The run's own process loads them afresh.
    return dg.RunRequest(run_key, tags={"dagster/partition": name})

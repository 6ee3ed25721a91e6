"""A build for each new or changed dataset, stopped by default."""

import os
import time

import dagster as dg

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.jobs import BUILD_RELEASE
from aml_compact_pipeline.pipeline.arrivals import settled_changes

QUIET_SECONDS = int(os.environ.get("AML_COMPACT_QUIET_SECONDS") or 60)


@dg.sensor(job=BUILD_RELEASE, minimum_interval_seconds=max(1, QUIET_SECONDS // 2))
def raw_files_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Build a dataset once its files in raw/ are new or changed, and have stopped growing."""
    ready, cursor = settled_changes(Home.default(), context.cursor, time.time(), QUIET_SECONDS)
    return dg.SensorResult(
        [dg.RunRequest(run_key=f"{name}:{stamp}", partition_key=name) for name, stamp in ready.items()],
        skip_reason=None if ready else "No raw file has changed and then stopped growing.",
        cursor=cursor,
    )

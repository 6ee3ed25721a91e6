"""A regular rebuild, stopped by default."""

import os

import dagster as dg

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.jobs import BUILD_RELEASE
from aml_compact_pipeline.sources.datasets import DEMO, dataset_names, files_in


@dg.schedule(job=BUILD_RELEASE, cron_schedule=os.environ.get("AML_COMPACT_SCHEDULE") or "0 3 * * *")
def rebuild_releases() -> list[dg.RunRequest]:
    """Build every dataset in raw/, or the demo if there is none. Stages that are up to date are reused."""
    home = Home.default()
    names = [name for name in dataset_names(home) if files_in(home.raw, name)] or [DEMO]
    return [dg.RunRequest(run_key=name, partition_key=name) for name in names]

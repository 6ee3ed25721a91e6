"""A regular rebuild and leaderboard, and a build for each new or changed dataset. All start stopped."""

import os
import time
from logging import Logger

import dagster as dg

from aml_compact_pipeline import evaluation
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.jobs import BUILD_RELEASE, UPDATE_LEADERBOARD
from aml_compact_pipeline.pipeline import datasets_in_raw, reason_to_leave, settled_changes
from aml_compact_pipeline.sources import DEMO, dataset_names

AUTOMATIC = "aml_compact/automatic"
"""The tag of a run that nobody started."""
QUIET_SECONDS = int(os.environ.get("AML_COMPACT_QUIET_SECONDS") or 60)


def rebuild_schedule(datasets: dg.PartitionsDefinition) -> dg.ScheduleDefinition:
    @dg.schedule(job=BUILD_RELEASE, cron_schedule=os.environ.get("AML_COMPACT_SCHEDULE") or "0 3 * * *")
    def rebuild_releases(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Build every dataset in raw/, or the demo if there is none. Finished stages are reused."""
        requests, left = _requests(
            context.log, datasets, {name: name for name in datasets_in_raw(Home.default()) or [DEMO]}
        )
        return requests or dg.SkipReason(left)

    return rebuild_releases


def leaderboard_schedule(datasets: dg.PartitionsDefinition) -> dg.ScheduleDefinition:
    cron = os.environ.get("AML_COMPACT_LEADERBOARD_SCHEDULE") or "0 4 * * *"

    @dg.schedule(job=UPDATE_LEADERBOARD, cron_schedule=cron)
    def update_leaderboards() -> list[dg.RunRequest] | dg.SkipReason:
        """Update the leaderboard of every dataset that has a file of models. Only what is new is asked."""
        home = Home.default()
        # These runs replace no release, so they need not leave one that has settings of its own.
        names = [name for name in dataset_names(home) if evaluation.models_path(home, name).exists()]
        return [_request(datasets, name, name, {}) for name in names] or dg.SkipReason(
            "No dataset has a file of models, raw/NAME_Models.toml."
        )

    return update_leaderboards


def arrivals_sensor(datasets: dg.PartitionsDefinition) -> dg.SensorDefinition:
    @dg.sensor(job=BUILD_RELEASE, minimum_interval_seconds=max(1, QUIET_SECONDS // 2))
    def raw_files_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Build a dataset once its files in raw/ are new or changed, and have stopped growing."""
        ready, cursor = settled_changes(Home.default(), context.cursor, time.time(), QUIET_SECONDS)
        requests, left = _requests(
            context.log, datasets, {name: f"{name}:{stamp}" for name, stamp in ready.items()}
        )
        idle = left or "No raw file has changed and then stopped growing."
        return dg.SensorResult(requests, skip_reason=None if requests else idle, cursor=cursor)

    return raw_files_changed


def _requests(
    log: Logger, datasets: dg.PartitionsDefinition, keys: dict[str, str]
) -> tuple[list[dg.RunRequest], str]:
    """A run for each dataset under its run key, and why any is left out."""
    requests, left = [], []
    for name, key in keys.items():
        if reason := reason_to_leave(Home.default(), name):
            log.warning(reason)
            left.append(reason)
        else:
            requests.append(_request(datasets, name, key, {AUTOMATIC: "true"}))
    return requests, " ".join(left)


def _request(datasets: dg.PartitionsDefinition, name: str, key: str, tags: dict[str, str]) -> dg.RunRequest:
    if name in datasets.get_partition_keys():
        return dg.RunRequest(key, partition_key=name, tags=tags)
    # This process loaded the partitions before the dataset came. The run's own loads them afresh.
    return dg.RunRequest(key, tags=tags | {"dagster/partition": name})

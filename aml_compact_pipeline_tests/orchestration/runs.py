"""Dagster runs in this process."""

import dagster as dg

from aml_compact_pipeline.orchestration import factory


def run(job="build_release", partition="small", only=None, instance=None, **config):
    """`only` selects assets of the job, as the UI does."""
    return (
        factory.make_definitions()
        .resolve_job_def(job)
        .execute_in_process(
            {"resources": {"pipeline": {"config": config}}},
            instance=instance,
            partition_key=partition,
            asset_selection=only and [dg.AssetKey(name) for name in only],
            raise_on_error=False,
        )
    )


def materializations(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization for event in events}

"""A build on Dagster's Dask executor, with feature slices and booster seeds as separate steps.

The workers share the home, and pass nothing to one another but the files in its cache.
"""

import logging
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagster as dg

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.stage import Stage, Step
from aml_compact_pipeline.core.threads import VARIABLE, threads
from aml_compact_pipeline.orchestration.failures import explained
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.run import StageRun, install_release
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.release.read import Release


def build_on_cluster(build: Build, address: str, workers: int) -> tuple[Release, list[StageRun]]:
    """`address` is a Dask scheduler's, or `local` for `workers` processes on this machine."""
    require_extra("dagster_dask", "dask")
    # The executor keys Dask's tasks by job and step name alone, so runs that shared a name would be
    # handed one another's results.
    name = f"build_{uuid.uuid4().hex[:12]}"
    arguments: Any = (name, str(build.home.root), build.dataset, build.settings.model_dump_json(), workers)
    job = dg.build_reconstructable_job(__name__, cluster_job.__name__, arguments)
    config = {
        "execution": {"config": {"cluster": _cluster(address, workers)}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with build.lock(), _instance(build) as instance, err.status(f"Building on {address}"):
        result = dg.execute_job(job, instance, run_config=config, tags={"dataset": build.dataset})
        _raise_first_failure(result, address)
        facts: dict[str, Any] = {
            event.materialization.asset_key.to_user_string(): event.materialization.metadata
            for event in result.get_asset_materialization_events()
        }
        runs = [
            StageRun(stage.name, facts[stage.name]["seconds"].value, facts[stage.name]["reused"].value)
            for stage in FLOW
        ]
        err.print("\n".join(map(str, runs)))
        return install_release(build), runs


def cluster_job(name: str, root: str, dataset: str, settings: str, shares: int) -> dg.JobDefinition:
    """Each worker makes the job again from these arguments. The executor cannot fan out at run time, so
    a stage's parts are dealt among a fixed number of steps."""

    def build() -> Build:
        return Build(Home(Path(root)), dataset, Settings.model_validate_json(settings), locking=False)

    def share_op(stage: Stage, step: Step, share: int, among: int) -> dg.OpDefinition:
        return _op(
            f"{stage.name}_{step.name}_{share}", lambda _: build().run_share(stage, step, share, among)
        )

    def stage_op(stage: Stage) -> dg.OpDefinition:
        def finish(context: dg.OpExecutionContext) -> None:
            output = build().require(stage)
            facts = {"seconds": round(output.seconds, 3), "reused": output.reused}
            context.log_event(dg.AssetMaterialization(stage.name, partition=dataset, metadata=facts))

        return _op(stage.name, finish)

    @dg.job(name=name, executor_def=require_extra("dagster_dask", "dask").dask_executor)
    def job() -> None:
        last: list[Any] = []
        for stage in FLOW:
            for step in stage.steps:
                among = shares if step.splits else 1
                last = [share_op(stage, step, share, among)(after=last) for share in range(among)]
            last = [stage_op(stage)(after=last)]

    return job


def _op(name: str, work: Callable[[dg.OpExecutionContext], None]) -> dg.OpDefinition:
    @dg.op(name=name, ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
    def op(context: dg.OpExecutionContext) -> None:
        with explained():
            work(context)

    return op


def _cluster(address: str, workers: int) -> dict[str, Any]:
    if address != "local":
        return {"existing": {"address": address}}
    return {
        "local": {
            "n_workers": workers,
            "host": "127.0.0.1",
            "dashboard_address": None,
            # Dask would restart a worker that passes its even share, but only one step is large at a time.
            "memory_limit": 0,
            # A heartbeat in flight as the cluster closes is logged as an error, with a traceback, after a
            # build that went well. A step's own failure comes back through Dagster.
            "silence_logs": logging.CRITICAL,
            "env": {VARIABLE: str(max(1, threads() // workers))},
        }
    }


def _instance(build: Build) -> dg.DagsterInstance:
    """The workers log to the user's own instance if there is one, and else to one beside the cache."""
    if os.environ.get("DAGSTER_HOME"):
        return dg.DagsterInstance.get()
    folder = build.home.work / build.dataset / ".dagster"
    folder.mkdir(parents=True, exist_ok=True)
    return dg.DagsterInstance.local_temp(str(folder), overrides={"telemetry": {"enabled": False}})


def _raise_first_failure(result: dg.JobExecutionResult, address: str) -> None:
    if result.success:
        return
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data:
            raise UserError(failure.user_failure_data.description)
        raise UserError(f"The step {event.step_key} failed on a worker. {failure.error}")
    raise UserError(
        f"The build on {address} did not finish. Check that the scheduler answers there, and that each "
        "worker has this package and sees the same home. Run again to carry on from the finished steps."
    )

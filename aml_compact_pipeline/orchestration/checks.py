"""A stage's checks and warnings, as asset checks of each dataset."""

import warnings
from collections.abc import Mapping

import dagster as dg

from aml_compact_pipeline.core.stage import NotApplicable, Stage
from aml_compact_pipeline.pipeline import FLOW, Build
from aml_compact_pipeline.release import Release, open_release
from aml_compact_pipeline.scoring import WATCHED, readings

NO_WARNINGS, UP_TO_DATE = "no_warnings", "up_to_date"
_STAGES_THAT_WARN = ("transactions", "partitions", "graph_features", "booster_scores")


def check_specs(
    asset: str, described: Mapping[str, str | None], datasets: dg.PartitionsDefinition | None
) -> list[dg.AssetCheckSpec]:
    """The checks that block, by name, and those that only warn."""
    warn = {}
    if asset in _STAGES_THAT_WARN:
        warn[NO_WARNINGS] = "The stage found nothing implausible. A warning blocks nothing."
    if asset == FLOW[-1].name:
        warn |= WATCHED
    if datasets:
        warn[UP_TO_DATE] = "The asset belongs to the dataset's latest build. If not, materialize it again."
    # Checks by partition are a preview in the Dagster version that this package pins.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name, asset=asset, description=text, blocking=name not in warn, partitions_def=datasets
            )
            for name, text in {**described, **warn}.items()
        ]


def up_to_date(dataset: str | None, fresh: bool) -> list[dg.AssetCheckResult]:
    """The graph marks no partitioned asset as unsynced, but it does show a check that warns."""
    said = None if fresh else f"Out of date: {dataset} has since been built with other settings or files."
    return [_result(UP_TO_DATE, said, dataset)] if dataset else []


def skip_unreached(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster shows as failed each check that a failed run planned and never reached.

    One that a cancelled run planned is shown as skipped, and its last real result goes on counting.
    """
    kinds = dg.DagsterEventType
    wanted = {kinds.STEP_FAILURE, kinds.ASSET_CHECK_EVALUATION_PLANNED, kinds.ASSET_CHECK_EVALUATION}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=wanted)]
    if not any(event.is_step_failure for event in events):
        return
    reached = {
        event.asset_check_evaluation_data.asset_check_key
        for event in events
        if event.event_type == kinds.ASSET_CHECK_EVALUATION
    }
    unreached = [
        event
        for event in events
        if event.event_type == kinds.ASSET_CHECK_EVALUATION_PLANNED
        and event.asset_check_planned_data.asset_check_key not in reached
    ]
    if unreached:
        status, tags = dg.DagsterRunStatus.CANCELED, {"aml_compact/failed_run": run_id}
        skipped = instance.add_run(dg.DagsterRun("checks_not_reached", status=status, tags=tags))
        for event in unreached:
            instance.report_dagster_event(event, skipped.run_id)


def check_results(build: Build, stage: Stage) -> list[dg.AssetCheckResult]:
    found = build.check(stage)
    if stage.name in _STAGES_THAT_WARN:
        found = found | {NO_WARNINGS: " ".join(build.ensure(stage).warnings)}
    results = [_result(name, said, build.dataset) for name, said in found.items()]
    if stage.name == FLOW[-1].name:
        results += watch_results(open_release(build.ensure(stage).folder / "release"))
    return results


def watch_results(release: Release) -> list[dg.AssetCheckResult]:
    """An undecided limit is no pass. None of these blocks, since the release is the evidence."""
    found, unset = readings(release), NotApplicable("The dataset has no such limit, periods or groups.")
    return [
        dg.AssetCheckResult(
            check_name=name,
            passed=own.outcome == "pass",
            severity=dg.AssetCheckSeverity.ERROR if own.outcome == "fail" else dg.AssetCheckSeverity.WARN,
            description=own.said,
            metadata={"dataset": release.dataset, "applies": True, "outcome": own.outcome},
        )
        if (own := found.get(name))
        else _result(name, unset, release.dataset)
        for name in WATCHED
    ]


def _result(name: str, said: str | NotApplicable | None, dataset: str) -> dg.AssetCheckResult:
    applies = not isinstance(said, NotApplicable)
    return dg.AssetCheckResult(
        check_name=name,
        passed=not (applies and said),
        severity=dg.AssetCheckSeverity.WARN
        if name in (NO_WARNINGS, UP_TO_DATE)
        else dg.AssetCheckSeverity.ERROR,
        description=f"Does not apply. {said.reason}" if isinstance(said, NotApplicable) else said or None,
        metadata={"dataset": dataset, "applies": applies},
    )

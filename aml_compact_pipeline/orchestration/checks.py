"""A stage's checks and warnings, as asset checks of each dataset."""

import warnings

import dagster as dg

from aml_compact_pipeline.core.stage import NotApplicable, Stage
from aml_compact_pipeline.pipeline import Build

NO_WARNINGS = "no_warnings"
_STAGES_THAT_WARN = ("transactions", "partitions", "graph_features", "booster_scores")


def check_specs(stage: Stage, datasets: dg.PartitionsDefinition | None) -> list[dg.AssetCheckSpec]:
    described = {name: check.__doc__ for name, check in stage.checks.items()}
    if stage.name in _STAGES_THAT_WARN:
        described[NO_WARNINGS] = "The stage found nothing implausible. A warning blocks nothing."
    # Checks by partition are a preview in the Dagster version that this package pins.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name,
                asset=stage.name,
                description=text,
                blocking=name != NO_WARNINGS,
                partitions_def=datasets,
            )
            for name, text in described.items()
        ]


def check_results(build: Build, stage: Stage) -> list[dg.AssetCheckResult]:
    found = build.check(stage)
    if stage.name in _STAGES_THAT_WARN:
        found = found | {NO_WARNINGS: " ".join(build.ensure(stage).warnings)}
    return [_result(name, said, build.dataset) for name, said in found.items()]


def _result(name: str, said: str | NotApplicable | None, dataset: str) -> dg.AssetCheckResult:
    applies = not isinstance(said, NotApplicable)
    return dg.AssetCheckResult(
        check_name=name,
        passed=not (applies and said),
        severity=dg.AssetCheckSeverity.WARN if name == NO_WARNINGS else dg.AssetCheckSeverity.ERROR,
        description=f"Does not apply. {said.reason}" if isinstance(said, NotApplicable) else said or None,
        metadata={"dataset": dataset, "applies": applies},
    )

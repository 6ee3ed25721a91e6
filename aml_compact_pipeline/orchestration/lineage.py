"""Keeping Dagster's record of a dataset true to one build."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import LATEST
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.checks import check_results, up_to_date
from aml_compact_pipeline.orchestration.metadata import describe_stage
from aml_compact_pipeline.orchestration.outside import follow
from aml_compact_pipeline.orchestration.record import INPUT_VERSION, RELEASE, EventLog
from aml_compact_pipeline.pipeline import Build, install_release, upstream
from aml_compact_pipeline.release import Release, load_release


class Lineage:
    """One step's part in the record. Hold the dataset's lock while using it."""

    def __init__(self, context: dg.AssetExecutionContext, build: Build) -> None:
        self._context, self._build = context, build
        partition = build.dataset if context.assets_def.partitions_def else None
        self._record = EventLog(context.instance, partition, context.log_event)
        self._stages = self._record.stages

    def catch_up(self, stage: Stage, itself: bool = False) -> None:
        """Make all that the stage is made from, and record what the run's own steps have not."""
        build = self._build
        build.ensure(next(iter(self._stages.values())))
        self._begin()
        needed = upstream(stage) | ({stage.name} if itself else set())
        for earlier in (each for each in self._stages.values() if each.name in needed):
            output, known = build.ensure(earlier), self._record.current(earlier.name)
            if not (known and (output.reused or known.record.run_id == self._context.run.run_id)):
                self._record.add(
                    earlier, output.key, describe_stage(build, earlier), check_results(build, earlier)
                )
            build.require(earlier)

    def release(self, build_it: bool = False) -> Release:
        """The dataset's current release, which commands open too. It is built if there is none."""
        build = self._build
        if build_it or not (build.home.releases / build.dataset / LATEST).exists():
            self.catch_up(RELEASE, itself=True)
            install_release(build)
        release = load_release(build.dataset, build.home)
        follow(self._record, release, build.home)
        return release

    def recorded(self, name: str) -> Mapping[str, dg.MetadataValue]:
        """What another asset's latest event says of this dataset."""
        known = self._record.latest(name)
        return known.metadata if known else {}

    def result(
        self,
        version: str,
        metadata: Mapping[str, Any],
        inputs: tuple[str, ...],
        checks: Iterable[dg.AssetCheckResult] = (),
    ) -> dg.MaterializeResult:
        """Dagster notes a step's inputs as the step starts, which is before `catch_up` has recorded them."""
        follows = self._context.asset_key.path[0] not in self._stages
        fresh = not follows or self._record.current(RELEASE.name) or not self._record.latest(RELEASE.name)
        return dg.MaterializeResult(
            metadata=metadata,
            data_version=dg.DataVersion(version),
            check_results=[*checks, *up_to_date(self._record.partition, bool(fresh))],
            tags=self._record.provenance(inputs, follows),
        )

    def _begin(self) -> None:
        """Go on with the current build if this run agrees with all of it, and otherwise start another."""
        record, stages = self._record, self._stages
        current = record.whole_build()
        outdated = {
            name: known
            for name, known in current.items()
            if self._key(stages.get(name, RELEASE))
            != (known.version if name in stages else known.tags[INPUT_VERSION + RELEASE.name])
        }
        if not outdated and record.latest(record.settings):
            return
        record.begin(self._build.settings.model_dump(mode="json", exclude_defaults=True), outdated)
        selected = {node.name for node in self._context.job_def.nodes}
        for name, known in current.items():
            if name not in outdated and name not in selected:
                record.keep(name, known, check_results(self._build, stages[name]) if name in stages else ())

    def _key(self, stage: Stage) -> str | None:
        try:
            output = self._build.cached(stage)
        except UserError:
            return None  # A stage outside this run may lack a file under these settings.
        return output.key if output else None

"""Keeping Dagster's record of a dataset true to one build.

Dagster knows nothing of a run's settings, and marks an asset stale only if a direct input has changed. So
every asset also depends on an external one, the settings. Its data version names the current build, and
changes when a run's settings or files would change any recorded output.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

import dagster as dg

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.checks import check_results
from aml_compact_pipeline.orchestration.metadata import describe_stage
from aml_compact_pipeline.pipeline import DIAGNOSIS, FLOW, GOLDEN, STUDIES, Build, upstream

HUB = "hub_dataset"
RELEASE = FLOW[-1]
# These work from the release that is shown, and belong to whichever build made it.
_FOLLOWERS = (HUB, *(stage.name for stage in DIAGNOSIS))

_VERSION, _CODE = "dagster/data_version", "dagster/code_version"
_INPUT_VERSION, _INPUT_EVENT = "dagster/input_data_version/", "dagster/input_event_pointer/"
# The type of a public field, which Dagster does not export by name.
_CheckedEvent = get_args(get_type_hints(dg.AssetCheckEvaluation)["target_materialization_data"])[0]


def settings_asset(stage: Stage) -> str:
    return "golden_settings" if stage in GOLDEN else "settings"


@dataclass(frozen=True)
class Recorded:
    """An asset's latest event for the dataset."""

    record: dg.EventLogRecord
    tags: Mapping[str, str]
    metadata: Mapping[str, dg.MetadataValue]

    @property
    def version(self) -> str | None:
        return self.tags.get(_VERSION)


class Lineage:
    """One step's view of the record. Hold the dataset's lock while using it."""

    def __init__(self, context: dg.AssetExecutionContext, build: Build, settings: str) -> None:
        self._context, self._build, self._settings = context, build, settings
        self._stages = GOLDEN if settings == settings_asset(GOLDEN[0]) else (*FLOW, *STUDIES)
        self._partition = build.dataset if context.assets_def.partitions_def else None
        # Of an external asset, Dagster reads observations if it has partitions, and else materializations.
        self._observed = settings if self._partition else None

    def latest(self, name: str) -> Recorded | None:
        instance = self._context.instance
        fetch = instance.fetch_observations if name == self._observed else instance.fetch_materializations
        partitions = [self._partition] if self._partition else None
        for record in fetch(dg.AssetRecordsFilter(dg.AssetKey(name), partitions), limit=1).records:
            if event := record.asset_materialization or record.asset_observation:
                return Recorded(record, event.tags or {}, event.metadata)
        return None

    def catch_up(self, stage: Stage, itself: bool = False) -> None:
        """Make all that the stage is made from, and record what the run's own steps have not."""
        self._build.ensure(self._stages[0])
        self._begin()
        needed = upstream(stage) | ({stage.name} if itself else set())
        for earlier in (each for each in self._stages if each.name in needed):
            output, known = self._build.ensure(earlier), self._current(earlier.name)
            if not (known and (output.reused or known.record.run_id == self._context.run.run_id)):
                self._record(earlier, output.key, describe_stage(self._build, earlier))
            self._build.require(earlier)

    def provenance(self, inputs: tuple[str, ...], follows: bool = False) -> dict[str, str]:
        """Dagster notes a step's inputs as the step starts, which is before `catch_up` has recorded them."""
        tags, release = {}, self.latest(RELEASE.name) if follows else None
        for name in (self._settings, *inputs):
            known = None if follows and not release else self.latest(name)
            # Pointing at the first event of all makes the input's own first event count as a change.
            tags[_INPUT_EVENT + name] = str(known.record.storage_id if known else 1)
            tags[_INPUT_VERSION + name] = (known and known.version) or "none"
        if release:
            tags |= {key: value for key, value in release.tags.items() if key.endswith(f"/{self._settings}")}
        return tags

    def _current(self, name: str) -> Recorded | None:
        """The asset's latest event, if it belongs to the current build."""
        known, settings = self.latest(name), self.latest(self._settings)
        belongs = known and settings and known.tags.get(_INPUT_VERSION + self._settings) == settings.version
        return known if belongs else None

    def _begin(self) -> None:
        """Go on with the current build if this run agrees with all of it, and otherwise start another."""
        stages = {stage.name: stage for stage in self._stages}
        names = [*stages, *(_FOLLOWERS if RELEASE.name in stages else ())]
        current = {name: known for name in names if (known := self._current(name))}
        agreed = {
            name: known
            for name, known in current.items()
            if self._key(stages.get(name, RELEASE))
            == (known.version if name in stages else known.tags[_INPUT_VERSION + RELEASE.name])
        }
        if len(agreed) == len(current) and self.latest(self._settings):
            return
        self._context.log_event(
            (dg.AssetObservation if self._observed else dg.AssetMaterialization)(
                self._settings,
                partition=self._partition,
                metadata={
                    "settings": self._build.settings.model_dump(mode="json", exclude_defaults=True),
                    "outdated": ", ".join(name for name in current if name not in agreed) or "nothing",
                },
                tags={_VERSION: self._context.run.run_id},
            )
        )
        selected = {node.name for node in self._context.job_def.nodes}
        for name, known in agreed.items():
            if name in selected:
                continue
            metadata = {**known.metadata, "reused": True}
            if name in stages:
                self._record(stages[name], str(known.version), metadata)
            else:
                self._log(name, {**known.tags, **self.provenance((RELEASE.name,))}, metadata)

    def _key(self, stage: Stage) -> str | None:
        try:
            output = self._build.cached(stage)
        except UserError:
            return None  # A stage outside this run may lack a file under these settings.
        return output.key if output else None

    def _record(self, stage: Stage, key: str, metadata: Mapping[str, Any]) -> None:
        tags = {_VERSION: key, _CODE: str(stage.version), **self.provenance(stage.inputs)}
        made = self._log(stage.name, tags, metadata)
        for result in check_results(self._build, stage):
            self._context.log_event(
                dg.AssetCheckEvaluation(
                    dg.AssetKey(stage.name),
                    str(result.check_name),
                    result.passed,
                    result.metadata,
                    _CheckedEvent(storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp),
                    result.severity,
                    result.description,
                    partition=self._partition,
                )
            )

    def _log(self, name: str, tags: Mapping[str, str], metadata: Mapping[str, Any]) -> dg.EventLogRecord:
        event = dg.AssetMaterialization(name, metadata=metadata, partition=self._partition, tags=tags)
        self._context.log_event(event)
        made = self.latest(name)
        assert made
        return made.record

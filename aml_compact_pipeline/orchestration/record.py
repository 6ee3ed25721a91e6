"""Reading and writing what Dagster has recorded of a dataset's builds.

Dagster knows nothing of a run's settings, and marks an asset stale only if a direct input has changed. So
every asset also depends on an external one, the settings, whose data version names the current build.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

import dagster as dg

from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.checks import up_to_date
from aml_compact_pipeline.pipeline import DIAGNOSIS, FLOW, GOLDEN, STUDIES

HUB, RELEASE = "hub_dataset", FLOW[-1]
ANSWERS, LEADERBOARD = "answers", "leaderboard"
# These work from the current release, and belong to whichever build made it.
_FOLLOWERS = (HUB, ANSWERS, LEADERBOARD, *(stage.name for stage in DIAGNOSIS))
INPUT_VERSION = "dagster/input_data_version/"

_VERSION, _CODE, _INPUT_EVENT = "dagster/data_version", "dagster/code_version", "dagster/input_event_pointer/"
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


class EventLog:
    """`partition` is None for the golden set. `log` stores an event, in a run or outside any."""

    def __init__(
        self, instance: dg.DagsterInstance, partition: str | None, log: Callable[[Any], Any]
    ) -> None:
        self._instance, self.partition, self._log = instance, partition, log
        self.settings = settings_asset(RELEASE if partition else GOLDEN[0])
        self.stages = {stage.name: stage for stage in ((*FLOW, *STUDIES) if partition else GOLDEN)}

    def latest(self, name: str) -> Recorded | None:
        # Of an external asset, Dagster reads observations if it has partitions, and else materializations.
        observed = self.partition and name == self.settings
        fetch = self._instance.fetch_observations if observed else self._instance.fetch_materializations
        partitions = [self.partition] if self.partition else None
        for record in fetch(dg.AssetRecordsFilter(dg.AssetKey(name), partitions), limit=1).records:
            if event := record.asset_materialization or record.asset_observation:
                return Recorded(record, event.tags or {}, event.metadata)
        return None

    def current(self, name: str) -> Recorded | None:
        """The asset's latest event, if it belongs to the current build."""
        known, settings = self.latest(name), self.latest(self.settings)
        belongs = known and settings and known.tags.get(INPUT_VERSION + self.settings) == settings.version
        return known if belongs else None

    def whole_build(self) -> dict[str, Recorded]:
        """The assets that belong to the current build, each after its inputs."""
        names = [*self.stages, *(_FOLLOWERS if self.partition else ())]
        return {name: known for name in names if (known := self.current(name))}

    def provenance(self, inputs: tuple[str, ...], follows: bool = False) -> dict[str, str]:
        """Tags that name the inputs. What `follows` the release belongs to whichever build made that."""
        tags, release = {}, self.latest(RELEASE.name) if follows else None
        for name in (self.settings, *inputs):
            known = None if follows and not release else self.latest(name)
            # Pointing at the first event of all makes the input's own first event count as a change.
            tags[_INPUT_EVENT + name] = str(known.record.storage_id if known else 1)
            tags[INPUT_VERSION + name] = (known and known.version) or "none"
        if release:
            tags |= {key: value for key, value in release.tags.items() if key.endswith(f"/{self.settings}")}
        return tags

    def begin(self, settings: Mapping[str, Any], outdated: Mapping[str, Recorded]) -> None:
        """Start another build. Whatever is not added to it becomes stale."""
        event = dg.AssetObservation if self.partition else dg.AssetMaterialization
        metadata: dict[str, Any] = {"settings": dict(settings), "outdated": ", ".join(outdated) or "nothing"}
        self._log(
            event(
                self.settings, partition=self.partition, metadata=metadata, tags={_VERSION: uuid.uuid4().hex}
            )
        )
        for name, known in outdated.items():
            self._judge(name, known, up_to_date(self.partition, False))

    def add(
        self, stage: Stage, key: str, metadata: Mapping[str, Any], checks: Iterable[dg.AssetCheckResult] = ()
    ) -> None:
        tags = {_VERSION: key, _CODE: str(stage.version), **self.provenance(stage.inputs)}
        self._add(stage.name, tags, metadata, checks)

    def keep(self, name: str, known: Recorded, checks: Iterable[dg.AssetCheckResult] = ()) -> None:
        """Add an output of an earlier build, after those of its inputs."""
        inputs = tuple(tag.removeprefix(INPUT_VERSION) for tag in known.tags if tag.startswith(INPUT_VERSION))
        self._add(name, {**known.tags, **self.provenance(inputs)}, {**known.metadata, "reused": True}, checks)

    def _add(
        self,
        name: str,
        tags: dict[str, str],
        metadata: Mapping[str, Any],
        checks: Iterable[dg.AssetCheckResult],
    ) -> None:
        self._log(dg.AssetMaterialization(name, metadata=metadata, partition=self.partition, tags=tags))
        made = self.latest(name)
        assert made
        self._judge(name, made, [*checks, *up_to_date(self.partition, True)])

    def _judge(self, name: str, known: Recorded, results: Iterable[dg.AssetCheckResult]) -> None:
        made = known.record
        for result in results:
            self._log(
                dg.AssetCheckEvaluation(
                    dg.AssetKey(name),
                    str(result.check_name),
                    result.passed,
                    result.metadata,
                    _CheckedEvent(storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp),
                    result.severity,
                    result.description,
                    partition=self.partition,
                )
            )

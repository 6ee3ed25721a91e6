"""Recording a release that was built outside Dagster, so that the UI and the commands name the same one."""

from collections.abc import Collection
from pathlib import Path

import dagster as dg

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.orchestration.checks import watch_results
from aml_compact_pipeline.orchestration.metadata import describe, describe_release
from aml_compact_pipeline.orchestration.record import RELEASE, EventLog
from aml_compact_pipeline.pipeline import FLOW, STUDIES, upstream
from aml_compact_pipeline.release import Release, load_release


def note_instance(home: Home, instance: dg.DagsterInstance) -> None:
    """A command may run in a terminal that knows nothing of DAGSTER_HOME."""
    if instance.is_persistent:
        with atomic(home.dagster_pointer) as draft:
            draft.write_text(instance.root_directory, encoding="utf-8")


def record_releases(home: Home, datasets: Collection[str]) -> None:
    folder = Path(home.dagster_pointer.read_text(encoding="utf-8"))
    if not folder.is_dir():
        return  # `dagster dev` deletes an instance that has no DAGSTER_HOME.

    # Outside a run, Dagster can store only one result of a check for each partition.
    @dg.op
    def record(context: dg.OpExecutionContext) -> None:
        for dataset in sorted({*datasets} - {GOLDEN_DATASET}):
            follow(EventLog(context.instance, dataset, context.log_event), load_release(dataset, home), home)

    @dg.job
    def built_on_the_command_line() -> None:
        record()

    with dg.DagsterInstance.from_config(str(folder)) as instance:
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        built_on_the_command_line.execute_in_process(quiet, instance=instance)


def follow(record: EventLog, release: Release, home: Home) -> None:
    """Make the record's current build the one that made this release."""
    if (shown := record.latest(RELEASE.name)) and shown.metadata["version"].value == release.version:
        return
    current = record.whole_build()
    outputs = {stage.name: _outputs_behind(release, stage, home) for stage in FLOW}
    same = {name for name in outputs if name in current and current[name].version in outputs[name]}
    same |= {stage.name for stage in STUDIES if stage.name in current and upstream(stage) <= same}
    record.begin(
        release.manifest.settings, {name: each for name, each in current.items() if name not in same}
    )
    for name, stage in record.stages.items():
        output = next(iter(outputs.get(name, {}).values()), None)
        metadata = {**(describe(output) if output else {}), "built": "outside Dagster"}
        if name in same:
            record.keep(name, current[name])
        elif stage is RELEASE:
            key = output.key if output else release.version
            record.add(stage, key, metadata | describe_release(release), watch_results(release))
        elif output:
            record.add(stage, output.key, metadata)


def _outputs_behind(release: Release, stage: Stage, home: Home) -> dict[str, cache.Output]:
    """By key, the stage's cached outputs that hold what the release was made of. `clean` may leave none."""

    def behind(output: cache.Output) -> bool:
        content = release.manifest.stage_outputs.get(stage.name)
        return (
            output.content.startswith(content)
            if content
            else output.summary.get("version") == release.version
        )

    found = map(cache.find, sorted((home.work / release.dataset / stage.name).glob("*")))
    return {output.key: output for output in found if output and behind(output)}

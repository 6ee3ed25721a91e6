"""Opening what the `release` stage wrote."""

from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.release.read import Release, open_release


def release_of(task: Task) -> Release:
    return open_release(task.inputs["release"] / "release")

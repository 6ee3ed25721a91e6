"""The `release` stage."""

from typing import TypedDict

from aml_compact_pipeline.core.stage import Stage, Task


class ReleaseSummary(TypedDict):
    version: str
    cases: int


def _assemble(task: Task) -> ReleaseSummary:
    from aml_compact_pipeline.release.gathering import gather

    return gather(task)


RELEASE = Stage(
    name="release",
    version=9,
    description="The immutable, versioned folder: cases, features, demonstrations, card and manifest.",
    run=_assemble,
    inputs=(
        "transactions", "partitions", "graph_features", "booster_scores",
        "strata", "coreset", "contexts", "prompts", "splits",
    ),
    settings=(
        "source", "cases", "partitions", "features", "boosters", "coreset", "contexts", "prompts",
        "splits", "release", "limits",
    ),
    libraries=("jinja2", "lightgbm"),
    records_provenance=True,
)  # fmt: skip

"""The `release` stage."""

from typing import TypedDict

from aml_compact_pipeline.core.stage import Stage, Step, deferred


class ReleaseSummary(TypedDict):
    version: str
    cases: int


RELEASE = Stage(
    name="release",
    version=9,
    description="The immutable, versioned folder: cases, features, demonstrations, card and manifest.",
    run=deferred("release.gathering:gather"),
    steps=(
        Step("readings", deferred("release.readers:read"), deferred("release.readers:parts"), in_forks=True),
    ),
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

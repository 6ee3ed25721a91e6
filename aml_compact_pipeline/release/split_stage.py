"""The `splits` stage: training and validation cases, written as the test cases are."""

from pathlib import Path
from typing import TypedDict

from aml_compact_pipeline.boosters import BOOSTER_SCORES
from aml_compact_pipeline.contexts import named_tokenizer
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, deferred


class SplitCounts(TypedDict):
    split: str
    cases: int
    illicit: int
    population: int


class SplitsSummary(TypedDict):
    splits: list[SplitCounts]


def _files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    assert BOOSTER_SCORES.outside
    return {**BOOSTER_SCORES.outside(home, dataset, settings), **named_tokenizer(home, dataset, settings)}


SPLIT_CASES = Stage(
    name="splits",
    version=7,
    description="Weighted training and validation cases, whose contexts show no row of a later partition.",
    run=deferred("release.split_texts:join"),
    steps=(
        Step(
            "files",
            deferred("release.split_draw:score_file"),
            deferred("release.split_draw:files"),
            small=lambda task: True,
        ),
        Step("slices", deferred("release.split_draw:score_slice"), deferred("release.split_draw:slices")),
        Step(
            "plan",
            deferred("release.split_draw:plan"),
            deferred("release.split_draw:plans"),
            deferred("release.split_draw:is_small"),
        ),
        Step(
            "cases",
            deferred("release.split_texts:write"),
            deferred("release.split_texts:parts"),
            in_forks=True,
            before_forks=deferred("release.split_texts:warm_up"),
        ),
    ),
    inputs=("transactions", "partitions", "graph_features", "booster_scores"),
    settings=("splits", "contexts", "prompts", "boosters", "features"),
    libraries=("jinja2", "lightgbm", "numba", "xxhash"),
    outside=_files,
)

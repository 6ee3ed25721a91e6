"""The stages of a build, in the order in which data moves."""

from aml_compact_pipeline.boosters import BOOSTER_SCORES
from aml_compact_pipeline.contexts import CONTEXTS
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.features import GRAPH_FEATURES
from aml_compact_pipeline.partitions import PARTITIONS
from aml_compact_pipeline.prompts import PROMPTS
from aml_compact_pipeline.release import RELEASE, SPLIT_CASES
from aml_compact_pipeline.sampling import CORESET, STRATA
from aml_compact_pipeline.sources import TRANSACTIONS

FLOW = (
    TRANSACTIONS,
    PARTITIONS,
    GRAPH_FEATURES,
    BOOSTER_SCORES,
    STRATA,
    CORESET,
    CONTEXTS,
    PROMPTS,
    SPLIT_CASES,
    RELEASE,
)
_BY_NAME = {stage.name: stage for stage in FLOW}


def every_stage() -> dict[str, Stage]:
    """With those of the branches, which a build has no need to load."""
    from aml_compact_pipeline.pipeline.branches import DIAGNOSIS, GOLDEN, STUDIES

    return _BY_NAME | {stage.name: stage for stage in (*STUDIES, *DIAGNOSIS, *GOLDEN)}


def stage_named(name: str) -> Stage:
    return _BY_NAME.get(name) or every_stage()[name]


def upstream(stage: Stage) -> set[str]:
    """Every stage that this one reads, directly or not."""
    return {*stage.inputs}.union(*(upstream(stage_named(name)) for name in stage.inputs))

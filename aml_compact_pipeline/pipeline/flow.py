"""Every stage, in the order in which data moves."""

from aml_compact_pipeline.boosters.stages import BOOSTER_SCORES
from aml_compact_pipeline.contexts.stages import CONTEXTS
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.features.stages import GRAPH_FEATURES
from aml_compact_pipeline.golden import stages as golden
from aml_compact_pipeline.prompts.stages import PROMPTS
from aml_compact_pipeline.release.split_stage import SPLITS
from aml_compact_pipeline.release.stages import RELEASE
from aml_compact_pipeline.reports import stages as diagnosis
from aml_compact_pipeline.sampling.stages import CORESET, PARTITIONS, STRATA
from aml_compact_pipeline.sources.stages import TRANSACTIONS
from aml_compact_pipeline.studies import evidence_stage as evidence
from aml_compact_pipeline.studies import stages as studies

FLOW = (
    TRANSACTIONS,
    PARTITIONS,
    GRAPH_FEATURES,
    BOOSTER_SCORES,
    STRATA,
    CORESET,
    CONTEXTS,
    PROMPTS,
    SPLITS,
    RELEASE,
)
STUDIES = (*studies.STAGES, *evidence.STAGES)
DIAGNOSIS = diagnosis.STAGES
GOLDEN = golden.STAGES

STAGES = {stage.name: stage for stage in (*FLOW, *STUDIES, *DIAGNOSIS, *GOLDEN)}


def upstream(stage: Stage) -> set[str]:
    """Every stage that this one reads, directly or not."""
    return {*stage.inputs}.union(*(upstream(STAGES[name]) for name in stage.inputs))

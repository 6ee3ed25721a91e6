"""Every stage, in the order in which data moves."""

from aml_compact_pipeline.boosters import BOOSTER_SCORES
from aml_compact_pipeline.contexts import CONTEXTS
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.features import GRAPH_FEATURES
from aml_compact_pipeline.golden import stages as golden
from aml_compact_pipeline.partitions import PARTITIONS
from aml_compact_pipeline.prompts import PROMPTS
from aml_compact_pipeline.release import RELEASE, SPLIT_CASES
from aml_compact_pipeline.reports import stages as diagnosis
from aml_compact_pipeline.sampling import CORESET, STRATA
from aml_compact_pipeline.sources import TRANSACTIONS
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
    SPLIT_CASES,
    RELEASE,
)
STUDIES = (*studies.STAGES, studies.EVIDENCE)
DIAGNOSIS = diagnosis.STAGES
GOLDEN = golden.STAGES

STAGES = {stage.name: stage for stage in (*FLOW, *STUDIES, *DIAGNOSIS, *GOLDEN)}


def upstream(stage: Stage) -> set[str]:
    """Every stage that this one reads, directly or not."""
    return {*stage.inputs}.union(*(upstream(STAGES[name]) for name in stage.inputs))

"""The `evidence` study: how much of an attempt a context shows, against its budget."""

from aml_compact_pipeline.contexts import ContextSettings, PromptSettings, named_tokenizer
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.partitions import partition_of
from aml_compact_pipeline.sources import ledger_of
from aml_compact_pipeline.studies.summaries import EvidenceSummary, Skipped


def _run(task: Task) -> EvidenceSummary | Skipped:
    from aml_compact_pipeline.studies.evidence import study_evidence

    settings = task.settings
    return study_evidence(
        ledger_of(task), partition_of(task), settings[ContextSettings], settings[PromptSettings], task.out
    )


EVIDENCE = Stage(
    name="evidence_study",
    version=1,
    description="Evidence recall against the token budget, for both selectors, by typology.",
    run=_run,
    inputs=("transactions", "partitions"),
    settings=("contexts", "prompts"),
    libraries=("numba", "pandas", "xxhash", "matplotlib"),
    outside=named_tokenizer,
)

STAGES = (EVIDENCE,)

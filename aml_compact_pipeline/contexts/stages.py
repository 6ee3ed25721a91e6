"""The `contexts` stage."""

from pathlib import Path

import pyarrow.parquet as pq

from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.summary import ContextsSummary
from aml_compact_pipeline.contexts.tokens import tokenizer_file
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.features import FeatureSettings
from aml_compact_pipeline.partitions import partition_of
from aml_compact_pipeline.sampling import coreset_in
from aml_compact_pipeline.sources import ledger_of

_CONVENTIONS = "conventions.json"


def named_tokenizer(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    """Its content decides what fits a budget, and a model's file can change under the same name."""
    name = settings[PromptSettings].tokenizer
    return {} if name is None else {"tokenizer": tokenizer_file(name)}


def _select(task: Task) -> ContextsSummary:
    from aml_compact_pipeline.contexts.build import build_contexts

    rows, settings = coreset_in(task.inputs["coreset"])["row"].to_numpy(), task.settings
    contexts = build_contexts(
        ledger_of(task),
        rows,
        partition_of(task),
        settings[ContextSettings],
        settings[PromptSettings],
        settings[FeatureSettings].units_per_dollar,
    )
    pq.write_table(contexts.cases, task.out / "contexts.parquet", compression="zstd")
    pq.write_table(contexts.transfers, task.out / "transfers.parquet", compression="zstd")
    pq.write_table(contexts.demonstrations, task.out / "demonstrations.parquet")
    contexts.validation.to_parquet(task.out / "validation.parquet", index=False)
    write_json(task.out / _CONVENTIONS, contexts.conventions)
    return contexts.summary


def conventions_in(folder: Path) -> dict[str, str]:
    return read_json(folder / _CONVENTIONS)


CONTEXTS = Stage(
    name="contexts",
    version=7,
    description="The transfers that each case shows, as text with the target marked.",
    run=_select,
    inputs=("transactions", "partitions", "coreset"),
    settings=("contexts", "prompts", "features.units_per_dollar"),
    libraries=("numba", "pandas", "xxhash"),
    outside=named_tokenizer,
)

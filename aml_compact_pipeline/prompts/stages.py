"""The `contexts` and `prompts` stages."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.home import Home
from aml_compact_pipeline.pipeline.outputs import coreset_in, ledger_of, partition_of, prompted_cases
from aml_compact_pipeline.pipeline.stage import Stage, Summary, Task
from aml_compact_pipeline.prompts.tokens import tokenizer_file
from aml_compact_pipeline.release import invariants
from aml_compact_pipeline.release.identity import prompt_hash
from aml_compact_pipeline.sources.schema import load_info

if TYPE_CHECKING:
    from aml_compact_pipeline.settings import Settings


def named_tokenizer(home: Home, dataset: str, settings: "Settings") -> dict[str, Path]:
    """Its content decides what fits a budget, and a model's file can change under the same name."""
    name = settings.prompts.tokenizer
    return {} if name is None else {"tokenizer": tokenizer_file(name)}


def _select(task: Task) -> Summary:
    from aml_compact_pipeline.prompts.contexts import build_contexts

    rows, settings = coreset_in(task.inputs["coreset"])["row"].to_numpy(), task.settings
    contexts = build_contexts(ledger_of(task), rows, partition_of(task), settings.contexts, settings.prompts)
    pq.write_table(contexts.cases, task.out / "contexts.parquet")
    pq.write_table(contexts.transfers, task.out / "transfers.parquet")
    pq.write_table(contexts.demonstrations, task.out / "demonstrations.parquet")
    contexts.validation.to_parquet(task.out / "validation.parquet", index=False)
    return contexts.summary


def _render(task: Task) -> Summary:
    from aml_compact_pipeline.prompts.render import build_prompts

    contexts = pq.read_table(task.inputs["contexts"] / "contexts.parquet")
    info = load_info(task.inputs["transactions"])
    prompts, summary = build_prompts(contexts, info, task.settings.contexts, task.settings.prompts)
    hashes = [prompt_hash(prompt) for prompt in prompts]
    table = contexts.append_column("prompt", pa.array(prompts)).append_column("prompt_hash", pa.array(hashes))
    pq.write_table(table, task.out / "prompts.parquet")
    return summary


def _cases(task: Task) -> pd.DataFrame:
    return prompted_cases(task.inputs["coreset"], task.out)


def _marked_once(task: Task) -> str | None:
    """Each graph text marks one target."""
    return invariants.target_marked_once(_cases(task))


def _no_label(task: Task) -> str | None:
    """No graph text names a label or a typology, and the wording around each is the same."""
    return invariants.no_label_in_prompts(_cases(task), load_info(task.inputs["transactions"]).typologies)


CONTEXTS = Stage(
    name="contexts",
    version=1,
    description="The transfers that each case shows, as text with the target marked.",
    run=_select,
    inputs=("transactions", "partitions", "coreset"),
    settings=("contexts", "prompts"),
    libraries=("numba", "pandas", "xxhash"),
    outside=named_tokenizer,
)

PROMPTS = Stage(
    name="prompts",
    version=1,
    description="Each case's zero-shot prompt, and how many tokens a pass takes.",
    run=_render,
    inputs=("transactions", "coreset", "contexts"),
    settings=("contexts", "prompts"),
    libraries=("jinja2",),
    outside=named_tokenizer,
    checks={
        "target_marked_once": _marked_once,
        "no_label_in_prompts": _no_label,
    },
)

"""The `prompts` stage."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts import ContextSettings, PromptSettings, conventions_in, named_tokenizer
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import labels, load_info
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.partitions import partition_of
from aml_compact_pipeline.prompts import invariants
from aml_compact_pipeline.prompts.outputs import prompted_cases
from aml_compact_pipeline.prompts.rarity import stated_rarity
from aml_compact_pipeline.prompts.render import PromptsSummary, build_prompts
from aml_compact_pipeline.sources import ledger_of


def _render(task: Task) -> PromptsSummary:
    contexts = pq.read_table(task.inputs["contexts"] / "contexts.parquet")
    info = load_info(task.inputs["transactions"])
    label = labels(ledger_of(task).transactions)
    one_in = stated_rarity(label, partition_of(task), task.settings[ContextSettings])
    prompts, summary = build_prompts(
        contexts,
        info,
        task.settings[ContextSettings],
        task.settings[PromptSettings],
        one_in,
        conventions_in(task.inputs["contexts"]),
    )
    hashes = [prompt_hash(prompt) for prompt in prompts]
    table = contexts.append_column("prompt", pa.array(prompts)).append_column("prompt_hash", pa.array(hashes))
    pq.write_table(table, task.out / "prompts.parquet", compression="zstd")
    return summary


def _cases(task: Task) -> pd.DataFrame:
    return prompted_cases(task.inputs["coreset"], task.out)


def _marked_once(task: Task) -> str | None:
    """Each graph text marks one target."""
    return invariants.target_marked_once(_cases(task))


def _no_label(task: Task) -> str | None:
    """No graph text names a label or a typology, and the wording around each is the same."""
    return invariants.no_label_in_prompts(_cases(task), load_info(task.inputs["transactions"]).typologies)


PROMPTS = Stage(
    name="prompts",
    version=3,
    description="Each case's zero-shot prompt, and how many tokens a pass takes.",
    run=_render,
    inputs=("transactions", "partitions", "coreset", "contexts"),
    settings=("contexts", "prompts"),
    libraries=("jinja2",),
    outside=named_tokenizer,
    checks={"target_marked_once": _marked_once, "no_label_in_prompts": _no_label},
)

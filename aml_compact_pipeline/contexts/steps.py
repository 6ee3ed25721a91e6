"""The steps of the `contexts` stage: plan which cases to write, write them in parts, and join those."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from shutil import copyfile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts import build
from aml_compact_pipeline.contexts.budget import BudgetTooSmall
from aml_compact_pipeline.contexts.demonstrations import build_demonstrations
from aml_compact_pipeline.contexts.stages import CONVENTIONS
from aml_compact_pipeline.contexts.summary import ContextsSummary, summarise
from aml_compact_pipeline.contexts.validation import draw_validation, with_signs
from aml_compact_pipeline.core.files import write_json
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.partitions import partition_of
from aml_compact_pipeline.sampling import coreset_in
from aml_compact_pipeline.sources import ledger_of

_DEMONSTRATIONS, _VALIDATION = "demonstrations.parquet", "validation.parquet"


def plan(task: Task, name: str) -> Summary:
    """The test cases, and after them those that shortcuts are fitted on."""
    writer = build.writer_of(task)
    sample = draw_validation(writer, partition_of(task))
    sample.to_parquet(task.out / _VALIDATION, index=False)
    rows = np.concatenate([coreset_in(task.inputs["coreset"])["row"], sample["row"]], dtype=np.int64)
    build.save_plan(writer, rows, task.out)
    write_json(task.out / CONVENTIONS, writer.conventions())
    return {}


def _plan(task: Task) -> Path:
    return task.parts["plan"]["all"]


def parts(task: Task) -> list[str]:
    return [_DEMONSTRATIONS, *build.planned_parts(_plan(task))]


def warm_up(task: Task) -> None:
    build.warm_up(build.writer_of(task), _plan(task))


def write(task: Task, name: str) -> Summary:
    writer = build.writer_of(task)
    if name != _DEMONSTRATIONS:
        return build.write_part(writer, _plan(task), name, task.out)
    try:
        pq.write_table(build_demonstrations(writer, partition_of(task)), task.out / name)
    except BudgetTooSmall as error:
        return build.refusal(error)
    return {}


def join(task: Task) -> ContextsSummary:
    demonstrations, *folders = task.parts["cases"].values()
    written, ledger = build.join_parts(folders), ledger_of(task)
    build.require_fit([demonstrations])
    for path in (demonstrations / _DEMONSTRATIONS, _plan(task) / CONVENTIONS):
        copyfile(path, task.out / path.name)
    sample = pd.read_parquet(_plan(task) / _VALIDATION)
    count = len(written.cases) - len(sample)
    test, examples = written[:count], pq.read_metadata(task.out / _DEMONSTRATIONS).num_rows

    def write_texts() -> ContextsSummary:
        pq.write_table(test.cases, task.out / "contexts.parquet", build.GROUP, compression="zstd")
        with_signs(sample, written[count:], ledger).to_parquet(task.out / _VALIDATION, index=False)
        return summarise(test.cases, ledger, examples)

    jobs: list[Callable[[], Any]] = [
        write_texts,
        partial(test.write_transfers, task.out / "transfers.parquet"),
    ]
    summary, _ = side_by_side(jobs)
    return summary

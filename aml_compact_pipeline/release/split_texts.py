"""The last steps of the `splits` stage: write the drawn cases in parts, and join those."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts import ContextSettings, Writer, build
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.partitions import NAMES, VALIDATION, partition_of
from aml_compact_pipeline.prompts import stated_rarity, zero_shot_prompts
from aml_compact_pipeline.release.split_draw import DRAWN, VISIBLE
from aml_compact_pipeline.release.split_stage import SplitCounts, SplitsSummary
from aml_compact_pipeline.sources import ledger_of


def _plans(task: Task) -> dict[str, Path]:
    folders = task.parts["plan"]
    return {name: folders[name] for name in NAMES if name in folders and (folders[name] / DRAWN).exists()}


def parts(task: Task) -> list[str]:
    return [f"{split}.{part}" for split, plan in _plans(task).items() for part in build.planned_parts(plan)]


def _writer(task: Task, split: str) -> Writer:
    return build.writer_of(task, task.parts["plan"][split + VISIBLE])


def warm_up(task: Task) -> None:
    for split, plan in _plans(task).items():
        build.warm_up(_writer(task, split), plan)


def write(task: Task, name: str) -> Summary:
    split, part = name.split(".")
    return build.write_part(_writer(task, split), task.parts["plan"][split], part, task.out)


def join(task: Task) -> SplitsSummary:
    if not (plans := _plans(task)):
        return {"splits": []}
    build.require_fit(task.parts["cases"].values())
    ledger, partition = ledger_of(task), partition_of(task)
    wording = (
        ledger.info.unit,
        earlier_typologies(ledger.transactions, partition),
        stated_rarity(labels(ledger.transactions), partition, task.settings[ContextSettings]),
        build.writer_of(task).conventions(),
    )
    attempts = _attempts(ledger)

    def write_split(split: str, plan: Path) -> SplitCounts:
        cases = pq.read_table(plan / DRAWN)
        written = build.join_parts([task.parts["cases"][f"{split}.{n}"] for n in build.planned_parts(plan)])

        def finish(lines: pa.Table, own: slice) -> pa.Table:
            ids = cases["case_id"][own].cast(pa.string())
            ids = ids.take(np.repeat(np.arange(len(ids)), written.sizes[own]))
            same = (
                pc.equal(*(attempts.take(lines[name]) for name in ("case_row", "row"))) if attempts else None
            )
            in_attempt = pa.repeat(False, len(lines)) if same is None else same.fill_null(False)
            return lines.set_column(0, "case_id", ids).append_column("in_attempt", in_attempt)

        written.write_transfers(task.out / f"{split}_transfers.parquet", finish)
        prompts = zero_shot_prompts(written.cases["graph_text"].to_pylist(), *wording)
        texts = {name: written.cases[name] for name in ("context_rows", "graph_text")}
        texts |= {"prompt": pa.array(prompts), "prompt_hash": pa.array(map(prompt_hash, prompts))}
        whole = pa.table(dict(zip(cases.column_names, cases.columns, strict=True)) | texts)
        pq.write_table(whole, task.out / f"{split}.parquet", build.GROUP, compression="zstd")
        illicit, population = (cases[name].to_numpy().sum() for name in ("label", "ht_weight"))
        return {"split": split, "cases": len(cases), "illicit": int(illicit), "population": round(population)}

    return {"splits": list(side_by_side([partial(write_split, *each) for each in plans.items()]))}


def earlier_typologies(transactions: pa.Table, partition: np.ndarray) -> list[str]:
    """The ledger's own list may hold a typology that only test rows have."""
    return sorted(transactions["typology"].filter(partition <= VALIDATION).drop_null().unique().to_pylist())


def _attempts(ledger: Ledger) -> pa.Array | None:
    """By row. They mark the transfers of a case's own attempt, which a generated explanation cites.

    A period's label does not say which of its payments earned it.
    """
    return None if ledger.info.unit.by_period else ledger.transactions["attempt"].combine_chunks()

"""The graph text of every case."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts.budget import BudgetTooSmall
from aml_compact_pipeline.contexts.demonstrations import build_demonstrations
from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.contexts.summary import ContextsSummary, summarise
from aml_compact_pipeline.contexts.validation import draw_validation
from aml_compact_pipeline.contexts.writers import Writer, open_writer
from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.forks import map_in_forks
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.mapped import unload
from aml_compact_pipeline.core.schemas import CASES, TRANSFERS

_CASES = pa.schema([CASES.field(name) for name in ("row", "context_rows", "graph_text")])
_TRANSFERS = TRANSFERS.set(0, pa.field("case_row", pa.int64()))
# Cases turned into Arrow at a time. It bounds memory, and keeps a chunk of text under Arrow's 2 GB.
_BATCH = 64
_WORTH_FORKING = 8


@dataclass(frozen=True)
class Contexts:
    cases: pa.Table
    """`row`, `context_rows` and `graph_text`, in the order of the rows given."""
    transfers: pa.Table
    """A release's transfers table, with `case_row` in place of `case_id`."""
    demonstrations: pa.Table
    validation: pd.DataFrame
    """What `audit_shortcuts` fits on."""
    summary: ContextsSummary
    conventions: dict[str, str]


def build_contexts(
    ledger: Ledger,
    rows: np.ndarray,
    partition: np.ndarray,
    settings: ContextSettings,
    prompt_settings: PromptSettings,
    units_per_dollar: Mapping[str, float] | None = None,
) -> Contexts:
    """A row's text depends on the ledger's unlabelled columns and the settings, and on no other case."""
    writer = open_writer(ledger, settings, prompt_settings, units_per_dollar or {})
    rows, partition = np.asarray(rows, np.int64), np.asarray(partition)
    sample = draw_validation(writer, partition)
    # One pass, so that a refused budget's remedy serves both kinds of case.
    cases, transfers, sizes = _write_all(writer, np.concatenate([rows, sample["row"]]))
    listed = sum(sizes[: len(rows)])
    if len(sample):
        texts = cases[len(rows) :].select(["row", "graph_text"]).rename_columns({"row": "case_id"})
        lines = transfers[listed:].rename_columns({"case_row": "case_id"})
        sample = sample.join(signs(texts.to_pandas(), lines.to_pandas(), periods=ledger.info.unit.by_period))
    cases, demonstrations = cases[: len(rows)], build_demonstrations(writer, partition)
    # A period's case shows no other row, so it has no evidence recall.
    among = np.zeros(len(partition), bool) if ledger.info.unit.by_period else None
    summary = summarise(cases, Attempts(ledger.transactions, among), demonstrations.num_rows)
    return Contexts(cases, transfers[:listed], demonstrations, sample, summary, writer.conventions())


def write_cases(writer: Writer, rows: np.ndarray) -> tuple[pa.Table, pa.Table]:
    """`Contexts.cases` and `Contexts.transfers` for some rows."""
    return _write_all(writer, rows)[:2]


def _write_all(writer: Writer, rows: np.ndarray) -> tuple[pa.Table, pa.Table, list[int]]:
    """The cases, their transfers, and how many of those each case has."""
    targets = list(zip(rows.tolist(), writer.locate(rows).tolist(), strict=True))
    parts = [targets[start : start + _BATCH] for start in range(0, len(targets), _BATCH)]
    write = partial(_write_batch, writer)
    written = map_in_forks(write, parts) if len(parts) >= _WORTH_FORKING else map(write, parts)
    batches = [batch for batch, _ in zip(written, progress(parts, "Writing contexts"), strict=True)]
    if too_small := [needs for batch in batches for needs in batch.too_small]:
        raise BudgetTooSmall(*max(too_small))
    sizes = [size for batch in batches for size in batch.sizes]
    unload()
    cases, lines = [_CASES.empty_table()], [_TRANSFERS.empty_table()]
    for batch in batches:
        cases.append(pa.ipc.open_stream(batch.cases).read_all())
        lines.append(pa.ipc.open_stream(batch.transfers).read_all())
    return pa.concat_tables(cases), pa.concat_tables(map(writer.with_values, lines)), sizes


class _Written(NamedTuple):
    cases: pa.Buffer
    transfers: pa.Buffer
    """Packed, since the ledger's pages need the memory until the last case is written."""
    sizes: list[int]
    too_small: list[tuple[int, int]]
    """The budget, and what the target alone needs, for each case that did not fit."""


def _write_batch(writer: Writer, targets: list[tuple[int, int]]) -> _Written:
    cases, transfers, sizes, too_small = [], [], [], []
    for row, target in targets:
        try:
            context = writer.write(target)
        except BudgetTooSmall as error:
            too_small.append((error.budget, error.needed))
            continue
        cases.append((row, context.rows, context.text))
        transfers += context.transfers
        sizes.append(len(context.transfers))
    case_rows = pa.array(np.repeat(np.array([case[0] for case in cases], np.int64), sizes))
    lines = _batch(transfers, _TRANSFERS.remove(0)).add_column(0, _TRANSFERS.field(0), case_rows)
    return _Written(_packed(_batch(cases, _CASES)), _packed(lines), sizes, too_small)


def _packed(batch: pa.RecordBatch) -> pa.Buffer:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as stream:
        stream.write(batch)
    return sink.getvalue()


def _batch(records: list[tuple], schema: pa.Schema) -> pa.RecordBatch:
    columns = list(zip(*records, strict=True)) or [()] * len(schema)
    return pa.record_batch(
        [pa.array(c, field.type) for c, field in zip(columns, schema, strict=True)], schema
    )

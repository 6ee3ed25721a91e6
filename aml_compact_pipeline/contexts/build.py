"""The graph texts of many cases, in parts that can be written apart and in any order."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts.budget import BudgetTooSmall
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.writers import Writer, open_writer
from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.schemas import CASES
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.features import FeatureSettings
from aml_compact_pipeline.sources import ledger_of

GROUP = 1024
"""Cases in a row group of a stage's Parquet files. Their transfers lie in the group of the same number."""

_CASES = pa.schema(map(CASES.field, ("row", "context_rows", "graph_text")))
_TARGETS = "targets.npy"
# A part takes a few milliseconds to hand out and to save, and a case about one to write.
_FEWEST_CASES, _MOST_CASES, _ENOUGH_PARTS = 128, 512, 32

# Changes the columns of some transfers, given the span of their cases.
_Finish = Callable[[pa.Table, slice], pa.Table]


@dataclass(frozen=True)
class Written:
    cases: pa.Table
    """`row`, `context_rows` and `graph_text`."""
    transfers: pa.Table
    """A release's transfers table, with `case_row` in place of `case_id`, in the order of the cases."""
    sizes: np.ndarray
    """How many of those each case has."""

    def __getitem__(self, span: slice) -> "Written":
        first, sizes = self.sizes[: span.start or 0].sum(), self.sizes[span]
        return Written(self.cases[span], self.transfers.slice(first, sizes.sum()), sizes)

    def write_transfers(self, path: Path, finish: _Finish = lambda lines, cases: lines) -> None:
        """A row group for each `GROUP` of cases."""
        with pq.ParquetWriter(path, finish(self.transfers[:0], slice(0)).schema, compression="zstd") as file:
            for start in range(0, len(self.sizes), GROUP):
                span = slice(start, start + GROUP)
                lines = finish(self[span].transfers, span)
                file.write_table(lines, row_group_size=len(lines) or None)


def writer_of(task: Task, among: Path | None = None) -> Writer:
    """Of the whole ledger, or as `store_among` left it. It holds scratch, so each thread has its own."""
    return task.once(_open_writer, among, threading.get_ident())


def _open_writer(task: Task, among: Path | None, thread: int) -> Writer:
    if among:
        return writer_of(task).stored_among(among)
    settings = task.settings
    rates = settings[FeatureSettings].units_per_dollar
    return open_writer(ledger_of(task), settings[ContextSettings], settings[PromptSettings], rates)


def write_cases(writer: Writer, rows: np.ndarray, targets: np.ndarray) -> Written:
    """A row's text depends on the ledger's unlabelled columns and the settings, and on no other case.

    `targets` is what `Writer.locate` gives for the rows.
    """
    contexts, too_small = [], []
    for target in targets.tolist():
        try:
            contexts.append(writer.write(target))
        except BudgetTooSmall as error:
            too_small.append(error)
    if too_small:
        raise max(too_small, key=lambda error: error.needed)
    cases = [rows, [each.rows for each in contexts], [each.text for each in contexts]]
    lines, counts = writer.tabulate(contexts)
    sizes = np.array(counts, np.int64)
    case_rows = pa.array(np.repeat(rows, sizes), pa.int64())
    return Written(pa.table(cases, schema=_CASES), lines.add_column(0, "case_row", case_rows), sizes)


def save_plan(writer: Writer, rows: np.ndarray, folder: Path) -> None:
    """Finding the rows takes a pass over the ledger, which no part should repeat."""
    np.save(folder / _TARGETS, np.array([rows, writer.locate(rows)], np.int64))


def planned_parts(plan: Path) -> list[str]:
    count = _targets(plan).shape[1]
    size = min(max(count // _ENOUGH_PARTS, _FEWEST_CASES), _MOST_CASES)
    return [f"{start}-{start + size}" for start in range(0, count, size)]


def _targets(plan: Path) -> np.ndarray:
    return np.load(plan / _TARGETS, mmap_mode="r")


def warm_up(writer: Writer, plan: Path) -> None:
    """Write one case, so that forks inherit the kernels compiled."""
    with suppress(BudgetTooSmall):
        write_cases(writer, *_targets(plan)[:, :1])


def write_part(writer: Writer, plan: Path, name: str, out: Path) -> Summary:
    """One of the `planned_parts`."""
    try:
        written = write_cases(writer, *_targets(plan)[:, slice(*map(int, name.split("-")))])
    except BudgetTooSmall as error:
        return refusal(error)
    tables = written.cases.append_column("transfers", [written.sizes]), written.transfers
    for file, table in zip(("cases", "transfers"), tables, strict=True):
        with pa.ipc.new_file(out / f"{file}.arrow", table.schema) as writing:
            writing.write_table(table)
    return {}


def refusal(error: BudgetTooSmall) -> Summary:
    """The summary of a part that did not fit. The remedy must serve all the parts, so none stops the rest."""
    return {"too_small": [error.budget, error.needed, error.setting]}


def require_fit(parts: Iterable[Path]) -> None:
    summaries = (cache.load(folder).summary for folder in parts)
    if too_small := [each["too_small"] for each in summaries if "too_small" in each]:
        raise BudgetTooSmall(*max(too_small))


def join_parts(parts: list[Path]) -> Written:
    """Their files are mapped, and take no memory of their own."""

    def tables(name: str) -> Iterator[pa.Table]:
        for folder in parts:
            with pa.memory_map(str(folder / name)) as file:
                yield pa.ipc.open_file(file).read_all()

    require_fit(parts)
    cases, transfers = (pa.concat_tables(tables(f"{name}.arrow")) for name in ("cases", "transfers"))
    return Written(cases.drop_columns("transfers"), transfers, cases["transfers"].to_numpy())

"""What a unit computes, and opening what the `graph_features` stage wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import some

# Compression halves the files, and adds a fifth to the features' time. It waits until they pass 2 GB.
MOST_PLAIN_ROWS = 4_000_000


class Computed(NamedTuple):
    columns: dict[str, np.ndarray]
    unrated: Sequence[str] = ()
    """The ledger's currencies that have no exchange rate."""
    rows: np.ndarray | None = None
    """None for all of the ledger's, in order."""
    over_budget: Sequence[int] = ()
    """The rows whose cycles were not all counted."""


def feature_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("slice-*.parquet"))


def feature_names(files: Sequence[Path]) -> list[str]:
    return [name for name in pq.read_schema(files[0]).names if name != "row"]


def read_rows(path: Path, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A file's rows that the mask marks and their features, a row group at a time and in column order."""
    with pq.ParquetFile(path, pre_buffer=False, memory_map=True) as file:
        names = [name for name in file.schema_arrow.names if name != "row"]
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, ["row"], use_threads=False)["row"].to_numpy()
            if len(chosen := np.flatnonzero(wanted[rows])):
                values = np.empty((len(names), len(chosen)), np.float32)
                for out, name in zip(values, names, strict=True):
                    column = file.read_row_group(group, [name], use_threads=False)[name].to_numpy()
                    out[:] = column if len(chosen) == len(rows) else column[chosen]
                yield rows[chosen], values.T


def gather_rows(files: Sequence[Path], rows: np.ndarray, ledger_rows: int) -> pa.Table:
    """The features of those source rows, in the order given."""
    distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    wanted, names = np.zeros(ledger_rows, bool), feature_names(files)
    wanted[distinct] = True
    values, seen = np.empty((len(names), len(distinct)), np.float32), np.zeros(len(distinct), bool)
    for found, features in (batch for path in files for batch in read_rows(path, wanted)):
        at = distinct.searchsorted(found)
        values[:, at], seen[at] = features.T, True
    if not seen.all():
        raise KeyError(f"No slice holds rows {some(distinct[~seen])}")
    return pa.table(dict(zip(names, values.take(places, axis=1), strict=True)))

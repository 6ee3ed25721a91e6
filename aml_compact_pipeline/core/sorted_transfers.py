"""A ledger's unlabelled columns in time order, with each account's transfers listed.

A transfer is known here by its position in that order. Ties in time are ordered by a seeded hash of the
transfer's content, so that nothing built on a position can tell where a row stood in the file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.mapped import blocks, read_array

FOLDER, INDEX = "sorted", "index.json"
# The seed of the order that is stored.
SEED = 0
# The field that holds each column of the transactions table.
NUMBERS = {"timestamp": "time", "source": "sender", "target": "receiver", "amount_paid": "amount"}
CATEGORIES = {
    "payment_currency": "currency",
    "receiving_currency": "receiving_currency",
    "payment_format": "payment_format",
}
COLUMNS = (*NUMBERS, "amount_received", *CATEGORIES)
# Up to this many blocks, a ledger keeps what most stages look up by row. That takes 12 bytes a row.
_SHORT_BLOCKS = 8
_OFTEN_READ = ("typology", "attempt")

T = TypeVar("T")


class Category(NamedTuple):
    codes: np.ndarray
    names: list[str]


class Lists(NamedTuple):
    """Account a's transfers in one direction lie from `starts[a]` to `starts[a + 1]`, in time order."""

    starts: np.ndarray
    positions: np.ndarray
    others: np.ndarray
    """The account at the other end. It and the format are kept here since a search reads them for all."""
    formats: np.ndarray

    def span(self, account: int, horizon: int) -> slice:
        first, last = self.starts.item(account), self.starts.item(account + 1)
        if last > first and self.positions.item(last - 1) >= horizon:
            last = first + int(self.positions[first:last].searchsorted(np.int32(horizon)))
        return slice(first, last)

    def before(self, account: int, horizon: int) -> np.ndarray:
        return self.positions[self.span(account, horizon)]


@dataclass(frozen=True)
class SortedTransfers:
    row: np.ndarray
    time: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    amount: np.ndarray
    currency: Category
    receiving_currency: Category
    payment_format: Category
    new_pair: np.ndarray
    """Whether the sender had not paid the receiver at any earlier time."""
    draw: np.ndarray
    """The seeded hash of each transfer's content."""
    account_draw: np.ndarray
    sent: Lists
    received: Lists
    exchanged_rows: np.ndarray
    exchanged_amounts: np.ndarray
    """The few rows, ascending, that receive another amount than they pay, and what they receive."""
    arrival: dict[str, list[int]]
    """For each category, by code: how many of its names occur before that one, by time and then by row."""
    kept: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False)

    @classmethod
    def of_parts(cls, arrays: dict[str, np.ndarray], index: dict[str, Any]) -> Self:
        rest: dict[str, Any] = dict(arrays)
        for array in arrays.values():
            # As a mapped file is, so that a kernel is compiled once for both.
            array.flags.writeable = False
        for name in CATEGORIES.values():
            rest[name] = Category(rest[name], index["names"][name])
        for side in ("sent", "received"):
            rest[side] = Lists(*(rest.pop(f"{side}_{part}") for part in Lists._fields))
        return cls(**rest, arrival=index["arrival"])

    @classmethod
    def load(cls, folder: Path) -> Self:
        index = read_json(folder / INDEX)
        arrays = {name: read_array(folder / f"{name}.bin", kind) for name, kind in index["types"].items()}
        return cls.of_parts(arrays, index)

    @property
    def is_short(self) -> bool:
        return len(self.row) <= _SHORT_BLOCKS * mapped.BLOCK_ROWS

    def keep(self, name: str, make: Callable[[], T]) -> T:
        if name not in self.kept:
            self.kept[name] = make()
        return self.kept[name]

    def amount_received(self, positions: np.ndarray | slice) -> np.ndarray:
        amounts, rows = np.array(self.amount[positions]), self.row[positions]
        if len(self.exchanged_rows):
            at = self.exchanged_rows[:-1].searchsorted(rows)
            listed = self.exchanged_rows[at] == rows
            amounts[listed] = self.exchanged_amounts[at[listed]]
        return amounts

    def looks(self, positions: np.ndarray | slice) -> np.ndarray:
        """A code for a transfer's format, and whether it pays a known receiver, a new one or itself."""
        own = self.sender[positions] == self.receiver[positions]
        return 3 * self.payment_format.codes[positions].astype(np.int32) + np.where(
            own, 2, self.new_pair[positions]
        )

    def positions(self, rows: np.ndarray) -> np.ndarray:
        if self.is_short:
            return self.keep("positions", self._every_position)[rows].astype(np.intp)
        wanted = np.zeros(len(self.row), bool)
        wanted[rows] = True
        found, their_rows = [np.empty(0, np.intp)], [self.row[:0]]
        for block in blocks(len(self.row)):
            found.append(block.start + np.flatnonzero(wanted[self.row[block]]))
            their_rows.append(self.row[found[-1]])
        return np.concatenate(found)[pd.Index(np.concatenate(their_rows)).get_indexer(rows)]

    def _every_position(self) -> np.ndarray:
        found = np.empty(len(self.row), np.int32)
        for block in blocks(len(found)):
            found[self.row[block]] = np.arange(block.start, block.stop, dtype=np.int32)
        return found


@dataclass(frozen=True)
class StoredTransactions:
    """The transactions table of a stored ledger of transfers. A column is read only when it is asked for.

    It has as much of an Arrow table's interface as the stages use.
    """

    sorted: SortedTransfers
    marks: Path
    """The columns that `sorted` lacks: labels, scores and alerts."""
    label: pa.ChunkedArray
    schema: pa.Schema

    @property
    def num_rows(self) -> int:
        return len(self.sorted.row)

    def __len__(self) -> int:
        return self.num_rows

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name in _OFTEN_READ and self.sorted.is_short:
            return self.sorted.keep(name, lambda: read_column(self.marks, name))
        if name not in COLUMNS:
            return self.label if name == "label" else read_column(self.marks, name)
        kind = self._values(name, slice(0)).dtype
        values = np.empty(self.num_rows, kind)
        for block in blocks(self.num_rows):
            values[self.sorted.row[block]] = self._values(name, block)
        return self._typed(name, values)

    def select(self, names: Sequence[str]) -> "StoredTransactions":
        return StoredTransactions(
            self.sorted, self.marks, self.label, pa.schema(map(self.schema.field, names))
        )

    def take(self, rows: Sequence[int] | np.ndarray) -> pa.Table:
        rows = np.asarray(rows, np.int64)
        positions = self.sorted.positions(rows)
        order = np.argsort(positions)
        ends = positions[order].searchsorted(np.arange(mapped.BLOCK_ROWS, self.num_rows, mapped.BLOCK_ROWS))

        def column(name: str) -> pa.ChunkedArray:
            if name not in COLUMNS:
                return self[name].take(rows)
            values = np.empty(len(rows), self._values(name, slice(0)).dtype)
            for _, places in zip(blocks(self.num_rows), np.split(order, ends), strict=False):
                values[places] = self._values(name, positions[places])
            return self._typed(name, values)

        return pa.table(list(map(column, self.schema.names)), schema=self.schema)

    def _values(self, name: str, positions: np.ndarray | slice) -> np.ndarray:
        if name in CATEGORIES:
            return getattr(self.sorted, CATEGORIES[name]).codes[positions].astype(np.int32)
        if name in NUMBERS:
            return getattr(self.sorted, NUMBERS[name])[positions]
        return self.sorted.amount_received(positions)

    def _typed(self, name: str, values: np.ndarray) -> pa.ChunkedArray:
        if name in CATEGORIES:
            names = pa.array(getattr(self.sorted, CATEGORIES[name]).names, pa.string())
            return pa.chunked_array([pa.DictionaryArray.from_arrays(values, names)])
        return pa.chunked_array([pa.array(values, self.schema.field(name).type)])


def read_column(path: Path, name: str) -> pa.ChunkedArray:
    """A row group with no value in it is not read, and takes no memory."""
    with pq.ParquetFile(path) as file:
        at, chunks = file.schema_arrow.get_field_index(name), []
        kind = file.schema_arrow.field(name).type
        nothing = pa.nulls(min(file.metadata.num_rows, mapped.BLOCK_ROWS), kind)
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if group.column(at).statistics.null_count == group.num_rows:
                chunks.append(nothing[: group.num_rows])
            else:
                chunks += file.read_row_group(number, [name])[name].chunks
        return pa.chunked_array(chunks, kind)


def stable_order(key: np.ndarray) -> np.ndarray:
    """`argsort` of unsigned keys. Sorting values is several times quicker, so places ride in spare bits."""
    bits = len(key).bit_length()
    if int(key.max(initial=0)).bit_length() + bits > 64:
        return np.argsort(key, kind="stable")
    packed = key << np.uint64(bits) | np.arange(len(key), dtype=np.uint64)
    packed.sort()
    return packed.view(np.int64) & (1 << bits) - 1

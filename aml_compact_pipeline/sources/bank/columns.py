"""Bookings as mapped columns, and finding those that belong together without holding them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.ledger import rows_of
from aml_compact_pipeline.core.mapped import Spool, blocks, gather
from aml_compact_pipeline.core.shuffle import mix

Columns = dict[str, np.ndarray]
"""Of one length. A rule that compares rows gets them as a `frame`, a few at a time."""


def frame(columns: Columns, at: np.ndarray, names: Iterable[str] | None = None) -> pd.DataFrame:
    """Its index is `at`."""
    return pd.DataFrame({name: gather(columns[name], at) for name in names or columns}, at, copy=False)


def spooled(length: int, values: Callable[[slice], np.ndarray], scratch: Path | None = None) -> np.ndarray:
    """A column that is worked out a block at a time."""
    spool = Spool(scratch)
    spool.append(values(slice(0, 0)))
    for block in blocks(length):
        spool.append(values(block))
    return spool.finish()


def without(columns: Columns, gone: np.ndarray) -> Columns:
    """The other rows move up where they lie, so `columns` is spent."""
    kept, done = np.ones(len(columns["line"]), bool), 0
    kept[gone] = False
    for block in blocks(len(kept)):
        count = int(np.count_nonzero(kept[block]))
        for column in columns.values() if done + count < block.stop else ():
            column[done : done + count] = column[block][kept[block]]
        done += count
    return {name: column[:done] for name, column in columns.items()}


def recode(column: np.ndarray, codes: np.ndarray) -> None:
    """In place, and -1 stays."""
    for block in blocks(len(column) if len(codes) else 0):
        column[block] = np.where(column[block] < 0, -1, codes[column[block]])


def tally(codes: np.ndarray, size: int, chosen: np.ndarray | None = None) -> np.ndarray:
    """How often each code stands. The last place counts -1."""
    counts = np.zeros(size + 1, np.int32)
    for block in blocks(len(codes)):
        np.add.at(counts, codes[block] if chosen is None else codes[block][chosen[block]], np.int32(1))
    return counts


def alike(keys: Sequence[np.ndarray], chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Ascending positions, about a block at a time, of the chosen rows whose keys another of them has too.

    Rows with equal keys come together. A few others come with them, since only hashes are compared.
    """
    count, done = int(np.count_nonzero(chosen)), 0
    rows, hashes = np.empty(count, np.int32), np.empty(count, np.uint32)
    for block in blocks(len(chosen) if count else 0):
        at = np.flatnonzero(chosen[block])
        state = np.zeros(len(at), np.uint64)
        for key in keys:
            state = mix(state + key[block][at].view(f"u{key.itemsize}"))
        rows[done:][: len(at)], hashes[done:][: len(at)] = block.start + at, state
        done += len(at)
    parts = -(-count // mapped.BLOCK_ROWS)
    part = (hashes % max(parts, 1)).astype(np.min_scalar_type(parts))
    for number in range(parts):
        at = np.flatnonzero(part == number)
        if len(at := at[pd.Index(hashes[at]).duplicated(keep=False)]):
            yield rows[at].astype(np.int64)


class Ids:
    """Numbers texts that nearly all differ, and so would not fit in a `Codebook`."""

    def __init__(self, scratch: Path | None) -> None:
        self._bytes, self._ends, self._hashes = Spool(scratch), Spool(scratch), Spool(scratch)
        self._count = self._size = 0
        self._ends.append(np.zeros(1, np.int64))
        self._bytes.append(np.empty(0, np.uint8))
        self._hashes.append(np.empty(0, np.uint64))

    def add(self, texts: pa.Array, filled: np.ndarray) -> np.ndarray:
        """Each text's place among those kept, or -1 where it is not `filled`."""
        places = np.full(len(filled), -1, np.int32)
        if filled.any():
            encoded = texts.filter(filled).dictionary_encode()
            places[filled] = self._count + encoded.indices.to_numpy()
            _, offsets, data = encoded.dictionary.buffers()
            edges = np.frombuffer(offsets, np.int32, len(encoded.dictionary) + 1).astype(np.int64)
            letters, lengths = np.frombuffer(data, np.uint8, edges[-1]), np.diff(edges)
            weights = mix(np.arange(1, lengths.max() + 1, dtype=np.uint64))
            weights = weights[np.arange(len(letters)) - np.repeat(edges[:-1], lengths)]
            self._hashes.append(np.add.reduceat(letters * weights, edges[:-1]))
            self._bytes.append(letters)
            self._ends.append(self._size + edges[1:])
            self._count, self._size = self._count + len(lengths), self._size + len(letters)
        return places

    def finish(self, *columns: np.ndarray) -> pa.Array:
        """Give equal texts one place in these columns of places, and return the text at every place."""
        buffers = (pa.py_buffer(spool.finish()) for spool in (self._ends, self._bytes))
        texts, first = (
            pa.LargeStringArray.from_buffers(self._count, *buffers),
            np.arange(self._count, dtype=np.int32),
        )
        for at in alike([self._hashes.finish()], np.ones(self._count, bool)):
            codes = rows_of(pa.table({"id": texts}), at)["id"].chunk(0).dictionary_encode().indices.to_numpy()
            first[at] = at[np.unique(codes, return_index=True)[1]][codes]
        for column in columns:
            recode(column, first)
        return texts

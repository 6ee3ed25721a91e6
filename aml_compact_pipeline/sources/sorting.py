"""Sorting a ledger's transfers by time and listing them by account, a block at a time.

It is a distribution sort: rows are dealt into spans of time that each fit in memory, and each span is then
sorted where it lies.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.files import write_json
from aml_compact_pipeline.core.kernel import kernel, prefetch
from aml_compact_pipeline.core.ledger import Ledger, category_codes, microseconds
from aml_compact_pipeline.core.mapped import blocks, new_array, unload
from aml_compact_pipeline.core.shuffle import mix
from aml_compact_pipeline.core.sorted_transfers import (
    CATEGORIES,
    COLUMNS,
    FOLDER,
    INDEX,
    NUMBERS,
    SEED,
    SortedTransfers,
    StoredTransactions,
    stable_order,
)
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.sources.identities import account_draws

_SAMPLES_A_SPAN = 64
# Accounts' lists are made in memory, this many blocks of entries at a time.
_LIST_BLOCKS = 24

_New = Callable[[str, int, Any], np.ndarray]


def sorted_transfers(ledger: Ledger, seed: int = SEED) -> SortedTransfers:
    """The stored order if there is one for this seed, or else one made in memory."""
    table = ledger.transfers
    if isinstance(table, StoredTransactions):
        if seed == SEED:
            return table.sorted
        table = pa.table({name: table[name] for name in COLUMNS})
    return sort_transfers(table, ledger.accounts, seed)


def save_ledger(ledger: Ledger, folder: Path) -> None:
    """A ledger keeps its payments once, sorted, and only their other columns by row."""
    if ledger.info.unit.has_payments:
        (folder / FOLDER).mkdir()
        sort_transfers(ledger.transfers, ledger.accounts, folder=folder / FOLDER)
        name = "payments" if ledger.info.unit.by_period else "transactions"
        ledger = replace(ledger, **{name: ledger.transfers.drop_columns(list(COLUMNS))})
    ledger.save(folder)


def sort_transfers(
    table: pa.Table, accounts: pa.Table, seed: int = SEED, folder: Path | None = None
) -> SortedTransfers:
    """Into files in `folder`, or in memory."""
    arrays: dict[str, np.ndarray] = {}

    def new(name: str, length: int, kind: Any) -> np.ndarray:
        arrays[name] = new_array(folder and folder / f"{name}.bin", length, kind)
        return arrays[name]

    new("account_draw", accounts.num_rows, np.uint64)[:] = account_draws(accounts, seed)
    names = {field: category_codes(_dictionaries(table[name]))[1] for name, field in CATEGORIES.items()}
    edges = _span_edges(table)
    sizes, arrival = _survey(table, edges, names, new)
    bounds = np.append(0, sizes.cumsum())
    columns = _deal(table, edges, bounds[:-1].copy(), names, arrays["account_draw"], new)
    list(side_by_side([partial(_sort_span, columns, slice(*span)) for span in pairwise(bounds)]))
    new("new_pair", table.num_rows, bool)
    list(side_by_side([partial(_list_by_account, arrays, side, new) for side in ("sent", "received")]))

    types = {name: array.dtype.str for name, array in sorted(arrays.items())}
    index = {"types": types, "names": names, "arrival": arrival}
    if folder:
        write_json(folder / INDEX, index)
    return SortedTransfers.of_parts(arrays, index)


def _dictionaries(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk[:0] for chunk in column.chunks], column.type)


def _codes(column: pa.ChunkedArray, names: list[str]) -> np.ndarray:
    codes, own = category_codes(column)
    return pd.Index(names).get_indexer(own).astype(np.int8 if len(names) < 128 else np.int32)[codes]


def _span_edges(table: pa.Table) -> np.ndarray:
    """Times that part the rows into spans of about a quarter of a block. No moment is cut in two."""
    step = max(1, mapped.BLOCK_ROWS // 4 // _SAMPLES_A_SPAN)
    sample = [microseconds(table[block])[::step].copy() for block in blocks(table.num_rows)]
    return np.unique(np.sort(np.concatenate(sample))[_SAMPLES_A_SPAN::_SAMPLES_A_SPAN])


def _survey(
    table: pa.Table, edges: np.ndarray, names: dict[str, list[str]], new: _New
) -> tuple[np.ndarray, dict[str, list[int]]]:
    """The rows in each span, and `SortedTransfers.arrival`. It also lists the exchanged amounts."""
    sizes, rows, amounts = np.zeros(len(edges) + 1, np.int64), [], []
    firsts = {field: np.full((2, len(each)), np.iinfo(np.int64).max) for field, each in names.items()}
    for block in blocks(table.num_rows):
        part = table[block]
        time, received = microseconds(part), part["amount_received"].to_numpy()
        sizes += np.bincount(edges.searchsorted(time, "right"), minlength=len(sizes))
        differs = np.flatnonzero(received.view(np.int64) != part["amount_paid"].to_numpy().view(np.int64))
        rows.append(differs.astype(np.int32) + block.start)
        amounts.append(received[differs])
        for name, field in CATEGORIES.items():
            codes = _codes(part[name], names[field]).astype(np.int32)
            _note_firsts(codes, np.array(time), block.start, *firsts[field])
    for name, parts in (("exchanged_rows", rows), ("exchanged_amounts", amounts)):
        np.concatenate(parts, out=new(name, sum(map(len, parts)), parts[0].dtype))
    return sizes, {field: np.lexsort(first[::-1]).argsort().tolist() for field, first in firsts.items()}


@kernel
def _note_firsts(
    codes: np.ndarray, time: np.ndarray, start: int, times: np.ndarray, rows: np.ndarray
) -> None:
    for at in range(len(codes)):
        if time[at] < times[codes[at]]:
            times[codes[at]], rows[codes[at]] = time[at], start + at


def _deal(
    table: pa.Table,
    edges: np.ndarray,
    cursor: np.ndarray,
    names: dict[str, list[str]],
    account_draw: np.ndarray,
    new: _New,
) -> dict[str, np.ndarray]:
    """Put each row in its span, where `cursor` says that the next one goes. Rows stay in their order."""
    columns: dict[str, np.ndarray] = {}
    account_draw = account_draw.copy()
    for block in blocks(table.num_rows):
        part = table[block]
        values = {field: part[name].to_numpy() for name, field in NUMBERS.items()}
        values |= {field: _codes(part[name], names[field]) for name, field in CATEGORIES.items()}
        values |= {"time": microseconds(part), "row": np.arange(block.start, block.stop, dtype=np.int32)}
        values["draw"] = _content_draws(values, part["amount_received"].to_numpy(), names, account_draw)
        places = edges.searchsorted(values["time"], "right")
        _take_places(places, cursor)
        columns = columns or {name: new(name, table.num_rows, each.dtype) for name, each in values.items()}
        list(side_by_side([partial(columns[name].__setitem__, places, values[name]) for name in columns]))
    return columns


@kernel
def _take_places(spans: np.ndarray, cursor: np.ndarray) -> None:
    for at in range(len(spans)):
        span = spans[at]
        spans[at] = cursor[span]
        cursor[span] += 1


def _content_draws(
    values: dict[str, np.ndarray], received: np.ndarray, names: dict[str, list[str]], account_draw: np.ndarray
) -> np.ndarray:
    hashes = {
        field: np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in names[field]], np.uint64)
        for field in CATEGORIES.values()
    }

    def draws(rows: slice) -> np.ndarray:
        parts = [account_draw[values[end][rows]] for end in ("sender", "receiver")]
        parts += [amount[rows].view(np.uint64) for amount in (values["amount"], received)]
        parts += [by_code[values[field][rows]] for field, by_code in hashes.items()]
        state = values["time"][rows].view(np.uint64)
        for part in parts:
            state = mix(state + part)
        return (state >> np.uint64(32)).astype(np.uint32)

    # Few enough rows that the steps of the hash stay in the processor's cache.
    size = 1 << 15
    jobs = [partial(draws, slice(start, start + size)) for start in range(0, len(received), size)]
    return np.concatenate(list(side_by_side(jobs)))


def _sort_span(columns: dict[str, np.ndarray], span: slice) -> None:
    key = pd.factorize(columns["time"][span], sort=True)[0].astype(np.uint64) << np.uint64(32)
    key |= columns["draw"][span]
    order = stable_order(key)
    for column in columns.values():
        column[span] = column[span][order]
    unload()


def _list_by_account(arrays: dict[str, np.ndarray], side: str, new: _New) -> None:
    ends = ("sender", "receiver") if side == "sent" else ("receiver", "sender")
    owner, other, formats = (arrays[name] for name in (*ends, "payment_format"))
    rows, accounts = len(owner), len(arrays["account_draw"])
    counts = sum(np.bincount(owner[block], minlength=accounts) for block in blocks(rows))
    starts = np.append(0, np.cumsum(counts))
    new(f"{side}_starts", accounts + 1, np.int64)[:] = starts
    kinds = {"positions": np.int32, "others": np.int32, "formats": formats.dtype}
    lists = [new(f"{side}_{name}", rows, kind) for name, kind in kinds.items()]
    cuts = starts.searchsorted(np.arange(0, rows, _LIST_BLOCKS * mapped.BLOCK_ROWS), "right") - 1
    for first, last in pairwise(np.unique([*cuts, accounts]).tolist()):
        own = starts[first : last + 1] - starts[first]
        cursor, entries = own[:-1].astype(np.int32), np.empty((own[-1], 3), np.int32)
        for block in blocks(rows):
            chosen = np.flatnonzero((owner[block] >= first) & (owner[block] < last))
            _enter(
                chosen,
                owner[block][chosen] - first,
                other[block],
                formats[block],
                block.start,
                cursor,
                entries,
            )
        for block in blocks(len(entries)):
            for column, values in zip(lists, entries[block].T, strict=True):
                column[starts[first] :][block] = values
        if side == "sent":
            _mark_new_pairs(
                own, entries, arrays["time"], np.full((accounts, 2), -1, np.int32), arrays["new_pair"]
            )


@kernel
def _enter(
    chosen: np.ndarray, owner: np.ndarray, other: np.ndarray, formats: np.ndarray, start: int,
    cursor: np.ndarray, entries: np.ndarray,
) -> None:  # fmt: skip
    for at in range(len(chosen)):
        prefetch(cursor, owner, at, 1)
        place, own = cursor[owner[at]], chosen[at]
        cursor[owner[at]] += 1
        entries[place, 0], entries[place, 1], entries[place, 2] = start + own, other[own], formats[own]


@kernel
def _mark_new_pairs(
    starts: np.ndarray, entries: np.ndarray, time: np.ndarray, seen: np.ndarray, new_pair: np.ndarray
) -> None:
    """`seen` has, by receiver, its latest sender, and their first payment until a later one is met."""
    for sender in range(len(starts) - 1):
        for at in range(starts[sender], starts[sender + 1]):
            position, receiver = entries[at, 0], entries[at, 1]
            if seen[receiver, 0] != sender:
                seen[receiver, 0], seen[receiver, 1], new_pair[position] = sender, position, True
            elif seen[receiver, 1] >= 0 and time[seen[receiver, 1]] == time[position]:
                new_pair[position] = True
            else:
                seen[receiver, 1] = -1

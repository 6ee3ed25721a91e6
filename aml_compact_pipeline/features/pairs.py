"""Transfers grouped by their ordered pair of accounts."""

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, kernel, prefetch, prefetch_row

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def offsets(key: np.ndarray, size: int) -> np.ndarray:
    """Where each key's run starts once sorted, and where the last one ends."""
    starts = np.zeros(size + 1, np.int32)
    _tally(key, starts[1:])
    return starts.cumsum(dtype=np.int32)


@kernel
def _tally(key: np.ndarray, counts: np.ndarray) -> None:
    for each in key:
        counts[each] += 1


def number_pairs(sender: np.ndarray, receiver: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each transfer's pair, and their limit. The reverse pair's differs in the lowest bit."""
    pair, bits = np.empty(len(sender), np.int32), (len(sender) // 3).bit_length() + 1
    while (count := _number(sender, receiver, bits - 1, np.full((1 << bits - 1, 3), -1, np.int32), pair)) < 0:
        bits += 1
    return pair, 2 * count


@inlined
def _slot(sender: np.ndarray, receiver: np.ndarray, at: int, bits: int) -> int:
    key = np.uint64(min(sender[at], receiver[at]) << 32 | max(sender[at], receiver[at]))
    return int(np.int64(key * _GOLDEN >> np.uint64(32)) >> 32 - bits)


@kernel
def _number(sender: np.ndarray, receiver: np.ndarray, bits: int, table: np.ndarray, pair: np.ndarray) -> int:
    """Fibonacci hashing with linear probing, or -1 if the table is too small.

    A library's hash table cannot fetch ahead, and takes several times as long.
    """
    count = 0
    for at in range(len(pair)):
        prefetch_row(table, _slot(sender, receiver, min(at + 16, len(pair) - 1), bits))
        low, high, slot = (
            min(sender[at], receiver[at]),
            max(sender[at], receiver[at]),
            _slot(sender, receiver, at, bits),
        )
        while table[slot, 0] >= 0 and (table[slot, 0] != low or table[slot, 1] != high):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot, 0] < 0:
            if 4 * (count + 1) > 3 * len(table):
                return -1
            table[slot, 0], table[slot, 1], table[slot, 2] = low, high, count
            count += 1
        pair[at] = 2 * table[slot, 2] + (sender[at] > receiver[at])
    return count


def group_by(key: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions by key and then by position, and each key's `offsets` in them."""
    order, bounds = np.empty(len(key), np.int32), offsets(key, size)
    _distribute(key, bounds.copy(), order)
    return order, bounds


def link_pairs(pair: np.ndarray, pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each transfer's previous one on its pair (-1 for none), and its next (the count for none)."""
    previous, following = np.empty_like(pair), np.empty_like(pair)
    _link(pair, np.full(pairs, -1, np.int32), previous, following)
    return previous, following


@kernel
def _link(pair: np.ndarray, last: np.ndarray, previous: np.ndarray, following: np.ndarray) -> None:
    for now in range(len(pair)):
        prefetch(last, pair, now, 1)
        previous[now], last[pair[now]] = last[pair[now]], now
    last[:] = len(pair)
    for now in range(len(pair) - 1, -1, -1):
        prefetch(last, pair, now, -1)
        following[now], last[pair[now]] = last[pair[now]], now


@kernel
def _distribute(key: np.ndarray, cursor: np.ndarray, out: np.ndarray) -> None:
    """A counting sort."""
    for at in range(len(key)):
        prefetch(cursor, key, at, 2)
        prefetch_row(out, cursor[key[min(at + 8, len(key) - 1)]])
        out[cursor[key[at]]] = at
        cursor[key[at]] += 1

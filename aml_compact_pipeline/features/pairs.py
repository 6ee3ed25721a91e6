"""Transfers grouped by their ordered pair of accounts."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.kernel import kernel, prefetch


def offsets(key: np.ndarray, size: int) -> np.ndarray:
    """Where each key's run starts once sorted, and where the last one ends."""
    starts = np.zeros(size + 1, np.int32)
    _tally(key, starts[1:])
    return starts.cumsum(dtype=np.int32)


@kernel
def _tally(key: np.ndarray, counts: np.ndarray) -> None:
    for each in key:
        counts[each] += 1


def sort_by_pair(sender: np.ndarray, receiver: np.ndarray, accounts: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions by sender, then receiver, then position; and where in them each pair starts and ends."""
    order = np.arange(len(sender), dtype=np.int32)
    for key in (receiver, sender):
        unsorted, order = order, np.empty_like(order)
        _distribute(unsorted, key[unsorted], offsets(key, accounts), order)
    boundary = np.zeros(len(order) + 1, np.bool_)
    boundary[[0, -1]] = True
    for key in (sender, receiver):
        boundary[1:-1] |= np.diff(key[order]) != 0
    return order, np.flatnonzero(boundary).astype(np.int32)


def number_pairs(sender: np.ndarray, receiver: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each transfer's pair, and their limit. The reverse pair's differs in the lowest bit alone."""
    key = np.empty(len(sender), np.int64)
    _unordered_keys(sender, receiver, key)
    numbers, distinct = pd.factorize(key, size_hint=len(key) // 8)
    pair = numbers.astype(np.int32)
    pair <<= 1
    pair += sender > receiver
    return pair, 2 * len(distinct)


@kernel
def _unordered_keys(sender: np.ndarray, receiver: np.ndarray, key: np.ndarray) -> None:
    for at in range(len(key)):
        # Odd, and so one to one. pandas' hash of a number is too weak to spread two packed halves.
        key[at] = (min(sender[at], receiver[at]) << 32 | max(sender[at], receiver[at])) * 0x2545F4914F6CDD1D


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
def _distribute(items: np.ndarray, key: np.ndarray, cursor: np.ndarray, out: np.ndarray) -> None:
    """One pass of a counting sort."""
    for i in range(len(items)):
        out[cursor[key[i]]] = items[i]
        cursor[key[i]] += 1

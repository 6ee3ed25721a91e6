"""Transfers grouped by their ordered pair of accounts."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.kernel import kernel


def offsets(key: np.ndarray, size: int) -> np.ndarray:
    """Where each key's run starts once sorted, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.bincount(key, minlength=size))]).astype(np.int32)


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


def number_pairs(sender: np.ndarray, receiver: np.ndarray, accounts: int) -> np.ndarray:
    """A number for each transfer's pair. The reverse pair's differs in the lowest bit alone."""
    key = np.minimum(sender, receiver).astype(np.int64)
    key *= accounts
    key += np.maximum(sender, receiver)
    return 2 * pd.factorize(key)[0].astype(np.int32) + (sender > receiver)


def link_pairs(pair: np.ndarray, pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each transfer's previous one on its pair (-1 for none), and its next (the count for none)."""
    previous, following = np.empty_like(pair), np.full_like(pair, len(pair))
    _link(pair, np.full(pairs, -1, np.int32), previous, following)
    return previous, following


@kernel
def _link(pair: np.ndarray, last: np.ndarray, previous: np.ndarray, following: np.ndarray) -> None:
    for now in range(len(pair)):
        previous[now], last[pair[now]] = last[pair[now]], now
        if previous[now] >= 0:
            following[previous[now]] = now


@kernel
def _distribute(items: np.ndarray, key: np.ndarray, cursor: np.ndarray, out: np.ndarray) -> None:
    """One pass of a counting sort."""
    for i in range(len(items)):
        out[cursor[key[i]]] = items[i]
        cursor[key[i]] += 1

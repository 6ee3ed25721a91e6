"""Transfers grouped by their ordered pair of accounts."""

import numpy as np

from aml_compact_pipeline.features.kernel import kernel


def offsets(key: np.ndarray, size: int) -> np.ndarray:
    """Where each key's run starts once sorted, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.bincount(key, minlength=size))]).astype(np.int32)


def sort_by_pair(source: np.ndarray, target: np.ndarray, accounts: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions by source, then target, then position; and where in them each pair starts and ends."""
    order = np.arange(len(source), dtype=np.int32)
    for key in (target, source):
        unsorted, order = order, np.empty_like(order)
        _distribute(unsorted, key[unsorted], offsets(key, accounts), order)
    boundary = np.zeros(len(order) + 1, np.bool_)
    boundary[[0, -1]] = True
    for key in (source, target):
        boundary[1:-1] |= np.diff(key[order]) != 0
    return order, np.flatnonzero(boundary).astype(np.int32)


def link_pairs(source: np.ndarray, target: np.ndarray, accounts: int) -> tuple[np.ndarray, np.ndarray]:
    """Each transfer's previous one on its pair (-1 for none), and its next (the count for none)."""
    order, bounds = sort_by_pair(source, target, accounts)
    previous, following = np.empty_like(order), np.empty_like(order)
    previous[order[1:]] = order[:-1]
    previous[order[bounds[:-1]]] = -1
    following[order[:-1]] = order[1:]
    following[order[bounds[1:] - 1]] = len(order)
    return previous, following


@kernel
def _distribute(items: np.ndarray, key: np.ndarray, cursor: np.ndarray, out: np.ndarray) -> None:
    """One pass of a counting sort."""
    for i in range(len(items)):
        out[cursor[key[i]]] = items[i]
        cursor[key[i]] += 1

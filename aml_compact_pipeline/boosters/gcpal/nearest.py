"""Approximate nearest neighbours by cosine.

Each of a few trees halves the rows again and again, along the line between two of them, and the search is
exact within a leaf (Dasgupta and Freund, "Random projection trees and low dimensional manifolds", 2008).
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from aml_compact_pipeline.core.threads import side_by_side

_TREES, _LEAF = 4, 512


def nearest_rows(values: np.ndarray, count: int, seed: int) -> np.ndarray:
    """For each row, `count` others, the nearest first. -1 fills in where there are too few."""
    unit = values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
    trees = [partial(_search, unit, count, np.random.default_rng([seed, tree])) for tree in range(_TREES)]
    found, closeness = (np.hstack(each) for each in zip(*side_by_side(trees), strict=True))
    by_row = np.argsort(found, axis=1, kind="stable")
    found, closeness = (np.take_along_axis(each, by_row, axis=1) for each in (found, closeness))
    closeness[:, 1:][found[:, 1:] == found[:, :-1]] = -np.inf
    best = np.argsort(-closeness, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(np.where(closeness > -np.inf, found, -1), best, axis=1)


def _search(unit: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    found, closeness = np.full((len(unit), count), -1, np.int32), np.full((len(unit), count), -np.inf)
    for leaf in _leaves(unit, np.arange(len(unit)), rng):
        cosine, within = unit[leaf] @ unit[leaf].T, np.arange(len(leaf))
        cosine[within, within] = -np.inf
        for place in range(count):
            best = cosine.argmax(axis=1)
            found[leaf, place], closeness[leaf, place] = leaf[best], cosine[within, best]
            cosine[within, best] = -np.inf
    return found, closeness


def _leaves(unit: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _LEAF:
        yield rows
        return
    one, other = unit[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(unit[rows] @ (one - other), kind="stable")], 2):
        yield from _leaves(unit, half, rng)

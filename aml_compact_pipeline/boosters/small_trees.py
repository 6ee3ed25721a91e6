"""Small LightGBM trees, evaluated a split at a time over many rows.

LightGBM walks each tree row by row, and mostly waits on mispredicted branches. Applying every split
to a block of rows does more comparisons, but in vector instructions and with no branch.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from aml_compact_pipeline.core.kernel import kernel
from aml_compact_pipeline.core.threads import threads

# Past this, visiting every split costs more than walking one path.
_MOST_LEAVES = 64
_BLOCK = 256
# LightGBM's kZeroThreshold: it reads anything smaller as zero.
_ZERO = np.float32(1e-35)


class SmallTrees(NamedTuple):
    """A tree's nodes lie from its `start` to the next, each before its children."""

    start: np.ndarray
    feature: np.ndarray
    """-1 at a leaf."""
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, model: dict[str, Any]) -> "SmallTrees | None":
        """From `Booster.dump_model`, if it is binary, and has only small trees of plain numeric splits."""
        trees = model["tree_info"]
        if model["objective"] != "binary sigmoid:1" or any(t["num_leaves"] > _MOST_LEAVES for t in trees):
            return None
        start, nodes = [0], []
        for tree in trees:
            waiting = [tree["tree_structure"]]
            for node in waiting:
                if "leaf_value" in node:
                    nodes.append((-1, 0, 0, 0, node["leaf_value"]))
                elif (node["decision_type"], node["missing_type"]) == ("<=", "None"):
                    left = start[-1] + len(waiting)
                    nodes.append((node["split_feature"], node["threshold"], left, left + 1, 0))
                    waiting += [node["left_child"], node["right_child"]]
                else:
                    return None
            start.append(len(nodes))
        feature, exact, lefts, rights, value = np.array(nodes, np.float64).T.copy()
        # A float32 is at most a threshold exactly when it is at most that threshold rounded down.
        threshold = exact.clip(-3e38, 3e38).astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        whole = (np.asarray(each, np.int32) for each in (start, feature, lefts, rights))
        return cls(next(whole), next(whole), threshold, next(whole), next(whole), value)

    def predict(self, features: np.ndarray) -> np.ndarray:
        def log_odds(rows: np.ndarray) -> np.ndarray:
            total, block = np.zeros(len(rows)), np.zeros((rows.shape[1], _BLOCK), np.float32)
            _add_trees(*self, rows, block, np.empty(_BLOCK, np.int32), total)
            return total

        with ThreadPoolExecutor(threads()) as pool:
            shares = np.array_split(np.ascontiguousarray(features, np.float32), threads())
            return expit(np.concatenate(list(pool.map(log_odds, shares))))


@kernel
def _add_trees(
    start: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
    rows: np.ndarray,
    block: np.ndarray,
    at: np.ndarray,
    total: np.ndarray,
) -> None:
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for i in range(count):
            for column in range(rows.shape[1]):
                # A model that met no missing value in training reads one as zero.
                cell = rows[first + i, column]
                block[column, i] = cell if abs(cell) > _ZERO else 0
        for tree in range(len(start) - 1):
            at[:] = start[tree]
            for node in range(start[tree], start[tree + 1]):
                if feature[node] >= 0:
                    cells, cut = block[feature[node]], threshold[node]
                    here, low, high = np.int32(node), left[node], right[node]
                    for i in range(len(at)):
                        child = low if cells[i] <= cut else high
                        at[i] = child if at[i] == here else at[i]
            for i in range(count):
                total[first + i] += value[np.uint32(at[i])]

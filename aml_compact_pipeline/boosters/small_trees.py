"""Small trees, evaluated a split at a time over many rows.

LightGBM and XGBoost walk each tree row by row, and mostly wait on mispredicted branches. Applying every
split to a block of rows does more comparisons, but in vector instructions and with no branch. Leaves are
added in the library's own order and precision, so the scores are the library's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from aml_compact_pipeline.core.kernel import kernel

# Past this, visiting every split costs more than walking one path.
_MOST_LEAVES = 64
_BLOCK = 1024
# LightGBM's kZeroThreshold: it reads anything smaller as zero.
_ZERO = np.float32(1e-35)


class SmallTrees(NamedTuple):
    """A tree's nodes lie from its `start` to the next, each before its two children, which are adjacent."""

    start: np.ndarray
    feature: np.ndarray
    """-1 at a leaf."""
    threshold: np.ndarray
    """The highest value that goes left."""
    left: np.ndarray
    value: np.ndarray
    base: float
    zero: np.float32
    """A value no larger in size, or a missing one, is read as 0."""

    @classmethod
    def of_lightgbm(cls, model: dict[str, Any]) -> "SmallTrees | None":
        """From `Booster.dump_model`, if it is binary, and has only small trees of plain numeric splits."""
        trees = model["tree_info"]
        if model["objective"] != "binary sigmoid:1" or any(t["num_leaves"] > _MOST_LEAVES for t in trees):
            return None
        start, nodes = [0], []
        for tree in trees:
            waiting = [tree["tree_structure"]]
            for node in waiting:
                if "leaf_value" in node:
                    nodes.append((-1, 0, 0, node["leaf_value"]))
                elif (node["decision_type"], node["missing_type"]) == ("<=", "None"):
                    nodes.append((node["split_feature"], node["threshold"], start[-1] + len(waiting), 0))
                    waiting += [node["left_child"], node["right_child"]]
                else:
                    return None
            start.append(len(nodes))
        feature, exact, left, value = np.array(nodes, np.float64).T.copy()
        # A float32 is at most a threshold exactly when it is at most that threshold rounded down.
        threshold = exact.clip(-3e38, 3e38).astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        return cls(
            np.array(start), feature.astype(np.int32), threshold, left.astype(np.int32), value, 0, _ZERO
        )

    @classmethod
    def of_xgboost(cls, model: dict[str, Any]) -> "SmallTrees | None":
        """From a logistic booster's JSON, if its trees are small. They serve rows that lack no value."""
        trees = model["learner"]["gradient_booster"]["model"]["trees"]
        sizes = [len(tree["left_children"]) for tree in trees]
        left, right, feature, number = (
            np.concatenate([tree[name] for tree in trees])
            for name in ("left_children", "right_children", "split_indices", "split_conditions")
        )
        if max(sizes) >= 2 * _MOST_LEAVES or (right != left + 1)[left >= 0].any():
            return None
        start, number = np.cumsum([0, *sizes]), number.astype(np.float32)
        prevalence = np.float32(model["learner"]["learner_model_param"]["base_score"].strip("[]"))
        return cls(
            start, np.where(left < 0, -1, feature).astype(np.int32), np.nextafter(number, -np.inf),
            (left + np.repeat(start[:-1], sizes)).astype(np.int32), number, -math.log(1 / prevalence - 1),
            np.float32(0),
        )  # fmt: skip

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """Quickest for a matrix in column order."""
        used, feature = np.unique(np.append(self.feature, -1), return_inverse=True)
        total = np.full(len(features), self.base, self.value.dtype)
        _add_trees(
            self.start, feature - 1, self.threshold, self.left, self.value, self.zero, used[1:],
            np.ascontiguousarray(features.T, np.float32), np.zeros((len(used), _BLOCK), np.float32),
            np.empty(_BLOCK, np.int32), total,
        )  # fmt: skip
        return total

    def predict(self, features: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(features))


@kernel
def _add_trees(
    start: np.ndarray, feature: np.ndarray, threshold: np.ndarray, left: np.ndarray, value: np.ndarray,
    zero: np.float32, used: np.ndarray, columns: np.ndarray, block: np.ndarray, at: np.ndarray,
    total: np.ndarray,
) -> None:  # fmt: skip
    for first in range(0, len(total), _BLOCK):
        sums = total[first : first + _BLOCK]
        for place in range(len(used)):
            given, cells = columns[used[place], first : first + _BLOCK], block[place]
            for i in range(len(given)):
                cells[i] = given[i] if abs(given[i]) > zero else np.float32(0)
        for tree in range(len(start) - 1):
            for i in range(len(at)):
                at[i] = start[tree]
            for node in range(start[tree], start[tree + 1]):
                if feature[node] >= 0:
                    cells, cut = block[feature[node]], threshold[node]
                    here, low, high = np.int32(node), left[node], np.int32(left[node] + 1)
                    for i in range(len(at)):
                        child = low if cells[i] <= cut else high
                        at[i] = child if at[i] == here else at[i]
            for i in range(len(sums)):
                sums[i] += value[np.uint32(at[i])]

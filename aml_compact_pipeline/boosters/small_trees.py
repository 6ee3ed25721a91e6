"""Small trees, evaluated a few splits at a time over many rows.

LightGBM and XGBoost walk each tree row by row, and mostly wait on mispredicted branches. Here every split
that a row passes on the right rules out the leaves on its left, and the row's leaf is the first that remains
(Lucchese et al., "QuickScorer", SIGIR 2015). That is more comparisons, but in vector instructions and with no
branch. Leaves are added in the library's own order and precision, so the scores are the library's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import expit

from aml_compact_pipeline.core.kernel import kernel

# A leaf is one bit of a word.
_MOST_LEAVES = 64
_BLOCK, _TOGETHER = 512, 4
# LightGBM's kZeroThreshold: it reads anything smaller as zero.
_ZERO = np.float32(1e-35)


class _Split(NamedTuple):
    """Either side is another split, or a leaf's value."""

    feature: int
    missing: float
    """What a missing value is read as."""
    threshold: float
    left: "_Split | float"
    right: "_Split | float"


class SmallTrees(NamedTuple):
    """A tree's splits lie from its `start` to the next, and are padded to a multiple of `_TOGETHER`."""

    start: np.ndarray
    feature: np.ndarray
    """A place in `used`."""
    threshold: np.ndarray
    """The highest value that goes left."""
    on_the_left: np.ndarray
    """A bit for each leaf."""
    value: np.ndarray
    """By tree and leaf, from left to right."""
    used: np.ndarray
    """The features that splits read, each once for every way in which it may be `missing`."""
    missing: np.ndarray
    zero: np.float32
    """A value no larger in size is read as 0."""
    single: bool
    """Whether each sum is rounded to single precision. Rounding a double one gives the same."""
    base: float

    @classmethod
    def of_lightgbm(cls, model: dict[str, Any]) -> "SmallTrees | None":
        """From `Booster.dump_model`, if it is binary, and has only small trees of plain numeric splits."""
        trees, kinds = model["tree_info"], set()
        if model["objective"] != "binary sigmoid:1" or any(t["num_leaves"] > _MOST_LEAVES for t in trees):
            return None

        def read(node: dict[str, Any]) -> _Split | float:
            if "leaf_value" in node:
                return node["leaf_value"]
            kinds.add((node["decision_type"], node["missing_type"]))
            sides = read(node["left_child"]), read(node["right_child"])
            return _Split(node["split_feature"], 0, node["threshold"], *sides)

        roots = [read(tree["tree_structure"]) for tree in trees]
        return cls._of(roots, np.float64(0), _ZERO) if kinds <= {("<=", "None")} else None

    @classmethod
    def of_xgboost(cls, model: dict[str, Any], only: slice = slice(None)) -> "SmallTrees | None":
        """From a logistic booster's JSON, if its trees are small."""
        trees = model["learner"]["gradient_booster"]["model"]["trees"][only]
        if any(len(tree["left_children"]) >= 2 * _MOST_LEAVES for tree in trees):
            return None

        def read(tree: dict[str, Any], node: int) -> _Split | float:
            number = np.float32(tree["split_conditions"][node])
            if tree["left_children"][node] < 0:
                return float(number)
            sides = read(tree, tree["left_children"][node]), read(tree, tree["right_children"][node])
            missing = -math.inf if tree["default_left"][node] else math.inf
            return _Split(tree["split_indices"][node], missing, float(np.nextafter(number, -np.inf)), *sides)

        prevalence = np.float32(model["learner"]["learner_model_param"]["base_score"].strip("[]"))
        base = np.float32(-math.log(1 / prevalence - 1))
        return cls._of([read(tree, 0) for tree in trees], base, np.float32(0))

    @classmethod
    def _of(cls, roots: list[_Split | float], base: np.floating, zero: np.float32) -> "SmallTrees":
        start, splits, used = [0], list[tuple[int, float, int]](), dict[tuple[int, float], int]()
        value, most = np.zeros((len(roots), _MOST_LEAVES)), 0

        def number_leaves(node: _Split | float, first: int) -> int:
            if not isinstance(node, _Split):
                value[len(start) - 1, first] = node
                return first + 1
            middle = number_leaves(node.left, first)
            splits.append((used.setdefault(node[:2], len(used)), node.threshold, 2**middle - 2**first))
            return number_leaves(node.right, middle)

        for root in roots:
            most = max(most, number_leaves(root, 0))
            splits += [(0, 0, 0)] * (-len(splits) % _TOGETHER)
            start.append(len(splits))
        feature = np.array([split[0] for split in splits], np.intp)
        exact = np.array([split[1] for split in splits], np.float64)
        bits = np.array([split[2] for split in splits], np.uint32 if most <= 32 else np.uint64)
        # A float32 is at most a threshold exactly when it is at most that threshold rounded down.
        threshold = exact.clip(-3e38, 3e38).astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        columns, missing = np.array(list(used)).reshape(-1, 2).T
        read = columns.astype(np.intp), missing.astype(np.float32)
        return cls(
            np.array(start),
            feature,
            threshold,
            bits,
            value,
            *read,
            zero,
            isinstance(base, np.float32),
            float(base),
        )

    def log_odds(self, features: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Quickest for a matrix in column order. The log-odds of the trees `before` these replace `base`."""
        total = np.full(len(features), self.base if before is None else before, np.float64)
        # Rows of a power of two would all compete for the same lines of the cache.
        block, word = np.zeros((len(self.used), _BLOCK + 16), np.float32), self.on_the_left.dtype
        columns = np.ascontiguousarray(features.T, np.float32).view()
        # Some matrices are read-only, and the kernel is compiled once for all.
        columns.flags.writeable = False
        _add_trees(*self[:-1], columns, block, np.empty(_BLOCK, word), word.type(0), total)
        return total.astype(np.float32) if self.single else total

    def predict(self, features: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(features))


def rehearse() -> None:
    SmallTrees._of([0.0], np.float64(0), _ZERO).log_odds(np.zeros((2, 2), np.float32))


@kernel
def _add_trees(
    start: np.ndarray, feature: np.ndarray, threshold: np.ndarray, on_the_left: np.ndarray, value: np.ndarray,
    used: np.ndarray, missing: np.ndarray, zero: np.float32, single: bool, columns: np.ndarray,
    block: np.ndarray, ruled_out: np.ndarray, none: int, total: np.ndarray,
) -> None:  # fmt: skip
    for first in range(0, len(total), _BLOCK):
        sums = total[first : first + _BLOCK]
        for place in range(len(used)):
            given, cells, unknown = columns[used[place], first : first + _BLOCK], block[place], missing[place]
            for i in range(len(given)):
                cells[i] = (
                    given[i] if abs(given[i]) > zero else np.float32(0) if given[i] <= zero else unknown
                )
        for tree in range(len(start) - 1):
            for i in range(len(ruled_out)):
                ruled_out[i] = none
            for at in range(start[tree], start[tree + 1], _TOGETHER):
                a, cut_a, bits_a = block[feature[at]], threshold[at], on_the_left[at]
                b, cut_b, bits_b = block[feature[at + 1]], threshold[at + 1], on_the_left[at + 1]
                c, cut_c, bits_c = block[feature[at + 2]], threshold[at + 2], on_the_left[at + 2]
                d, cut_d, bits_d = block[feature[at + 3]], threshold[at + 3], on_the_left[at + 3]
                for i in range(len(ruled_out)):
                    ruled_out[i] |= (
                        (bits_a if a[i] > cut_a else none)
                        | (bits_b if b[i] > cut_b else none)
                        | (bits_c if c[i] > cut_c else none)
                        | (bits_d if d[i] > cut_d else none)
                    )
            leaves = value[tree]
            for i in range(len(sums)):
                sums[i] += leaves[trailing_zeros(~ruled_out[i])]  # type: ignore[call-arg]
            for i in range(len(sums) * single):
                sums[i] = np.float32(sums[i])

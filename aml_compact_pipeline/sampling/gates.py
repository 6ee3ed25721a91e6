"""A gate: the share of rows, highest scores first, that a model gets to judge. No label enters it."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import TIE_SEED, by_rank, shuffle_keys

USUAL_GATE = 0.01
_WIDER_GATES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)
SCORE_RANK = "score_rank"
"""The column of a table of cases that counts the rows ahead of each."""


def gate_rows(share: float, rows: int) -> int:
    """How many of `rows` are behind a gate."""
    if isinstance(share, bool) or not (isinstance(share, Real) and 0 < share <= 1):
        raise UserError(
            f"The gate is {share!r}. Give the share of rows that the model judges, above 0 and at most 1: "
            "0.01 is the top 1%."
        )
    return max(1, round(share * rows))


def fitting_gate(partitions: Mapping[str, Mapping[str, int]]) -> float:
    """1% if the validation partition's illicit rows would fit in it, or else room for twice as many.

    `partitions` counts `rows` and `illicit` ones by name. Training stands in for an empty validation.
    """
    earlier = (partitions[name] for name in ("validation", "train") if name in partitions)
    illicit, rows = next(((each["illicit"], each["rows"]) for each in earlier if each["rows"]), (0, 0))
    if illicit <= USUAL_GATE * rows:
        return USUAL_GATE
    return next((share for share in _WIDER_GATES if share * rows >= 2 * illicit), 1.0)


def passing(score: np.ndarray, identity: np.ndarray, share: float) -> np.ndarray:
    """By row, whether it is behind the gate. Equal scores go by a shuffle of `identity`."""
    rows = gate_rows(share, len(score))
    return by_rank(score, np.array([rows, len(score) - rows]), identity) == 0


def score_ranks(score: np.ndarray, identity: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For the rows at the positions `chosen`, how many rows come before each, in the order of `passing`."""
    falling = np.sort(-score)
    alike = np.flatnonzero(np.isin(score, score[chosen]))
    order = np.lexsort((shuffle_keys(identity[alike], TIE_SEED), -score[alike]))
    own, ranks = -score[alike[order]], np.empty(len(alike), np.int64)
    ranks[order] = falling.searchsorted(own) + np.arange(len(own)) - own.searchsorted(own)
    return ranks[alike.searchsorted(chosen)]

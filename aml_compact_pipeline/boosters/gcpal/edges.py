"""The graph whose nodes are transfers. Each looks back at the last few transfers of its two accounts."""

import math

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.kernel import kernel
from aml_compact_pipeline.core.ledger import microseconds

PLACES = 5
SUMMARIES = ("edge_mean_gap", "edge_least_gap", "edge_degree", "edge_own_sender", "edge_other_sender")
_LOGS = np.array([math.log1p(count) for count in range(2 * PLACES + 1)])


def earlier_neighbours(transactions: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """By row: the rows just before it at its sender and then at its receiver, -1 for none; and `SUMMARIES`.

    Earlier means by time and then by row, as for the features.
    """
    sender, receiver = (transactions[end].to_numpy().copy() for end in ("source", "target"))
    order = np.argsort(microseconds(transactions), kind="stable")
    neighbours = np.full((len(order), 2, PLACES), -1, np.int32)
    latest = np.full((max(sender.max(), receiver.max()) + 1, PLACES), -1, np.int32)
    _look_back(order, sender, receiver, latest, neighbours)

    linked = neighbours >= 0
    degree = linked.sum(axis=(1, 2))
    shared = np.stack([sender, receiver], axis=1)[:, :, None]
    totals = (
        (linked * _LOGS[1 : PLACES + 1]).sum(axis=(1, 2)),
        linked[:, 0].sum(axis=1),
        (linked & (sender[neighbours] == shared)).sum(axis=(1, 2)),
    )
    gap, own, other = (total / np.maximum(degree, 1) for total in totals)
    # An account that has any earlier transfer has one just before, so the least gap is one place.
    summaries = np.column_stack([gap, _LOGS[np.minimum(degree, 1)], _LOGS[degree], own, other])
    return neighbours.reshape(len(order), -1), summaries.astype(np.float32)


@kernel
def _look_back(
    order: np.ndarray, sender: np.ndarray, receiver: np.ndarray, latest: np.ndarray, neighbours: np.ndarray
) -> None:
    for row in order:
        for end in range(1 if sender[row] == receiver[row] else 2):
            known = latest[receiver[row] if end else sender[row]]
            for place in range(PLACES - 1, -1, -1):
                neighbours[row, end, place] = known[place]
                known[place] = known[place - 1] if place else row

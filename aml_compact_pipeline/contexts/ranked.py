"""The default selector: transfers in order of how they bear on the target.

A best-first search runs outwards from both ends of the target. Each transfer at a reached account costs
a share of what reaching the account cost, plus the penalties in `Weights`, and the cheapest comes next.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.core.kernel import compiled

# Transfers read on each side of the target's time, per account and direction. It bounds the work at a hub.
_WINDOW = 128
_DAY = 86_400e6
_COST_SCALE = 1000


class Weights(NamedTuple):
    """Fitted on training and validation cases by `benchmarks/selector_weights.py`.

    "The link" is the transfer by which an account was reached.
    """

    inherited: float = 0.55
    """The share of the link's cost that is passed on."""
    step: float = 0.5
    fan: float = 0.3
    """Pays or is paid alongside the link, and so does not continue a path."""
    against_time: float = 1.0
    """Continues a path, but money would have left before it arrived."""
    open_end: float = 0.5
    """Its other end is not reached yet, so it closes no cycle and shares no intermediary."""
    days_from_link: float = 0.5
    days_from_target: float = 0.5
    amount: float = 0.2
    """Per unit of log ratio to the link's amount, up to 3."""
    other_currency: float = 0.2
    other_format: float = 2.0
    """Not the target's payment format, whichever that is."""
    repeats: float = 1.0
    """Per log of the number of payments between the same two accounts."""
    busy: float = 0.2
    """Per log of the number of transfers at the account."""
    self_transfer: float = 3.0


class RankedSelector:
    def __init__(self, graph: Graph, weights: Weights | None = None) -> None:
        self.graph = graph
        self.weights = weights or Weights()
        # Scratch that the search leaves as it found it, so that a case costs nothing per ledger row.
        self._taken = np.zeros(len(graph.row), np.bool_)
        self._reached = np.zeros(len(graph.account_draw), np.bool_)
        self._payments = np.zeros(len(graph.account_draw), np.int32)

    def __call__(self, target: int, horizon: int, limit: int) -> np.ndarray:
        """Up to `limit` positions, the target first."""
        ranked = dict.fromkeys([target, *self._adjacent(target, horizon)])
        ranked.update(dict.fromkeys(self.search(target, horizon, limit).tolist()))
        return np.array(list(ranked)[:limit])

    def search(self, target: int, horizon: int, limit: int) -> np.ndarray:
        graph = self.graph
        return _search(
            target, horizon, limit, self.weights, graph.time, graph.source, graph.target, graph.amount,
            graph.currency.codes, graph.payment_format.codes, *graph.sent, *graph.received,
            self._taken, self._reached, self._payments,
        )  # fmt: skip

    def _adjacent(self, target: int, horizon: int) -> list[int]:
        """What an analyst looks up first: the sender's last receipt, the receiver's next payment, and
        the previous payment between the two."""
        graph = self.graph
        sender, receiver, time = graph.source[target], graph.target[target], graph.time[target]
        first, past = int(graph.time.searchsorted(time)), graph.horizon(target, past_only=True)
        onward = graph.sent.before(receiver, horizon)
        return [
            *graph.received.before(sender, past)[-1:].tolist(),
            *onward[onward.searchsorted(np.int32(first)) :][:1].tolist(),
            *graph.between(sender, receiver, first)[-1:].tolist(),
        ]


@compiled
def _first_from(positions: np.ndarray, low: int, high: int, position: int) -> int:
    """A bisection. Numba takes seconds to compile `searchsorted`."""
    while low < high:
        middle = (low + high) // 2
        if positions[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _search(
    target: int, horizon: int, limit: int, weights: Weights, time: np.ndarray, sender: np.ndarray,
    receiver: np.ndarray, amount: np.ndarray, currency: np.ndarray, payment_format: np.ndarray,
    sent_starts: np.ndarray, sent: np.ndarray, received_starts: np.ndarray, received: np.ndarray,
    taken: np.ndarray, reached: np.ndarray, payments: np.ndarray,
) -> np.ndarray:  # fmt: skip
    order = np.empty(limit, np.int64)
    count = 0
    # An entry is a whole-number cost above a position, so equal costs fall to the earlier transfer.
    queue = [target]
    while len(queue) > 0 and count < limit:
        entry = heapq.heappop(queue)
        link = entry & 0xFFFFFFFF
        if taken[link]:
            continue
        taken[link] = True
        order[count] = link
        count += 1
        base = weights.inherited * (entry >> 32) / _COST_SCALE + weights.step
        for link_arrives in (False, True):
            account = receiver[link] if link_arrives else sender[link]
            if reached[account]:
                continue
            reached[account] = True
            for leaves in (False, True):
                starts = sent_starts if leaves else received_starts
                positions = sent if leaves else received
                other_end = receiver if leaves else sender
                first = starts[account]
                last = _first_from(positions, first, starts[account + 1], horizon)
                middle = _first_from(positions, first, last, target)
                low, high = max(first, middle - _WINDOW), min(last, middle + _WINDOW)
                for index in range(low, high):
                    payments[other_end[positions[index]]] += 1
                shared = base + weights.busy * math.log(max(last - first, 1))
                for index in range(low, high):
                    position = positions[index]
                    other = other_end[position]
                    gap = (time[position] - time[link]) / _DAY
                    cost = shared + weights.repeats * math.log(payments[other])
                    cost += weights.days_from_link * math.log1p(abs(gap))
                    cost += weights.days_from_target * math.log1p(abs(time[position] - time[target]) / _DAY)
                    if leaves != link_arrives:
                        cost += weights.fan
                    elif gap < 0 if leaves else gap > 0:
                        cost += weights.against_time
                    if other == account:
                        cost += weights.self_transfer
                    elif not reached[other]:
                        cost += weights.open_end
                    if currency[position] != currency[link]:
                        cost += weights.other_currency
                    else:
                        ratio = (abs(amount[position]) + 1e-9) / (abs(amount[link]) + 1e-9)
                        cost += weights.amount * min(abs(math.log(ratio)), 3.0)
                    if payment_format[position] != payment_format[target]:
                        cost += weights.other_format
                    heapq.heappush(queue, int(cost * _COST_SCALE) << 32 | position)
                for index in range(low, high):
                    payments[other_end[positions[index]]] = 0
    for index in range(count):
        taken[order[index]] = False
        reached[sender[order[index]]] = False
        reached[receiver[order[index]]] = False
    return order[:count]

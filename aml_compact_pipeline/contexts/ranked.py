"""The default selector: transfers in order of how they bear on the target.

A best-first search runs outwards from both ends of the target. Each transfer at a reached account costs
a share of what reaching the account cost, plus the penalties in `Weights`, and the cheapest comes next.
"""

import math
from collections.abc import Mapping
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph, first_from
from aml_compact_pipeline.core.kernel import inner, kernel, prefetch
from aml_compact_pipeline.core.sorted_transfers import Lists

# Transfers read on each side of the target's time, per account and direction. It bounds the work at a hub.
_WINDOW = 128
_DAY = 86_400e6
_COST_SCALE = 1000
_LOGS = np.array([math.log(max(count, 1)) for count in range(2 * _WINDOW + 1)])


class Weights(NamedTuple):
    """Fitted on training and validation cases by `benchmarks/selector_weights.py`.

    "The link" is the transfer by which an account was reached. No weight may be negative.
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


# For the search that follows a sum of money, in any format, and between old partners too.
BY_VALUE = Weights(
    inherited=0.55, step=0.5, fan=0.3, against_time=2.0, open_end=0.5, days_from_link=2.0,
    days_from_target=1.0, amount=1.5, other_currency=3.0, other_format=0.0, repeats=0.0, busy=0.2,
    self_transfer=9.0,
)  # fmt: skip


class RankedSelector:
    def __init__(
        self, graph: Graph, weights: Weights | None = None, rates: Mapping[str, float] | None = None
    ) -> None:
        """Amounts are compared within a currency, and between those that have `rates`."""
        self.graph = graph
        self.weights = weights or Weights()
        names, rates = graph.currency.names, rates or {}
        self._worth = np.array([1 / rates.get(name, 1.0) for name in names])
        self._measure = np.array([-1 if name in rates else code for code, name in enumerate(names)])
        # Scratch that the search leaves as it found it, so that a case costs nothing per ledger row.
        self._taken = np.zeros(len(graph.row), np.bool_)
        self._reached = np.zeros(len(graph.account_draw), np.bool_)
        self._payments = np.zeros(len(graph.account_draw), np.int32)
        self._queue = np.empty(0, np.int64)

    def __call__(self, target: int, horizon: int, limit: int) -> np.ndarray:
        """Up to `limit` positions, the target first."""
        first = list(dict.fromkeys([target, *self._adjacent(target, horizon)]))
        rest = self.search(target, horizon, limit)
        return np.concatenate([first, rest[(rest != np.array(first)[:, None]).all(axis=0)]])[:limit]

    def search(self, target: int, horizon: int, limit: int) -> np.ndarray:
        graph, order = self.graph, np.empty(limit, np.int64)
        # Each transfer that is taken reaches at most one new account, and the target two.
        if len(self._queue) < (most := 4 * _WINDOW * (limit + 2)):
            self._queue = np.empty(most, np.int64)
        count = _search(
            target, horizon, order, self._queue, np.empty(limit, np.int64), self.weights, graph.time,
            graph.sender, graph.receiver, graph.amount, graph.currency.codes, self._worth, self._measure,
            graph.payment_format.codes, graph.received, graph.sent,
            self._taken, self._reached, self._payments,
        )  # fmt: skip
        return order[:count]

    def _adjacent(self, target: int, horizon: int) -> list[int]:
        """What an analyst looks up first: the sender's last receipt, the receiver's next payment, and
        the previous payment between the two."""
        graph = self.graph
        sender, receiver = graph.sender[target], graph.receiver[target]
        first, past = graph.moment(target)
        onward = graph.sent.before(receiver, horizon)
        return [
            *graph.received.before(sender, past)[-1:].tolist(),
            *onward[onward.searchsorted(np.int32(first)) :][:1].tolist(),
            *graph.between(sender, receiver, first)[-1:].tolist(),
        ]


class FollowingSelector:
    """The ranked search and a search by value, which take turns."""

    def __init__(self, graph: Graph, rates: Mapping[str, float]) -> None:
        self._ranked, self._by_value = RankedSelector(graph), RankedSelector(graph, BY_VALUE, rates)

    def __call__(self, target: int, horizon: int, limit: int) -> np.ndarray:
        """`limit` holds for each search, so there may be twice as many."""
        orders = self._ranked(target, horizon, limit), self._by_value.search(target, horizon, limit)
        turns = dict.fromkeys(chain.from_iterable(zip_longest(*(each.tolist() for each in orders))))
        turns.pop(None, None)
        return np.array(list(turns))


@inner
def _push(heap: np.ndarray, size: int, value: int) -> None:
    """Add to a binary heap, whose least value is first. Numba takes a second to compile `heapq`."""
    while size and heap[(size - 1) >> 1] > value:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = value


@inner
def _replace_least(heap: np.ndarray, size: int, value: int) -> None:
    at, child = 0, 1
    while child < size:
        child += (child + 1 < size) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = value


@kernel
def _search(
    target: int, horizon: int, order: np.ndarray, queue: np.ndarray, cheapest: np.ndarray, weights: Weights,
    time: np.ndarray, sender: np.ndarray, receiver: np.ndarray, amount: np.ndarray, currency: np.ndarray,
    worth: np.ndarray, measure: np.ndarray, payment_format: np.ndarray, inward: Lists, outward: Lists,
    taken: np.ndarray, reached: np.ndarray, payments: np.ndarray,
) -> int:  # fmt: skip
    """Fill `order`, and say how far.

    An entry of `queue` is a whole-number cost above a position, so equal costs fall to the earlier transfer.
    `cheapest` has the lowest costs of enough different transfers to fill `order`, negated. Nothing dearer
    than them all is ever taken, so most transfers are dropped before their time and amount are fetched.
    """
    queue[0], waiting, known, count, bound = target, np.int64(1), np.int64(0), 0, math.inf
    usual, moment = payment_format[target], time[target]
    while waiting and count < len(order):
        entry, waiting = queue[0], waiting - 1
        _replace_least(queue, waiting, queue[waiting])
        link = entry & 0xFFFFFFFF
        if taken[link]:
            continue
        taken[link] = True
        order[count] = link
        count += 1
        value = abs(amount[link]) * worth[currency[link]]
        base = weights.inherited * (entry >> 32) / _COST_SCALE + weights.step
        for link_arrives in range(2):
            account = receiver[link] if link_arrives else sender[link]
            if reached[account]:
                continue
            reached[account] = True
            for leaves in range(2):
                starts, positions, others, formats = outward if leaves else inward
                low, high = np.int64(starts[account]), np.int64(starts[account + 1])
                if horizon < len(time):
                    high = first_from(positions, low, high, horizon)
                shared = base + weights.busy * math.log(high - low + (high == low))
                floor = shared + (weights.fan if leaves != link_arrives else 0.0)
                if floor > bound:
                    continue
                if high - low > _WINDOW:
                    middle = first_from(positions, low, high, target)
                    low = low if middle - low < _WINDOW else middle - _WINDOW
                    high = high if high - middle < _WINDOW else middle + _WINDOW
                for index in range(low, high):
                    payments[others[index]] += 1
                    if formats[index] == usual or floor + weights.other_format <= bound:
                        prefetch(time, positions, index, 0)
                        prefetch(amount, positions, index, 0)
                        prefetch(currency, positions, index, 0)
                for index in range(low, high):
                    position, other = positions[index], others[index]
                    repeats = weights.repeats * _LOGS[payments[other]]
                    ending = weights.self_transfer if other == account else 0.0
                    ending = ending if reached[other] else weights.open_end
                    form = weights.other_format if formats[index] != usual else 0.0
                    spare = bound - (floor + repeats + ending + form)
                    if spare < 0:
                        continue
                    gap, away = (time[position] - time[link]) / _DAY, abs(time[position] - moment) / _DAY
                    turn = weights.against_time * ((leaves == link_arrives) & (gap * (1 - 2 * leaves) > 0))
                    # The logarithms cost most, and log(1 + x) is at least x / (1 + x / 2).
                    spare -= turn + weights.days_from_link * abs(gap) / (1 + abs(gap) / 2)
                    if spare < weights.days_from_target * away / (1 + away / 2):
                        continue
                    cost = shared + repeats + weights.days_from_link * math.log1p(abs(gap))
                    cost += weights.days_from_target * math.log1p(away)
                    cost = cost + (weights.fan if leaves != link_arrives else turn) + ending
                    if cost + form > bound:
                        continue
                    if measure[currency[position]] != measure[currency[link]]:
                        cost += weights.other_currency
                    else:
                        ratio = (abs(amount[position]) * worth[currency[position]] + 1e-9) / (value + 1e-9)
                        apart = 3.0 if ratio > 21 or ratio < 0.049 else abs(math.log(ratio))
                        cost += weights.amount * (3.0 if apart > 3 else apart)
                    if cost + form > bound:
                        continue
                    whole = np.int64((cost + form) * _COST_SCALE)
                    _push(queue, waiting, whole << 32 | position)
                    waiting += 1
                    # But for the target, a transfer whose other end is not reached is new to the queue.
                    if reached[other]:
                        continue
                    if known < len(cheapest):
                        _push(cheapest, known, -whole)
                        known += 1
                    elif -whole > cheapest[0]:
                        _replace_least(cheapest, known, -whole)
                        bound = (2 - cheapest[0]) / _COST_SCALE
                for index in range(low, high):
                    payments[others[index]] = 0
    for index in range(count):
        taken[order[index]] = reached[sender[order[index]]] = reached[receiver[order[index]]] = False
    return count

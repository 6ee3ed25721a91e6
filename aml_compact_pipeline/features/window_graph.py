"""The graph of distinct account pairs in a sliding window, which the pattern searches walk.

Each account has room for all its neighbours on each side, and the ones now in the window are packed at
the front. Their order depends on where a sweep began, so no result may depend on it.
"""

from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, prefetch
from aml_compact_pipeline.features.pairs import group_by, offsets
from aml_compact_pipeline.features.timeline import IN, OUT, Timeline, Window

FIRST, DEGREE = 0, 1
NEIGHBOUR, PAIR = 0, 1
LIVE, OLDEST = 2, 3


class WindowGraph(NamedTuple):
    """Transfers are numbered from the window's `start`, and pairs by sender and then receiver."""

    time: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    pair: np.ndarray
    pair_receiver: np.ndarray
    pair_times: np.ndarray
    """The transfers' times, by pair and then ascending."""
    spans: np.ndarray
    """By account and side: its FIRST slot and its DEGREE. Outgoing slots start at its first pair."""
    slots: np.ndarray
    """By slot: a NEIGHBOUR and the PAIR that joins them."""
    places: np.ndarray
    """By pair: its slot on each side, how many transfers are LIVE, and the OLDEST's place in `pair_times`."""


def empty_graph(timeline: Timeline, window: Window) -> WindowGraph:
    """A graph with room for every transfer that the window will pass over."""
    time, sender, receiver = (
        values[window.start : window.hi] for values in (timeline.time, timeline.sender, timeline.receiver)
    )
    firsts = np.flatnonzero(timeline.previous[window.start : window.hi] < window.start)
    for end in (receiver, sender):
        firsts = firsts[group_by(end[firsts], timeline.accounts)[0]]
    pairs, pair_sender, pair_receiver = len(firsts), sender[firsts], receiver[firsts]
    numbers = np.empty(timeline.pairs, np.int32)
    numbers[timeline.pair[window.start + firsts]] = np.arange(pairs)
    pair = numbers.take(timeline.pair[window.start : window.hi])
    order, bounds = group_by(pair, pairs)
    spans = np.zeros((timeline.accounts + 1, 2, 2), np.int32)
    spans[:, OUT, FIRST] = offsets(pair_sender, timeline.accounts)
    spans[:, IN, FIRST] = offsets(pair_receiver, timeline.accounts) + pairs
    slots, places = np.empty((2 * pairs, 2), np.int32), np.zeros((pairs, 4), np.int32)
    places[:, OLDEST] = bounds[:-1]
    return WindowGraph(time, sender, receiver, pair, pair_receiver, time[order], spans, slots, places)


@inlined
def _prefetch_transfer(graph: WindowGraph, position: int) -> None:
    prefetch(graph.places, graph.pair, position, 1)
    prefetch(graph.spans, graph.sender, position, 1)
    prefetch(graph.spans, graph.receiver, position, 1)


@inlined
def advance(graph: WindowGraph, oldest: int, now: int, ticks: int) -> int:
    """Drop what transfer `now` no longer sees, add it, and give the oldest transfer left."""
    spans, slots, places = graph.spans, graph.slots, graph.places
    while graph.time[oldest] < graph.time[now] - ticks:
        _prefetch_transfer(graph, oldest)
        if graph.sender[oldest] != graph.receiver[oldest]:
            pair = graph.pair[oldest]
            places[pair, LIVE] -= 1
            places[pair, OLDEST] += 1
            if places[pair, LIVE] == 0:
                for side in range(2):
                    account = graph.receiver[oldest] if side == IN else graph.sender[oldest]
                    spans[account, side, DEGREE] -= 1
                    last, hole = (
                        spans[account, side, FIRST] + spans[account, side, DEGREE],
                        places[pair, side],
                    )
                    slots[hole, NEIGHBOUR], slots[hole, PAIR] = slots[last, NEIGHBOUR], slots[last, PAIR]
                    places[slots[hole, PAIR], side] = hole
        oldest += 1
    _prefetch_transfer(graph, now)
    sender, receiver, pair = graph.sender[now], graph.receiver[now], graph.pair[now]
    if sender != receiver:
        places[pair, LIVE] += 1
        if places[pair, LIVE] == 1:
            for side in range(2):
                account, neighbour = (receiver, sender) if side == IN else (sender, receiver)
                slot = spans[account, side, FIRST] + spans[account, side, DEGREE]
                spans[account, side, DEGREE] += 1
                slots[slot, NEIGHBOUR], slots[slot, PAIR] = neighbour, pair
                places[pair, side] = slot
    return oldest


@inlined
def bisect(values: np.ndarray, low: int, high: int, value: int) -> int:
    """The first place from `low` to `high` that holds `value` or more."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def is_neighbour(graph: WindowGraph, account: int, side: int, other: int) -> bool:
    sender, receiver = (other, account) if side == IN else (account, other)
    end = graph.spans[sender + 1, OUT, FIRST]
    pair = bisect(graph.pair_receiver, graph.spans[sender, OUT, FIRST], end, receiver)
    return pair < end and graph.pair_receiver[pair] == receiver and graph.places[pair, LIVE] > 0

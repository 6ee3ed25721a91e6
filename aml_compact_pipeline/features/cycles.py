"""Simple and temporal cycles through a transfer u→v, which are the paths from v back to u.

Every search races two sides, one going out from v and one coming in to u, and always takes the next
level of the cheaper side, so a hub on one side costs nothing. A level's cost is known before it is
taken, and it is taken whole or not at all. What the budget cuts off thus depends on the window's graph
alone: the counts are exact up to some length and zero beyond it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, kernel
from aml_compact_pipeline.features.counts import bin_names
from aml_compact_pipeline.features.timeline import IN, OUT, Columns, Timeline, Window
from aml_compact_pipeline.features.window_graph import (
    DEGREE,
    FIRST,
    NEIGHBOUR,
    PAIR,
    WindowGraph,
    advance,
    bisect,
    empty_graph,
)

OVER_BUDGET = "rows_over_cycle_budget"

_STAMP, _DISTANCE = 0, 1
_ACCOUNT, _PARENT, _TIME = 0, 1, 2
_BEGIN, _END, _DEPTH, _COST = range(4)
_FAR = 2**40


class _Search(NamedTuple):
    """Working space. The first index is the side, except in `marks`, where it is the second."""

    marks: np.ndarray
    """By account: the transfer whose search last reached it, and at what distance."""
    beyond: np.ndarray
    """The least distance of any account that is not marked."""
    paths: np.ndarray
    """A tree of paths, level by level: the last account, the path it extends, and its last time."""
    level: np.ndarray
    """Where the last level begins and ends in `paths`, its depth, and the steps that extending it takes."""
    closed: np.ndarray
    """By depth: the paths that reached the other side's root."""


class Cycles:
    """Temporal cycles by bin, simple cycles by length, and OVER_BUDGET: the rows where some go uncounted."""

    def __init__(self, rows: int, bins: Sequence[int], length: int, budget: int) -> None:
        self._bins, self._budget = np.array(bins, np.int64), budget
        temporal, simple = (np.zeros((count, rows), np.float32) for count in (len(bins), length - 1))
        self._out = temporal, simple, np.zeros(rows, np.bool_)
        self.columns: Columns = {
            **{
                f"temporal_cycle_{name}": column
                for name, column in zip(bin_names(bins), temporal, strict=True)
            },
            **{f"simple_cycle_{size}": column for size, column in enumerate(simple, 2)},
            OVER_BUDGET: self._out[-1],
        }

    def count(self, timeline: Timeline, window: Window) -> None:
        """Fill in a window's rows. Threads may each take a window."""
        search = _new_search(timeline.accounts, self._budget)
        _sweep(empty_graph(timeline, window), window, search, self._bins, self._budget, *self._out)


def _new_search(accounts: int, budget: int) -> _Search:
    # A step adds at most one path, and a level takes at least one step.
    return _Search(
        marks=np.zeros((accounts, 2, 2), np.int32),
        beyond=np.zeros(2, np.int64),
        paths=np.empty((2, budget + 1, 3), np.int64),
        level=np.zeros((2, 4), np.int64),
        closed=np.empty((2, budget + 1), np.int64),
    )


@inlined
def _plant(graph: WindowGraph, search: _Search, now: int, ticks: int) -> None:
    """Root one side at v and the other at u."""
    for side in range(2):
        root = graph.receiver[now] if side == OUT else graph.sender[now]
        search.paths[side, 0, _ACCOUNT] = root
        search.paths[side, 0, _TIME] = graph.time[now] - ticks - 1 if side == OUT else graph.time[now]
        search.level[side, _BEGIN], search.level[side, _END], search.level[side, _DEPTH] = 0, 1, 0
        search.level[side, _COST] = graph.spans[root, side, DEGREE]


@kernel
def _measure(graph: WindowGraph, search: _Search, now: int, longest: int, budget: int) -> int:
    """Mark distances from both roots, breadth first. Gives a lower bound on a path's length."""
    marks, queue, level = search.marks, search.paths, search.level
    stamp = now + 1
    for side in range(2):
        root = queue[side, 0, _ACCOUNT]
        marks[root, side, _STAMP], marks[root, side, _DISTANCE] = stamp, 0
    met = False
    while True:
        side = OUT if level[OUT, _COST] <= level[IN, _COST] else IN
        reach = level[OUT, _DEPTH] + level[IN, _DEPTH]
        if level[side, _COST] == 0 or level[side, _COST] > budget or reach == longest:
            break
        budget -= level[side, _COST]
        goal, end, cost = queue[1 - side, 0, _ACCOUNT], level[side, _END], 0
        level[side, _DEPTH] += 1
        for place in range(level[side, _BEGIN], level[side, _END]):
            account = queue[side, place, _ACCOUNT]
            first = graph.spans[account, side, FIRST]
            for slot in range(first, first + graph.spans[account, side, DEGREE]):
                other = graph.slots[slot, NEIGHBOUR]
                if marks[other, side, _STAMP] != stamp:
                    marks[other, side, _STAMP], marks[other, side, _DISTANCE] = stamp, level[side, _DEPTH]
                    met |= marks[other, 1 - side, _STAMP] == stamp
                    if other != goal:
                        queue[side, end, _ACCOUNT] = other
                        end += 1
                        cost += graph.spans[other, side, DEGREE]
        level[side, _BEGIN], level[side, _END], level[side, _COST] = level[side, _END], end, cost
    for each in range(2):
        search.beyond[each] = level[each, _DEPTH] + 1 if level[each, _COST] else _FAR
    if met:
        return 1
    return reach + 1 if level[side, _COST] else _FAR


@kernel
def _next_time(graph: WindowGraph, pair: int, side: int, time: int, now: int, ticks: int) -> int:
    """The pair's nearest transfer after `time` (going in: before it), or -1. Nearest leaves most room."""
    low, high = graph.pair_bounds[pair], graph.pair_bounds[pair + 1]
    place = bisect(graph.pair_times, low, high, time + 1 - side) - side
    if low <= place < high and graph.time[now] - ticks <= graph.pair_times[place] < graph.time[now]:
        return graph.pair_times[place]
    return -1


@kernel
def _extend(
    graph: WindowGraph, search: _Search, side: int, now: int, ticks: int, longest: int, timed: bool
) -> None:
    """Add one transfer to each path of a side's last level, if the other root stays within reach."""
    marks, paths, level = search.marks, search.paths, search.level
    goal, depth = paths[1 - side, 0, _ACCOUNT], level[side, _DEPTH] + 1
    end, cost, closed = level[side, _END], 0, 0
    for path in range(level[side, _BEGIN], level[side, _END]):
        account, time = paths[side, path, _ACCOUNT], 0
        first = graph.spans[account, side, FIRST]
        for slot in range(first, first + graph.spans[account, side, DEGREE]):
            other = graph.slots[slot, NEIGHBOUR]
            marked = marks[other, 1 - side, _STAMP] == now + 1
            if depth + (marks[other, 1 - side, _DISTANCE] if marked else search.beyond[1 - side]) > longest:
                continue
            if timed:
                time = _next_time(graph, graph.slots[slot, PAIR], side, paths[side, path, _TIME], now, ticks)
                if time < 0:
                    continue
            if other == goal:
                closed += 1
                continue
            earlier = path
            while earlier > 0 and paths[side, earlier, _ACCOUNT] != other:
                earlier = paths[side, earlier, _PARENT]
            if paths[side, earlier, _ACCOUNT] != other:
                paths[side, end, _ACCOUNT], paths[side, end, _PARENT], paths[side, end, _TIME] = (
                    other,
                    path,
                    time,
                )
                end += 1
                cost += graph.spans[other, side, DEGREE]
    search.closed[side, depth] = closed
    level[side, _BEGIN], level[side, _END] = level[side, _END], end
    level[side, _DEPTH], level[side, _COST] = depth, cost


@kernel
def _sweep(
    graph: WindowGraph,
    window: Window,
    search: _Search,
    bins: np.ndarray,
    budget: int,
    temporal: np.ndarray,
    simple: np.ndarray,
    over: np.ndarray,
) -> None:
    level = search.level
    oldest, done = np.int64(0), 0
    for now in range(len(graph.time)):
        oldest = advance(graph, oldest, now, window.ticks)
        if now + window.start != window.at[done]:
            continue
        row, done = window.to[done], done + 1
        sender, receiver = graph.sender[now], graph.receiver[now]
        if sender == receiver:
            continue
        if graph.spans[receiver, OUT, DEGREE] == 0 or graph.spans[sender, IN, DEGREE] == 0:
            continue
        _plant(graph, search, now, window.ticks)
        shortest = _measure(graph, search, now, len(simple), budget)
        for timed in (False, True):
            longest = _FAR - 1 if timed else len(simple)
            if shortest > longest:
                continue
            _plant(graph, search, now, window.ticks)
            left = budget
            while True:
                side = np.int64(OUT if level[OUT, _COST] <= level[IN, _COST] else IN)
                if level[side, _COST] == 0:
                    break
                left -= level[side, _COST]
                if left < 0:
                    over[row] = True
                    side = np.int64(OUT if level[OUT, _DEPTH] >= level[IN, _DEPTH] else IN)
                    break
                _extend(graph, search, side, now, window.ticks, longest, timed)
            place = -1
            for depth in range(1, level[side, _DEPTH] + 1):
                if not timed:
                    simple[depth - 1, row] = search.closed[side, depth]
                    continue
                if place + 1 < len(bins) and depth + 1 == bins[place + 1]:
                    place += 1
                if place >= 0:
                    temporal[place, row] += search.closed[side, depth]

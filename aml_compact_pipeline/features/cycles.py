"""Simple and temporal cycles through a transfer u→v, which are the paths from v back to u.

Every search races two sides, one going out from v and one coming in to u, and always takes the next
level of the cheaper side, so a hub on one side costs nothing. A level's cost is known before it is
taken, and it is taken whole or not at all. What the budget cuts off thus depends on the window's graph
alone: the counts are exact up to some length and zero beyond it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, inner, kernel
from aml_compact_pipeline.features.counts import bin_names
from aml_compact_pipeline.features.timeline import IN, OUT, Columns, Timeline, Window
from aml_compact_pipeline.features.window_graph import (
    DEGREE,
    FIRST,
    LIVE,
    NEIGHBOUR,
    OLDEST,
    PAIR,
    WindowGraph,
    advance,
    bisect,
    empty_graph,
)

OVER_BUDGET = "rows_over_cycle_budget"

_STAMP, _DISTANCE, _BY = range(3)
_ACCOUNT, _PARENT, _TIME, _SEEN = range(4)
_BEGIN, _END, _DEPTH, _COST = range(4)
_FAR = 2**40
# A row whose simple cycles ran out is reported anyway, so its temporal ones get only a part of the budget.
_ONCE_OVER = 16
# Numba checks a signed index for being negative, which slows the innermost loops.
_at = np.uint64


class _Search(NamedTuple):
    """Working space. The first index is the side, except in `marks`, where it is the second."""

    marks: np.ndarray
    """By account: the transfer whose search last reached it, at what distance, and by which pair."""
    beyond: np.ndarray
    """The least distance of any account that is not marked."""
    paths: np.ndarray
    """A tree of paths, level by level: the last account, the path it extends, its last time, and a bit
    for each of its accounts. Accounts share the 64 bits, so only a clear bit is proof."""
    level: np.ndarray
    """Where the last level begins and ends in `paths`, its depth, and the steps that extending it takes."""
    closed: np.ndarray
    """By depth alone, since both sides find the same: the paths from root to root."""
    in_time: np.ndarray
    """The slots by which one path may go on."""
    onward: np.ndarray
    """By account: the level that last asked, and the degrees of its neighbours within reach, summed."""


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
        marks=np.zeros((accounts, 2, 3), np.int32),
        beyond=np.zeros(2, np.int64),
        paths=np.empty((2, budget + 1, 4), np.int64),
        level=np.zeros((2, 4), np.int64),
        closed=np.empty(budget + 1, np.int64),
        in_time=np.empty(budget + 1, np.int32),
        onward=np.zeros((accounts, 2), np.int64),
    )


@inlined
def _plant(graph: WindowGraph, search: _Search, now: int, ticks: int) -> None:
    """Root one side at v and the other at u."""
    for side in range(2):
        root = graph.receiver[now] if side == OUT else graph.sender[now]
        search.paths[side, 0, _ACCOUNT], search.paths[side, 0, _SEEN] = root, 1 << (root & 63)
        search.paths[side, 0, _TIME] = graph.time[now] - ticks - 1 if side == OUT else graph.time[now]
        search.level[side, _BEGIN], search.level[side, _END], search.level[side, _DEPTH] = 0, 1, 0
        search.level[side, _COST] = graph.spans[root, side, DEGREE]


@inner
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
                    marks[other, side, _BY] = graph.slots[slot, PAIR]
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


@inlined
def _next_time(graph: WindowGraph, pair: int, side: int, time: int, present: int) -> int:
    """The pair's nearest transfer after `time` (going in: before it), or -1. Nearest leaves most room."""
    times, low, live = graph.pair_times, graph.places[pair, OLDEST], graph.places[pair, LIVE]
    near, far = times[_at(low + (live - 1) * side)], times[_at(low + (live - 1) * (1 - side))]
    onwards = 1 - 2 * side
    # Most pairs have one or two transfers, between which no branch is needed.
    found = near if (near - time) * onwards > 0 else far
    if live > 2 and (far - time) * onwards > 0:
        found = times[bisect(times, np.int64(low), low + live, time + 1 - side) - side]
    return found if ((found - time) * onwards > 0) & (found < present) else -1


@inner
def _least_cost(graph: WindowGraph, search: _Search, side: int, now: int, longest: int) -> int:
    """A lower bound on the cost of a side's next level of simple paths, which reads each account once."""
    paths, level, onward, spans = search.paths[side], search.level[side], search.onward, graph.spans
    asking, spare, cost = ((now * 2 + side) << 6) + level[_DEPTH] + 1, longest - level[_DEPTH] - 1, 0
    for path in range(level[_BEGIN], level[_END]):
        account = paths[path, _ACCOUNT]
        if onward[account, 0] != asking:
            onward[account, 0], onward[account, 1], first = asking, 0, spans[account, side, FIRST]
            for slot in range(first, first + spans[account, side, DEGREE]):
                other = graph.slots[slot, NEIGHBOUR]
                mark = search.marks[other, 1 - side]
                if 0 < (mark[_DISTANCE] if mark[_STAMP] == now + 1 else search.beyond[1 - side]) <= spare:
                    onward[account, 1] += spans[other, side, DEGREE]
        cost += onward[account, 1]
        earlier = path
        while earlier > 0:
            earlier = paths[earlier, _PARENT]
            cost -= spans[paths[earlier, _ACCOUNT], side, DEGREE]
    return cost


@inner
def _extend(
    graph: WindowGraph, search: _Search, side: int, now: int, longest: int, timed: bool, left: int
) -> None:
    """Add one transfer to each path of a side's last level, if the other root stays within reach.

    Once the new level costs more than is `left`, it will never be extended, and only its cycles matter.
    """
    paths, level, marks, in_time = search.paths[side], search.level, search.marks, search.in_time
    slots, spans, places, times = graph.slots, graph.spans, graph.places, graph.pair_times
    across, stamp, present = 1 - side, now + 1, graph.time[now]
    goal, beyond, depth = search.paths[across, 0, _ACCOUNT], search.beyond[across], level[side, _DEPTH] + 1
    end, cost, closed, time, counted = level[side, _END], 0, 0, 0, depth <= level[across, _DEPTH]
    # Where the paths outnumber the accounts, they end at the same ones over and over.
    if (
        not timed
        and beyond > 1
        and end > len(marks)
        and _least_cost(graph, search, side, now, longest) > left
    ):
        cost = left + 1
    for path in range(level[side, _BEGIN], level[side, _END]):
        account, since, seen = paths[_at(path), _ACCOUNT], paths[_at(path), _TIME], paths[_at(path), _SEEN]
        if cost > left and beyond > 1:
            if counted:
                break
            mark = marks[_at(account), _at(across)]
            closes = (mark[_STAMP] == stamp) & (mark[_DISTANCE] == 1)
            if timed and closes:
                closes = _next_time(graph, _at(mark[_BY]), side, since, present) >= 0
            closed += closes
            continue
        first, count = spans[_at(account), _at(side), FIRST], np.int64(spans[_at(account), _at(side), DEGREE])
        if timed:
            # Most pairs fail, at random, so they are sifted with no branch.
            last, count = first + count, np.int64(0)
            for slot in range(first, last):
                place = places[_at(slots[_at(slot), PAIR])]
                utmost = times[_at(place[OLDEST] + (place[LIVE] - 1) * across)]
                in_time[_at(count)] = slot
                count += (utmost - since) * (across - side) > 0
        for each in range(count):
            slot = in_time[_at(each)] if timed else first + each
            other = slots[_at(slot), NEIGHBOUR]
            mark = marks[_at(other), _at(across)]
            if depth + (mark[_DISTANCE] if mark[_STAMP] == stamp else beyond) > longest:
                continue
            if timed:
                time = _next_time(graph, _at(slots[_at(slot), PAIR]), side, since, present)
                if time < 0:
                    continue
            if other == goal:
                closed += 1
                continue
            bit = 1 << (other & 63)
            if seen & bit:
                earlier = path
                while earlier > 0 and paths[_at(earlier), _ACCOUNT] != other:
                    earlier = paths[_at(earlier), _PARENT]
                if paths[_at(earlier), _ACCOUNT] == other:
                    continue
            new = paths[_at(end)]
            new[_ACCOUNT], new[_PARENT], new[_TIME], new[_SEEN] = other, path, time, seen | bit
            end += 1
            cost += spans[_at(other), _at(side), DEGREE]
    if not counted:
        search.closed[depth] = closed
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
            left = budget // _ONCE_OVER if over[row] else budget
            while True:
                side = np.int64(OUT if level[OUT, _COST] <= level[IN, _COST] else IN)
                if level[side, _COST] == 0:
                    break
                left -= level[side, _COST]
                if left < 0:
                    over[row] = True
                    break
                _extend(graph, search, side, now, longest, timed, left)
            place = -1
            for depth in range(1, max(level[OUT, _DEPTH], level[IN, _DEPTH]) + 1):
                if not timed:
                    simple[depth - 1, row] = search.closed[depth]
                    continue
                if place + 1 < len(bins) and depth + 1 == bins[place + 1]:
                    place += 1
                if place >= 0:
                    temporal[place, row] += search.closed[depth]

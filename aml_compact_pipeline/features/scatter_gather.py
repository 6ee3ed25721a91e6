"""Scatter-gather patterns: one source reaches one sink through several intermediaries."""

from collections.abc import Sequence

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, kernel
from aml_compact_pipeline.features.counts import bin_names
from aml_compact_pipeline.features.timeline import OUT, Columns, Timeline, Window
from aml_compact_pipeline.features.window_graph import (
    DEGREE,
    FIRST,
    NEIGHBOUR,
    WindowGraph,
    advance,
    empty_graph,
    is_neighbour,
)

# An intermediary with this many times its origin's neighbours is too dear to walk.
_HUB_RATIO = 8


def scatter_gather(timeline: Timeline, window: Window, bins: Sequence[int]) -> Columns:
    """How many patterns of each size have the transfer as a leg."""
    out = np.zeros((len(bins), window.rows), np.float32)
    shared, ends, sizes = np.zeros((3, timeline.accounts), np.int32)
    _sweep(empty_graph(timeline, window), window, np.array(bins, np.int64), shared, ends, sizes, out)
    return {f"scatter_gather_{name}": column for name, column in zip(bin_names(bins), out, strict=True)}


@inlined
def _intersect(
    graph: WindowGraph, a: int, a_side: int, b: int, b_side: int, limit: int, shared: np.ndarray
) -> int:
    """Put up to `limit` common neighbours in `shared`, walking the smaller side, and count them."""
    if graph.spans[a, a_side, DEGREE] > graph.spans[b, b_side, DEGREE]:
        a, a_side, b, b_side = b, b_side, a, a_side
    found = 0
    first = graph.spans[a, a_side, FIRST]
    for slot in range(first, first + graph.spans[a, a_side, DEGREE]):
        if is_neighbour(graph, b, b_side, graph.slots[slot, NEIGHBOUR]):
            shared[found] = graph.slots[slot, NEIGHBOUR]
            found += 1
            if found == limit:
                break
    return found


@inlined
def _add_to_bin(bins: np.ndarray, size: int, out: np.ndarray) -> None:
    for place in range(len(bins) - 1, -1, -1):
        if size >= bins[place]:
            out[place] += 1
            return


@kernel
def _sweep(
    graph: WindowGraph,
    window: Window,
    bins: np.ndarray,
    shared: np.ndarray,
    ends: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    spans, slots = graph.spans, graph.slots
    oldest, done = np.int64(0), 0
    for now in range(len(graph.time)):
        oldest = advance(graph, oldest, now, window.ticks)
        if now + window.start != window.at[done]:
            continue
        row, done = window.to[done], done + 1
        sender, receiver = graph.sender[now], graph.receiver[now]
        if sender == receiver:
            continue
        # As a scattering leg, the pattern runs from its origin along outgoing transfers to its other end.
        # As a gathering leg it is the mirror image, with the sink for origin.
        for side in range(2):
            origin, middle = (sender, receiver) if side == OUT else (receiver, sender)
            width, onward = spans[origin, side, DEGREE], spans[middle, side, DEGREE]
            if width < bins[0]:
                continue
            if onward <= _HUB_RATIO * width:
                for slot in range(spans[middle, side, FIRST], spans[middle, side, FIRST] + onward):
                    end = slots[slot, NEIGHBOUR]
                    if end != origin and spans[end, 1 - side, DEGREE] >= bins[0]:
                        size = _intersect(graph, origin, side, end, 1 - side, bins[-1], shared)
                        _add_to_bin(bins, size, out[:, row])
                continue
            # Find the ends that the hub shares with each other intermediary.
            found = 0
            for slot in range(spans[origin, side, FIRST], spans[origin, side, FIRST] + width):
                if slots[slot, NEIGHBOUR] != middle:
                    for i in range(
                        _intersect(graph, slots[slot, NEIGHBOUR], side, middle, side, len(shared), shared)
                    ):
                        if sizes[shared[i]] == 0:
                            ends[found] = shared[i]
                            found += 1
                        sizes[shared[i]] += 1
            for i in range(found):
                if ends[i] != origin:
                    _add_to_bin(bins, sizes[ends[i]] + 1, out[:, row])
                sizes[ends[i]] = 0

"""How many transfers and distinct neighbours an account has in a window: fans and degrees."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aml_compact_pipeline.core.kernel import kernel, prefetch
from aml_compact_pipeline.features.timeline import IN, SIDES, Columns, Timeline, Window

TRANSFERS, NEIGHBOURS = 0, 1


def count_transfers(timeline: Timeline, window: Window, side: int, *, self_loops: bool) -> np.ndarray:
    """Counts on one side of each row's accounts, by role, kind of count and row."""
    out = np.empty((2, 2, window.rows), np.float32)
    _count(
        timeline.time, timeline.sender, timeline.receiver, timeline.owner(side), timeline.previous,
        timeline.following, window, self_loops, np.zeros((timeline.accounts, 2), np.int32), out,
    )  # fmt: skip
    return out


def fans(timeline: Timeline, window: Window, side: int, bins: Sequence[int]) -> Columns:
    """A 1 in the bin of the fan, and of the degree, that each transfer belongs to."""
    of_sender, of_receiver = count_transfers(timeline, window, side, self_loops=False)
    counts = of_receiver if side == IN else of_sender
    between = window.of(timeline.sender) != window.of(timeline.receiver)
    columns = {}
    for family, size in (("fan", counts[NEIGHBOURS]), ("degree", counts[TRANSFERS])):
        for name, low, high in zip(bin_names(bins), bins, [*bins[1:], np.inf], strict=True):
            inside = between & (size >= low) & (size < high)
            columns[f"{family}_{SIDES[side]}_{name}"] = inside.astype(np.float32)
    return columns


def bin_names(bins: Sequence[int]) -> list[str]:
    """(2, 3, 6) gives 2, 3_to_5 and 6_plus."""
    closed = [f"{low}" if high == low + 1 else f"{low}_to_{high - 1}" for low, high in pairwise(bins)]
    return [*closed, f"{bins[-1]}_plus"]


@kernel
def _count(
    time: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    owner: np.ndarray,
    previous: np.ndarray,
    following: np.ndarray,
    window: Window,
    self_loops: bool,
    tally: np.ndarray,
    out: np.ndarray,
) -> None:
    oldest, done = window.start, 0
    for now in range(window.start, window.hi):
        prefetch(tally, sender, now, 1)
        prefetch(tally, receiver, now, 1)
        while time[oldest] < time[now] - window.ticks:
            prefetch(tally, owner, oldest, 1)
            if self_loops or sender[oldest] != receiver[oldest]:
                tally[owner[oldest], TRANSFERS] -= 1
                tally[owner[oldest], NEIGHBOURS] -= following[oldest] >= now
            oldest += 1
        if self_loops or sender[now] != receiver[now]:
            tally[owner[now], TRANSFERS] += 1
            tally[owner[now], NEIGHBOURS] += previous[now] < oldest
        if now == window.at[done]:
            row, done = window.to[done], done + 1
            for kind in range(2):
                out[0, kind, row] = tally[sender[now], kind]
                out[1, kind, row] = tally[receiver[now], kind]

"""Features beyond the paper's: longer windows, and how a transfer compares with the ones before it.

Amounts are in dollars, and self-loops are not counted as an account's traffic. Apart from a pair's first
payment nothing looks past the longest window, since an age or count with no bound would give the date.
"""

import numpy as np

from aml_compact_pipeline.core.kernel import kernel, prefetch
from aml_compact_pipeline.features.counts import NEIGHBOURS, TRANSFERS, count_transfers
from aml_compact_pipeline.features.timeline import (
    IN,
    LARGEST_FEATURE,
    OUT,
    ROLES,
    SIDES,
    Columns,
    Timeline,
    Window,
)

# The order in which `_look_back` writes them.
_LAST = ("pair", "reverse", "source_out", "source_in", "target_out", "target_in")


def recent_history(timeline: Timeline, window: Window) -> Columns:
    """The transfer itself, and the last one before it on its pair and on each side of its accounts."""
    rows = slice(window.lo, window.hi)
    last = np.empty((len(_LAST), window.rows), np.int32)
    on_pair = np.empty(window.rows, np.float32)
    _look_back(
        timeline.time, timeline.sender, timeline.receiver, timeline.pair, window,
        np.full((timeline.accounts, 2), -1, np.int32), np.full(timeline.pairs, -1, np.int32),
        np.zeros(timeline.pairs, np.int32), last, on_pair,
    )  # fmt: skip
    columns = {
        "dollars": timeline.dollars[rows],
        "self_loop": timeline.sender[rows] == timeline.receiver[rows],
        "pair_first_payment": timeline.previous[rows] < 0,
        "pair_transfers": on_pair,
    }
    for name, position in zip(_LAST, last, strict=True):
        seconds = (timeline.time[rows] - timeline.time[position]) / timeline.per_second
        columns[f"{name}_seconds_since_last"] = np.where(position < 0, -1, seconds.astype(np.float32))
        if name != "reverse":
            before = np.where(position < 0, 0, timeline.dollars[position])
            columns[f"{name}_amount_over_last"] = _ratio(timeline.dollars[rows], before)
    return {name: column.astype(np.float32, copy=False) for name, column in columns.items()}


def flows(timeline: Timeline, window: Window, suffix: str) -> Columns:
    """What each of a transfer's accounts sent and received in a window."""
    dollars = timeline.dollars[window.lo : window.hi]
    totals = np.empty((2, 2, window.rows))
    columns = {}
    for side in (OUT, IN):
        counts = count_transfers(timeline, window, side, self_loops=False)
        _total(
            timeline.time, timeline.sender, timeline.receiver, timeline.owner(side), timeline.dollars, window,
            np.zeros((timeline.accounts, 2)), np.empty(window.hi - window.start), totals[side],
        )  # fmt: skip
        for role, count, total in zip(ROLES, counts, totals[side], strict=True):
            prefix = f"{role}_{SIDES[side]}"
            columns[f"{prefix}_neighbours_{suffix}"] = count[NEIGHBOURS]
            columns[f"{prefix}_transfers_{suffix}"] = count[TRANSFERS]
            columns[f"{prefix}_dollars_{suffix}"] = total.astype(np.float32)
            columns[f"{prefix}_amount_over_mean_{suffix}"] = _ratio(dollars * count[TRANSFERS], total)
    for role, sent, received in zip(ROLES, totals[OUT], totals[IN], strict=True):
        columns[f"{role}_balance_{suffix}"] = _ratio(received - sent, np.abs(received) + np.abs(sent))
    return columns


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    out = np.empty(len(numerator), np.float32)
    _divide(numerator, denominator, out)
    return out


@kernel
def _divide(numerator: np.ndarray, denominator: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        ratio = numerator[i] / denominator[i] if denominator[i] else 0.0
        out[i] = max(-LARGEST_FEATURE, min(ratio, LARGEST_FEATURE))


@kernel
def _look_back(
    time: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    pair: np.ndarray,
    window: Window,
    account_last: np.ndarray,
    pair_last: np.ndarray,
    pair_count: np.ndarray,
    last: np.ndarray,
    on_pair: np.ndarray,
) -> None:
    oldest = window.start
    for now in range(window.start, window.hi):
        while time[oldest] < time[now] - window.ticks:
            pair_count[pair[oldest]] -= 1
            oldest += 1
        pair_count[pair[now]] += 1
        u, v = sender[now], receiver[now]
        if now >= window.lo:
            found = (
                pair_last[pair[now]], pair_last[pair[now] ^ 1],
                account_last[u, OUT], account_last[u, IN], account_last[v, OUT], account_last[v, IN],
            )  # fmt: skip
            for kind in range(len(found)):
                last[kind, now - window.lo] = found[kind] if found[kind] >= oldest else -1
            on_pair[now - window.lo] = pair_count[pair[now]]
        pair_last[pair[now]] = now
        if u != v:
            account_last[u, OUT] = account_last[v, IN] = now


@kernel
def _total(
    time: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    owner: np.ndarray,
    amount: np.ndarray,
    window: Window,
    sums: np.ndarray,
    undo: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sums by the heads and tails that `statistics` describes, at a fifth of the memory."""
    head, tail = sums[:, 0], sums[:, 1]
    oldest = split = window.start
    period_end = 0
    for now in range(window.start, window.hi):
        prefetch(sums, sender, now, 1)
        prefetch(sums, receiver, now, 1)
        turning = time[now] >= period_end
        while oldest < split and (turning or time[oldest] < time[now] - window.ticks):
            prefetch(sums, owner, oldest, 1)
            tail[owner[oldest]] = undo[split - 1 - oldest]
            oldest += 1
        if turning:
            period_end = (time[now] // window.ticks + 1) * window.ticks
            while time[oldest] < time[now] - window.ticks:
                oldest += 1
            for past in range(now - 1, split - 1, -1):
                prefetch(sums, owner, past, -1)
                head[owner[past]] = 0.0
                if past >= oldest:
                    undo[now - 1 - past] = tail[owner[past]]
                    tail[owner[past]] += amount[past] if sender[past] != receiver[past] else 0.0
            split = now
        head[owner[now]] += amount[now] if sender[now] != receiver[now] else 0.0
        if now >= window.lo:
            out[0, now - window.lo] = tail[sender[now]] + head[sender[now]]
            out[1, now - window.lo] = tail[receiver[now]] + head[receiver[now]]

"""Features beyond the paper's: longer windows, and how a transfer compares with the ones before it.

Amounts are in dollars, and self-loops are not counted as an account's traffic. Apart from a pair's first
payment nothing looks past the longest window, since an age or count with no bound would give the date.
"""

from collections.abc import Callable

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, kernel, prefetch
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
_TIME, _DOLLARS, _COUNT = 0, 1, 2
_BLOCK = 32_768


def recent_history(timeline: Timeline, window: Window) -> Columns:
    """The transfer itself, and the last one before it on its pair and on each side of its accounts."""
    seconds, ratios = np.empty((2, len(_LAST), window.rows), np.float32)
    on_pair = np.empty(window.rows, np.float32)
    # Times are kept one above their value, so that 0 stands for never, and amounts as their bits.
    _look_back(
        timeline.time, timeline.sender, timeline.receiver, timeline.pair, timeline.dollars, window,
        timeline.per_second, np.zeros((timeline.accounts, 2, 2), np.int64),
        np.zeros((timeline.pairs, 3), np.int64), seconds, ratios, on_pair,
    )  # fmt: skip
    columns = {
        "dollars": window.of(timeline.dollars),
        "self_loop": window.of(timeline.sender) == window.of(timeline.receiver),
        "pair_first_payment": window.of(timeline.first_payment),
        "pair_transfers": on_pair,
    }
    for name, since, ratio in zip(_LAST, seconds, ratios, strict=True):
        columns[f"{name}_seconds_since_last"] = since
        if name != "reverse":
            columns[f"{name}_amount_over_last"] = ratio
    return {name: column.astype(np.float32, copy=False) for name, column in columns.items()}


def flows(timeline: Timeline, window: Window, suffix: str) -> Columns:
    """What each of a transfer's accounts sent and received in a window."""
    dollars = window.of(timeline.dollars)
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
            columns[f"{prefix}_amount_over_mean_{suffix}"] = _over_mean(dollars, count[TRANSFERS], total)
    for role, sent, received in zip(ROLES, totals[OUT], totals[IN], strict=True):
        columns[f"{role}_balance_{suffix}"] = _balance(received, sent)
    return columns


def _over_mean(amount: np.ndarray, count: np.ndarray, total: np.ndarray) -> np.ndarray:
    return _in_blocks(lambda own: (amount[own] * count[own], total[own]), len(total))


def _balance(received: np.ndarray, sent: np.ndarray) -> np.ndarray:
    return _in_blocks(
        lambda own: (received[own] - sent[own], np.abs(received[own]) + np.abs(sent[own])), len(sent)
    )


def _in_blocks(terms: Callable[[slice], tuple[np.ndarray, np.ndarray]], rows: int) -> np.ndarray:
    """The ratio of two terms, which are made for so few rows at a time that they stay in the cache."""
    out = np.empty(rows, np.float32)
    for start in range(0, rows, _BLOCK):
        _divide(*terms(own := slice(start, start + _BLOCK)), out[own])
    return out


@inlined
def _quotient(numerator: float, denominator: float) -> float:
    return max(-LARGEST_FEATURE, min(numerator / denominator if denominator else 0.0, LARGEST_FEATURE))


@kernel
def _divide(numerator: np.ndarray, denominator: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = _quotient(numerator[i], denominator[i])


@kernel
def _look_back(
    time: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    pair: np.ndarray,
    dollars: np.ndarray,
    window: Window,
    per_second: int,
    accounts: np.ndarray,
    pairs: np.ndarray,
    seconds: np.ndarray,
    ratios: np.ndarray,
    on_pair: np.ndarray,
) -> None:
    oldest, done = window.start, 0
    for now in range(window.start, window.hi):
        prefetch(pairs, pair, now, 1)
        prefetch(accounts, sender, now, 1)
        prefetch(accounts, receiver, now, 1)
        while time[oldest] < time[now] - window.ticks:
            prefetch(pairs, pair, oldest, 1)
            pairs[pair[oldest], _COUNT] -= 1
            oldest += 1
        u, v, own = sender[now], receiver[now], pair[now]
        pairs[own, _COUNT] += 1
        if now == window.at[done]:
            row, done = window.to[done], done + 1
            found = (
                pairs[own],
                pairs[own ^ 1],
                accounts[u, OUT],
                accounts[u, IN],
                accounts[v, OUT],
                accounts[v, IN],
            )
            for kind in range(len(found)):
                last = found[kind]
                gap = time[now] + 1 - last[_TIME]
                seen = last[_TIME] > 0 and gap <= window.ticks
                seconds[kind, row] = gap / per_second if seen else -1
                before = np.int64(last[_DOLLARS]).view(np.float64)
                ratios[kind, row] = _quotient(dollars[now], before if seen else 0.0)
            on_pair[row] = pairs[own, _COUNT]
        stamp, bits = time[now] + 1, np.float64(dollars[now]).view(np.int64)
        pairs[own, _TIME], pairs[own, _DOLLARS] = stamp, bits
        if u != v:
            accounts[u, OUT, _TIME] = accounts[v, IN, _TIME] = stamp
            accounts[u, OUT, _DOLLARS] = accounts[v, IN, _DOLLARS] = bits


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
    period_end = done = 0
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
        if now == window.at[done]:
            row, done = window.to[done], done + 1
            out[0, row] = tail[sender[now]] + head[sender[now]]
            out[1, row] = tail[receiver[now]] + head[receiver[now]]

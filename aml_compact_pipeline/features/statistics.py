"""Vertex statistics: counts, and the moments of amount and age, on each side of a transfer's accounts.

Nothing is ever subtracted from a moment, since one huge amount would ruin it for good. Time is cut into
periods one window long, so a window is the tail of one period and the head of the next (van Herk, 1992).
Heads grow forwards. Tails are built backwards with an undo log, which is replayed as transfers expire.
Both hold the window's transfers alone, in a fixed order, so slicing cannot change even the rounding.
"""

import numpy as np

from aml_compact_pipeline.core.kernel import inlined, kernel, prefetch
from aml_compact_pipeline.features.counts import NEIGHBOURS, TRANSFERS, count_transfers
from aml_compact_pipeline.features.timeline import LARGEST_FEATURE, ROLES, SIDES, Columns, Timeline, Window

MOMENTS = ("mean", "sum", "variance", "skew", "kurtosis")

# Count, mean, and the sums of the second, third and fourth powers of deviations from the mean.
Moments = tuple[float, float, float, float, float]
_EMPTY = (0.0, 0.0, 0.0, 0.0, 0.0)
_HEAD, _TAIL = 0, 1
# A smaller skew is the rounding error of a symmetric sample.
_LEAST_SKEW = 1e-9


def vertex_counts(timeline: Timeline, window: Window, side: int) -> Columns:
    columns = {}
    for role, counts in zip(ROLES, count_transfers(timeline, window, side, self_loops=True), strict=True):
        prefix = f"{role}_{SIDES[side]}"
        columns[f"{prefix}_neighbours"] = counts[NEIGHBOURS]
        columns[f"{prefix}_transfers"] = counts[TRANSFERS]
        columns[f"{prefix}_ratio"] = counts[TRANSFERS] / np.maximum(counts[NEIGHBOURS], 1)
    return columns


def vertex_moments(timeline: Timeline, window: Window, side: int, quantity: str) -> Columns:
    """The moments of `amount`, or of `age` in seconds."""
    out = np.empty((2, len(MOMENTS), window.rows), np.float32)
    _sweep(
        timeline.time, timeline.sender, timeline.receiver, timeline.owner(side), timeline.amount, window,
        quantity == "age", float(timeline.per_second), np.zeros((timeline.accounts, 2, 5)),
        np.empty((window.hi - window.start, 5)), out,
    )  # fmt: skip
    return {
        f"{role}_{SIDES[side]}_{quantity}_{moment}": out[r, m]
        for r, role in enumerate(ROLES)
        for m, moment in enumerate(MOMENTS)
    }


@inlined
def _load(cell: np.ndarray) -> Moments:
    return cell[0], cell[1], cell[2], cell[3], cell[4]


@inlined
def _store(cell: np.ndarray, moments: Moments) -> None:
    cell[0], cell[1], cell[2], cell[3], cell[4] = moments


@inlined
def _merge(first: Moments, second: Moments) -> Moments:
    """Pébay (2008), "Formulas for robust, one-pass parallel computation of ... statistical moments"."""
    m, mean_a, a2, a3, a4 = first
    n, mean_b, b2, b3, b4 = second
    if m == 0:
        return second
    if n == 0:
        return first
    gap = mean_b - mean_a
    step = gap / (m + n)
    spread = gap * step * m * n
    return (
        m + n,
        mean_a + step * n,
        a2 + b2 + spread,
        a3 + b3 + step * (spread * (m - n) + 3 * (m * b2 - n * a2)),
        a4
        + b4
        + step * step * (spread * (m * m - m * n + n * n) + 6 * (m * m * b2 + n * n * a2))
        + 4 * step * (m * b3 - n * a3),
    )


@kernel
def _sweep(
    time: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    owner: np.ndarray,
    amount: np.ndarray,
    window: Window,
    ages: bool,
    per_second: float,
    state: np.ndarray,
    undo: np.ndarray,
    out: np.ndarray,
) -> None:
    # Transfers from `oldest` to `split` are in tails, and later ones in heads.
    oldest = split = window.start
    period_start = period_end = done = 0
    for now in range(window.start, window.hi):
        prefetch(state, sender, now, 1)
        prefetch(state, receiver, now, 1)
        turning = time[now] >= period_end
        while oldest < split and (turning or time[oldest] < time[now] - window.ticks):
            prefetch(state, owner, oldest, 1)
            _store(state[owner[oldest], _TAIL], _load(undo[split - 1 - oldest]))
            oldest += 1
        if turning:
            period_start = time[now] - time[now] % window.ticks
            period_end = period_start + window.ticks
            while time[oldest] < time[now] - window.ticks:
                oldest += 1
            for past in range(now - 1, split - 1, -1):
                prefetch(state, owner, past, -1)
                _store(state[owner[past], _HEAD], _EMPTY)
                if past >= oldest:
                    tail = _load(state[owner[past], _TAIL])
                    _store(undo[now - 1 - past], tail)
                    value = float(period_start - time[past]) if ages else amount[past]
                    _store(state[owner[past], _TAIL], _merge(tail, (1.0, value, 0.0, 0.0, 0.0)))
            split = now
        # Ages are kept as at the period's start. Only their mean moves with the clock.
        value = float(period_start - time[now]) if ages else amount[now]
        head = state[owner[now], _HEAD]
        _store(head, _merge(_load(head), (1.0, value, 0.0, 0.0, 0.0)))
        if now != window.at[done]:
            continue
        row, done = window.to[done], done + 1
        for role in range(2):
            account = receiver[now] if role else sender[now]
            n, mean, m2, m3, m4 = _merge(_load(state[account, _TAIL]), _load(state[account, _HEAD]))
            variance = skew = kurtosis = 0.0
            if m2 * m2 > 0:
                variance = m2 / n
                skew = m3 / (m2 * np.sqrt(variance))
                kurtosis = m4 / (m2 * variance)
            if ages and n > 0:
                mean = (mean - value) / per_second
                variance /= per_second * per_second
            out[role, 0, row] = mean
            out[role, 1, row] = mean * n
            out[role, 2, row] = min(variance, LARGEST_FEATURE)
            out[role, 3, row] = skew if abs(skew) > _LEAST_SKEW else 0.0
            out[role, 4, row] = kurtosis

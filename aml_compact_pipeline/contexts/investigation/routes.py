"""The routes by which money could have moved: no account twice, and no transfer before the one it follows.

Routes grow a hop at a time, each from its earliest arrival, which keeps every continuation open. A hop's
work is bounded: past the bound, the transfers and routes nearest in time to the target are the ones kept.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.contexts.investigation.index import View, key

# Transfers read in one search, shared equally among its hops.
_READS = 12_000
_READS_A_ROUTE = 8
_READS_AN_ACCOUNT = 200
_POSITION = 0xFFFFFFFF


class Routes(NamedTuple):
    nearest: list[list[int]]
    """The accounts of each. Routes that reach their end come first."""
    found: int
    closed: int
    """How many of those found reach their end."""
    complete: bool


class _Front(NamedTuple):
    accounts: np.ndarray
    """A row for each route."""
    since: np.ndarray
    """The first position that may continue it."""
    distance: np.ndarray
    """The sum, over its hops, of the time from the target to the nearest transfer that could serve."""

    def only(self, keep: np.ndarray) -> "_Front":
        return _Front(*(column[keep] for column in self))


def find_routes(view: View, start: int, end: int | None, max_hops: int, limit: int) -> Routes:
    """With no `end`: cycles back to `start`, then routes of two hops or more that can go no further."""
    search = _Search(view, start if end is None else end, _READS // max(max_hops, 3))
    front = _Front(np.array([[start]], np.int32), np.zeros(1, np.int64), np.zeros(1))
    closed: list[_Front] = []
    loose: list[_Front] = []
    for hops in range(1, max_hops + 1):
        closes, finished = search.close(front)
        closed.append(finished)
        if end is not None and hops == max_hops:
            break
        ended, longer = search.extend(front)
        if end is None and hops > 2:
            loose.append(front.only(ended & ~closes))
        front = longer
        if not len(front.since):
            break
    if end is None and max_hops > 1:
        loose.append(front)
    reached, others = (sum(len(each.since) for each in group) for group in (closed, loose))
    nearest = (_nearest(closed, limit) + _nearest(loose, limit))[:limit]
    return Routes(nearest, reached + others, reached, search.complete)


def transfers_along(view: View, accounts: list[int]) -> list[int]:
    """The transfers that follow a route in time order, with the least total time from the target."""
    time = view.ledger.time
    hops = [view.between(*pair) for pair in pairwise(accounts)]
    costs = [view.distances(hops[0]).astype(float)]
    for before, hop in pairwise(hops):
        best = np.append(np.inf, np.minimum.accumulate(costs[-1]))
        costs.append(best[time[before].searchsorted(time[hop], "right")] + view.distances(hop))
    chosen: list[int] = []
    for hop, cost in zip(hops[::-1], costs[::-1], strict=True):
        usable = time[hop].searchsorted(time[chosen[-1]], "right") if chosen else len(hop)
        least = cost[:usable] == cost[:usable].min()
        # Of transfers that are as near, the target itself says most.
        chosen.append(view.target if view.target in hop[:usable][least] else hop.item(least.argmax()))
    return chosen[::-1]


@dataclass
class _Search:
    view: View
    end: int
    reads: int
    """For one hop."""
    complete: bool = True

    def __post_init__(self) -> None:
        # The last hop is read from its far end, where a hub's many payments are only a few receipts.
        received = self.view.received(self.end)
        middle = received.searchsorted(np.int32(self.view.target))
        low, high = _window(0, middle, len(received), self.reads)
        self.complete = bool(high - low == len(received))
        received = received[low:high]
        senders = self.view.ledger.sender[received]
        self._closing = np.sort(key(senders, received)[senders != self.end])

    def close(self, front: _Front) -> tuple[np.ndarray, _Front]:
        """Which routes can reach the end in one more hop, and those routes with that hop."""
        low, middle, high = self._usable(self._closing, front)
        closes = low < high
        low, middle, high = low[closes], middle[closes], high[closes]
        either_side = self._closing[np.clip([middle - 1, middle], low, high - 1)] & _POSITION
        accounts, since, distance = front.only(closes)
        accounts = np.column_stack([accounts, np.full(len(since), self.end)])
        return closes, _Front(accounts, since, distance + self.view.distances(either_side).min(axis=0))

    def extend(self, front: _Front) -> tuple[np.ndarray, _Front]:
        """Which routes go no further, and every route that is one hop longer."""
        ledger = self.view.ledger
        ended = np.zeros(len(front.since), bool)
        kept = np.argsort(front.distance, kind="stable")[: self.reads // _READS_A_ROUTE]
        first, middle, last = self._usable(ledger.sent_keys, front.only(kept))
        low, high = _window(first, middle, last, max(_READS_AN_ACCOUNT, self.reads // len(kept)))
        read = (high - low).cumsum() <= self.reads
        kept, low, sizes = kept[read], low[read], (high - low)[read]
        self.complete &= len(kept) == len(ended) and bool(sizes.sum() == (last - first).sum())

        route = np.repeat(kept, sizes)
        positions = ledger.sent.positions[
            np.arange(len(route)) + np.repeat(low + sizes - sizes.cumsum(), sizes)
        ]
        onward = ledger.receiver[positions]
        order = np.argsort(key(route, onward), kind="stable")
        route, positions, onward = route[order], positions[order], onward[order]
        earliest = np.flatnonzero(np.diff(key(route, onward), prepend=-1))
        nearest = np.minimum.reduceat(self.view.distances(positions), earliest)
        route, positions, onward = route[earliest], positions[earliest], onward[earliest]
        new = (onward != self.end) & (front.accounts[route] != onward[:, None]).all(axis=1)
        route = route[new]
        ended[kept] = True
        ended[route] = False
        return ended, _Front(
            np.column_stack([front.accounts[route], onward[new]]),
            ledger.first_tied[positions[new]],
            front.distance[route] + nearest[new],
        )

    def _usable(self, keys: np.ndarray, front: _Front) -> list[np.ndarray]:
        """Where in `keys` the transfers that may continue each route begin, pass the target, and end."""
        bounds = (front.since, self.view.target, self.view.horizon)
        return [keys.searchsorted(key(front.accounts[:, -1], bound)) for bound in bounds]


def _window(
    first: np.ndarray | int, middle: np.ndarray | np.integer, last: np.ndarray | int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` places from `first` up to `last`, around `middle`."""
    low = np.maximum(first, np.minimum(middle - size // 2, last - size))
    return low, np.minimum(last, low + size)


def _nearest(groups: list[_Front], limit: int) -> list[list[int]]:
    """By the mean distance of a hop."""
    ranked = [
        (group.distance[at] / (group.accounts.shape[1] - 1), group.accounts[at].tolist())
        for group in groups
        for at in np.argsort(group.distance, kind="stable")[:limit]
    ]
    return [accounts for _, accounts in sorted(ranked, key=lambda each: each[0])[:limit]]

"""The paper's selector: every transfer among the accounts near the target's sender."""

from functools import lru_cache

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.core.shuffle import mix


class TwoHopSelector:
    def __init__(self, graph: Graph, neighbours: int, hops: int = 2) -> None:
        self.graph = graph
        self.limit = neighbours
        self.hops = hops
        self._hop = np.full(len(graph.account_draw), -1, np.int8)
        # The same hubs turn up in most cases.
        self._neighbours = lru_cache(maxsize=1 << 16)(self._draw_neighbours)

    def __call__(self, target: int, horizon: int, limit: int) -> np.ndarray:
        """Up to `limit` positions: the target, then by distance from its sender, then in time from it."""
        graph, hop = self.graph, self._hop
        accounts = self._visit(target, horizon)
        # A hub's list is long in one direction as a rule, so the other is read.
        sides = ((graph.sent, graph.receiver), (graph.received, graph.sender))
        lists, other_end = min(sides, key=lambda s: (s[0].starts[accounts + 1] - s[0].starts[accounts]).sum())
        found = np.concatenate([lists.before(account, horizon) for account in accounts.tolist()])
        found = found[(hop[other_end[found]] >= 0) & (found != target)]
        distance = hop[graph.sender[found]] + hop[graph.receiver[found]]
        hop[accounts] = -1
        order = np.lexsort((found, np.abs(graph.time[found] - graph.time[target]), distance))
        return np.concatenate([[target], found[order]])[:limit]

    def _visit(self, target: int, horizon: int) -> np.ndarray:
        """Breadth first, marking `_hop`. The receiver is always kept, so the target is never left out."""
        levels = [self.graph.sender[target : target + 1]]
        self._hop[levels[0]] = 0
        for hop in range(1, self.hops + 1):
            near = [self._neighbours(account, horizon) for account in levels[-1].tolist()]
            level = np.unique(np.concatenate([self.graph.receiver[target : target + 1], *near]))
            levels.append(level[self._hop[level] < 0])
            self._hop[levels[-1]] = hop
        return np.concatenate(levels)

    def _draw_neighbours(self, account: int, horizon: int) -> np.ndarray:
        graph = self.graph
        paid = graph.receiver[graph.sent.before(account, horizon)]
        paying = graph.sender[graph.received.before(account, horizon)]
        near = np.unique(np.concatenate([paid, paying]))
        return draw_neighbours(graph.account_draw, account, near[near != account], self.limit)


def draw_neighbours(account_draw: np.ndarray, account: int, near: np.ndarray, limit: int) -> np.ndarray:
    """A seeded sample in a seeded order, which depend on the accounts' names alone."""
    return near[np.argsort(mix(account_draw[near] + account_draw[account]), kind="stable")[:limit]]

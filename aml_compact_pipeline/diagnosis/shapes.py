"""The shapes that an answer may name, and where a case's graph has them."""

import re
from collections import defaultdict
from collections.abc import Callable

import networkx as nx

SHAPE_WORDS = re.compile(
    r"(?<!supply )(?<!billing )(?<!payroll )(?<!monthly )(?<!weekly )(?<!business )(?<!\bpay )"
    r"\b(?:(?P<scatter_gather>scatter[-_ ]?(?:and[- ])?gather)"
    r"|(?P<gather_scatter>gather[-_ ]?(?:and[- ])?scatter)"
    r"|(?P<fan_out>fan(?:s|ned|ning)?[-_ ]?outs?)|(?P<fan_in>fan(?:s|ned|ning)?[-_ ]?ins?)"
    r"|(?P<self_loop>self[- ](?:loop|transfer|payment)s?)|(?P<cycle>cycles?|cyclic|circular|round[- ]trips?)"
    r"|(?P<chain>chains?|pass[- ]through)|(?P<stack>stack)|(?P<bipartite>bipartite))\b",
    re.IGNORECASE,
)


def accounts_in(shape: str, transfers: nx.DiGraph) -> set[str] | None:
    """The accounts that take part in that shape, or None where no test can tell.

    A stack and a bipartite pattern are sets of parallel payments, which almost any graph contains.
    """
    if shape == "self-loop":
        return set(nx.nodes_with_selfloops(transfers))
    if shape not in _FINDERS:
        return None
    return _FINDERS[shape](nx.DiGraph([(a, b) for a, b in transfers.edges if a != b]))


def _fan_out(graph: nx.DiGraph) -> set[str]:
    return {account for hub, paid in graph.adjacency() if len(paid) > 1 for account in (hub, *paid)}


def _cycle(graph: nx.DiGraph) -> set[str]:
    return {account for part in nx.strongly_connected_components(graph) if len(part) > 1 for account in part}


def _relays(graph: nx.DiGraph, least: int) -> set[str]:
    """Accounts that are paid by `least` others and pay as many, with those others."""
    found: set[str] = set()
    for hub in graph:
        others = {*graph.pred[hub], *graph.succ[hub]}
        if min(graph.in_degree(hub), graph.out_degree(hub)) >= least and len(others) > 1:
            found |= {hub, *others}
    return found


def _scatter_gather(graph: nx.DiGraph) -> set[str]:
    found: set[str] = set()
    for source in graph:
        between = defaultdict(list)
        for middle in graph[source]:
            for sink in graph[middle]:
                between[sink].append(middle)
        for sink, middles in between.items():
            if len(middles) > 1:
                found |= {source, sink, *middles}
    return found


_FINDERS: dict[str, Callable[[nx.DiGraph], set[str]]] = {
    "fan-out": _fan_out,
    "fan-in": lambda graph: _fan_out(graph.reverse(copy=False)),
    "cycle": _cycle,
    "chain": lambda graph: _relays(graph, 1),
    "gather-scatter": lambda graph: _relays(graph, 2),
    "scatter-gather": _scatter_gather,
}

"""Measures of the graph that a case shows, for the `graph-measures` prompt."""

from itertools import groupby
from operator import itemgetter

import networkx as nx
import pandas as pd


def target_ends(transfers: pd.DataFrame) -> tuple[str, str]:
    """The target's sender and receiver. An account's case has no target transfer, and calls it A1."""
    target = transfers[transfers["is_target"]]
    return ("A1", "A1") if target.empty else (target["source"].iloc[0], target["target"].iloc[0])


def graph_measures(transfers: pd.DataFrame) -> dict[str, int]:
    """Counts on one case's listed transfers, by the words that a prompt gives them."""
    sender, receiver = target_ends(transfers)
    seconds = transfers["seconds"].fillna(0.0).tolist()
    listed = zip(seconds, transfers["source"].tolist(), transfers["target"].tolist(), strict=True)
    moves = sorted(move for move in listed if move[1] != move[2])
    graph = nx.DiGraph(move[1:] for move in moves)
    graph.add_nodes_from((sender, receiver))

    ends = {"the target": sender} if sender == receiver else {"the sender": sender, "the receiver": receiver}
    measures = {}
    for role, account in ends.items():
        measures[f"Fan-in of {role}"] = graph.in_degree(account)
        measures[f"Fan-out of {role}"] = graph.out_degree(account)
    hops = nx.single_source_shortest_path_length(graph, receiver)
    last = graph.predecessors(sender) if sender == receiver else [sender]
    measures["Length of the shortest cycle through the target (0 if none)"] = min(
        (hops[account] + 1 for account in last if account in hops), default=0
    )
    measures["Most intermediaries on parallel two-step routes that the target is part of"] = _routes(
        graph, sender, receiver
    )
    if sender != receiver:
        before = [(-time, to, source) for time, source, to in reversed(moves) if time < 0]
        measures["Steps in the longest time-ordered chain into the sender"] = _chain(before, sender)
        after = [move for move in moves if move[0] > 0]
        measures["Steps in the longest time-ordered chain out of the receiver"] = _chain(after, receiver)
    return measures


def _routes(graph: nx.DiGraph, sender: str, receiver: str) -> int:
    """The width of the widest scatter-gather with the target as one of its legs, or as its start or end."""
    if sender == receiver:
        pairs = [(sender, end) for middle in graph.succ[sender] for end in graph.succ[middle]]
        pairs += [(start, sender) for middle in graph.pred[sender] for start in graph.pred[middle]]
        pairs += [(start, end) for start in graph.pred[sender] for end in graph.succ[sender]]
    else:
        pairs = [(sender, end) for end in graph.succ[receiver]]
        pairs += [(start, receiver) for start in graph.pred[sender]]
    widths = (
        len(graph.succ[start].keys() & graph.pred[end].keys()) for start, end in set(pairs) if start != end
    )
    return max(widths, default=0)


def _chain(moves: list[tuple[float, str, str]], start: str) -> int:
    """The most steps from `start` along moves, given in time order, at strictly rising times."""
    steps = {start: 0}
    for _, tied in groupby(moves, key=itemgetter(0)):
        for to, length in [(to, steps[source] + 1) for _, source, to in tied if source in steps]:
            steps[to] = max(steps.get(to, 0), length)
    return max(steps.values())

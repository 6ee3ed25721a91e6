"""Each feature straight from its definition, one transfer at a time, in exact arithmetic."""

import math
from collections import Counter, namedtuple
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd

Transfer = namedtuple("Transfer", "source target timestamp amount")
HOUR = 3600


def random_transfers(seed, rows, accounts, hours, step=HOUR):
    """Unsorted and on a coarse clock: ties, self-loops, parallel transfers, gaps of exactly a window."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "source": rng.integers(accounts, size=rows),
            "target": rng.integers(accounts, size=rows),
            "timestamp": rng.integers(hours * HOUR // step + 1, size=rows) * step,
            "amount": rng.choice([0.000001, 25.0, 25.0, 99.99, 1415.0, 12298.5, 1e8, 1e12], size=rows),
        }
    )


def expected(frame, family, *arguments):
    """`family(history, *arguments)` for each row, where the history ends with the row's own transfer."""
    transfers = [Transfer(*values) for values in frame[list(Transfer._fields)].itertuples(index=False)]
    order = sorted(range(len(transfers)), key=lambda row: (transfers[row].timestamp, row))
    history = [transfers[row] for row in order]
    found = {row: family(history[: place + 1], *arguments) for place, row in enumerate(order)}
    return pd.DataFrame([found[row] for row in range(len(transfers))], dtype=float)


def within(history, hours):
    return [each for each in history if each.timestamp >= history[-1].timestamp - hours * HOUR]


def between_accounts(transfers):
    return [each for each in transfers if each.source != each.target]


def graph_of(history, hours):
    graph = nx.DiGraph([each[:2] for each in between_accounts(within(history, hours))])
    graph.add_nodes_from(history[-1][:2])
    return graph


def binned(family, sizes, bins):
    """`bins` maps a column's suffix to the least and greatest size in it."""
    return {
        f"{family}_{name}": sum(low <= size <= high for size in sizes) for name, (low, high) in bins.items()
    }


PAPER_BINS = {"2": (2, 2), "3_plus": (3, math.inf)}


def sides(history, transfers):
    """The transfers, and the accounts at their far ends, on each side of the last transfer's accounts."""
    for role in ("source", "target"):
        account = getattr(history[-1], role)
        sent = [each for each in transfers if each.source == account]
        received = [each for each in transfers if each.target == account]
        yield f"{role}_out", sent, {each.target for each in sent}
        yield f"{role}_in", received, {each.source for each in received}


def fans(history, hours=24, bins=PAPER_BINS):
    row, own = {}, {"source_out": "out", "target_in": "in"}
    is_pattern = history[-1].source != history[-1].target
    for name, transfers, neighbours in sides(history, between_accounts(within(history, hours))):
        if name in own:
            row |= binned(f"fan_{own[name]}", [len(neighbours)] * is_pattern, bins)
            row |= binned(f"degree_{own[name]}", [len(transfers)] * is_pattern, bins)
    return row


def scatter_gather(history, hours=6, bins=PAPER_BINS):
    graph, sizes = graph_of(history, hours), []
    for source in graph:
        for sink in set(graph) - {source}:
            middles = set(graph.succ[source]) & set(graph.pred[sink])
            if any(history[-1][:2] in ((source, middle), (middle, sink)) for middle in middles):
                sizes.append(len(middles))
    return binned("scatter_gather", sizes, bins)


def paths_back(history, hours, most_transfers=None):
    source, target = history[-1][:2]
    if source == target:
        return []
    return nx.all_simple_paths(graph_of(history, hours), target, source, cutoff=most_transfers)


def simple_cycles(history, hours=24, longest=10):
    lengths = Counter(map(len, paths_back(history, hours, longest - 1)))
    return {f"simple_cycle_{length}": lengths[length] for length in range(2, longest + 1)}


def temporal_cycles(history, hours=24, bins=PAPER_BINS):
    window, lengths = within(history, hours), []
    for path in paths_back(history, hours):
        arrivals = {-math.inf}
        for pair in nx.utils.pairwise(path):
            times = {each.timestamp for each in window if each[:2] == pair}
            arrivals = {time for time in times if any(earlier < time for earlier in arrivals)}
        if any(time < history[-1].timestamp for time in arrivals):
            lengths.append(len(path))
    return binned("temporal_cycle", lengths, bins)


def moments(values):
    values = [Fraction(value) for value in values]
    count = max(len(values), 1)
    mean = sum(values) / count
    m2, m3, m4 = (sum((value - mean) ** power for value in values) / count for power in (2, 3, 4))
    shape = {"skew": m3 / m2**1.5, "kurtosis": m4 / m2**2} if m2 else {"skew": 0, "kurtosis": 0}
    return {"mean": mean, "sum": sum(values), "variance": m2, **shape}


def vertex_statistics(history, hours=24):
    row = {}
    for name, transfers, neighbours in sides(history, within(history, hours)):
        row[f"{name}_neighbours"], row[f"{name}_transfers"] = len(neighbours), len(transfers)
        row[f"{name}_ratio"] = len(transfers) / len(neighbours) if neighbours else 0
        amounts = [each.amount for each in transfers]
        ages = [history[-1].timestamp - each.timestamp for each in transfers]
        for quantity, values in (("amount", amounts), ("age", ages)):
            row |= {f"{name}_{quantity}_{moment}": value for moment, value in moments(values).items()}
    return row


def ratio(numerator, denominator):
    return numerator / denominator if denominator else 0


def flows(history, hours):
    row, totals = {}, {}
    for name, transfers, neighbours in sides(history, between_accounts(within(history, hours))):
        totals[name] = sum(Fraction(each.amount) for each in transfers)
        row[f"{name}_neighbours"], row[f"{name}_transfers"] = len(neighbours), len(transfers)
        row[f"{name}_dollars"] = totals[name]
        row[f"{name}_amount_over_mean"] = ratio(history[-1].amount, ratio(totals[name], len(transfers)))
    for role in ("source", "target"):
        received, sent = totals[f"{role}_in"], totals[f"{role}_out"]
        row[f"{role}_balance"] = ratio(received - sent, received + sent)
    return {f"{name}_{hours}h": value for name, value in row.items()}


def recent_history(history, hours):
    now, before = history[-1], within(history, hours)[:-1]
    groups = {name: transfers for name, transfers, _ in sides(history, between_accounts(before))}
    groups["pair"] = [each for each in before if each[:2] == now[:2]]
    groups["reverse"] = [each for each in between_accounts(before) if each[:2] == (now.target, now.source)]
    row = {
        "dollars": now.amount,
        "self_loop": now.source == now.target,
        "pair_first_payment": all(each[:2] != now[:2] for each in history[:-1]),
        "pair_transfers": len(groups["pair"]) + 1,
    }
    for name, transfers in groups.items():
        row[f"{name}_seconds_since_last"] = now.timestamp - transfers[-1].timestamp if transfers else -1
        if name != "reverse":
            row[f"{name}_amount_over_last"] = now.amount / transfers[-1].amount if transfers else 0
    return row

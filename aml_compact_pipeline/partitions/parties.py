"""Partitions that hold different parties. A ring stays together, as one member gives the others away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aml_compact_pipeline import sources
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.partitions.assignment import NAMES
from aml_compact_pipeline.sources import Identities

# A hub deals with everyone, and would join most illicit parties into one ring.
_HUB_PAYMENTS, _HUB_PARTNERS = 200, 50
# A link is small below this share of the largest at each of its ends.
_SMALL = 0.1
# How far a partition's count of illicit parties may be from its due, as a share of that.
_SLACK = 0.3


def by_parties(
    subjects: Subjects, illicit_rows: np.ndarray, shares: tuple[float, ...], identities: Identities
) -> tuple[np.ndarray, list[str]]:
    """Each row's partition, and warnings. A fixed shuffle decides, unless it is unfair to a partition."""
    illicit = np.unique(subjects.party[illicit_rows])
    due, links = len(illicit) * np.array(shares), _links(subjects, illicit, identities.ledger)
    slack = _SLACK * due
    if identities.ledger.first_order is not None:
        # Answers were paid for under that shuffle, so it stands as far as chance explains its counts.
        slack = np.clip(3 * np.sqrt(due), slack, 2 * slack)
    for partition in _attempts(links, _joint(subjects, illicit), illicit, identities, shares):
        counts = np.bincount(partition[illicit], minlength=len(due))
        if fair := (abs(counts - due) <= np.maximum(slack, 1)).all():
            break
    held = ", ".join(f"{name} {count:,}" for name, count in zip(NAMES, counts, strict=False))
    warnings = [
        f"The {len(illicit):,} illicit parties cannot be shared out evenly without cutting a ring of them "
        f"that pay each other. The rings are whole, so the partitions hold: {held}."
    ] * (not fair)
    return partition[subjects.party], warnings


def _links(subjects: Subjects, illicit: np.ndarray, ledger: Ledger) -> pd.DataFrame:
    """Each pair of illicit parties that have paid each other, with the sum at face value."""
    transfers, parts = sources.sorted_transfers(ledger), []
    for block in blocks(len(transfers.row)):
        sent, payer = subjects.holdings.holders(transfers.sender[block])
        at, payee = subjects.holdings.holders(transfers.receiver[block][sent])
        (a, b), at = np.sort([payer[at], payee], axis=0), sent[at]
        part = pd.DataFrame({"a": a, "b": b, "amount": transfers.amount[block][at]}, transfers.row[block][at])
        parts.append(part[np.isin(a, illicit) | np.isin(b, illicit)])
    paid = pd.concat(parts).sort_index(kind="stable")
    links = paid[paid["a"] != paid["b"]].groupby(["a", "b"], as_index=False)["amount"].sum()
    payments, partners = (
        np.bincount(each[["a", "b"]].to_numpy().ravel(), minlength=subjects.parties) for each in (paid, links)
    )
    members = illicit[(payments[illicit] < _HUB_PAYMENTS) | (partners[illicit] < _HUB_PARTNERS)]
    return links[links["a"].isin(members) & links["b"].isin(members)]


def _joint(subjects: Subjects, illicit: np.ndarray) -> np.ndarray:
    """Pairs of illicit parties that hold one account, and so show the very same payments."""
    chosen = np.isin(subjects.holdings.party, illicit)
    account, party = subjects.holdings.account[chosen], subjects.holdings.party[chosen]
    return np.c_[party[:-1], party[1:]][account[:-1] == account[1:]]


def _attempts(
    links: pd.DataFrame,
    joint: np.ndarray,
    illicit: np.ndarray,
    identities: Identities,
    shares: tuple[float, ...],
) -> Iterator[np.ndarray]:
    """Partitions by party. Each but the first deals out the rings, and takes fewer links to hold one."""
    parties = len(identities.of_parties)

    def rings(pairs: np.ndarray) -> np.ndarray:
        pairs = np.r_[pairs, joint]
        matrix = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(parties, parties))
        return identities.ring_draws(connected_components(matrix, directed=False)[1])

    def dealt(pairs: np.ndarray) -> np.ndarray:
        names, ring, sizes = np.unique(rings(pairs)[illicit], return_inverse=True, return_counts=True)
        wanted, place = len(illicit) * np.array(shares), np.empty(len(names), np.int8)
        for at in np.lexsort((shuffle_keys(names, 0), -sizes)):
            place[at] = len(wanted) - 1 - wanted[::-1].argmax()
            wanted[place[at]] -= sizes[at]
        partition = shuffled.copy()
        partition[illicit] = place[ring]
        return partition

    pairs, amount = links[["a", "b"]].to_numpy(), links["amount"].to_numpy()
    draw = shuffle_keys(rings(pairs), 0) / 2.0**64
    shuffled = np.searchsorted(np.cumsum(shares)[:-1], draw, "right").astype(np.int8)
    yield shuffled
    yield dealt(pairs)
    largest = np.zeros(parties)
    np.maximum.at(largest, pairs, amount[:, None])
    pairs = pairs[amount >= _SMALL * largest[pairs].min(axis=1)]
    yield dealt(pairs)
    import networkx as nx

    # A lone link between two closed circles belongs to neither.
    graph = nx.Graph(pairs.tolist())
    graph.remove_edges_from(list(nx.bridges(nx.k_core(graph, 2))))
    yield dealt(np.array(graph.edges, int).reshape(-1, 2))

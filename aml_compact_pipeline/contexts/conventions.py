"""What a reader must know of a ledger before judging its cases. Each sentence is said only where it holds."""

from collections.abc import Iterator

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.core.mapped import blocks

_DAY = 86_400_000_000


def ledger_conventions(graph: Graph) -> Iterator[tuple[str, str]]:
    """Those of the rows themselves, however they are shown."""
    if any(_converts(graph, block) for block in blocks(len(graph.row))):
        yield (
            "conversion",
            "This ledger writes a currency conversion as a payment from an account to itself. "
            "Nobody else is paid, so it is not a cycle or a layer.",
        )
    if not any((graph.time[block] % _DAY).any() for block in blocks(len(graph.row))):
        yield "dates", "This ledger has dates and no times, so the order within a day is unknown."


def has_own_payments(graph: Graph) -> bool:
    return any((graph.sender[block] == graph.receiver[block]).any() for block in blocks(len(graph.row)))


def _converts(graph: Graph, block: slice) -> bool:
    own = graph.sender[block] == graph.receiver[block]
    paid, received = (
        np.array(each.names, object)[each.codes[block][own]]
        for each in (graph.currency, graph.receiving_currency)
    )
    return bool(((paid != received) & (received != "")).any())

"""A transfer's context: one selector, one format and a budget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.prompts.budget import fit
from aml_compact_pipeline.prompts.compact import CompactFormat
from aml_compact_pipeline.prompts.graph import Graph
from aml_compact_pipeline.prompts.listing import Context, Listing
from aml_compact_pipeline.prompts.ranked import RankedSelector
from aml_compact_pipeline.prompts.settings import ContextSettings
from aml_compact_pipeline.prompts.tokens import TokenCounter
from aml_compact_pipeline.prompts.two_hop import TwoHopSelector
from aml_compact_pipeline.prompts.typed import TypedFormat
from aml_compact_pipeline.sources.schema import Ledger

# No tokenizer writes a transfer's line in fewer, so a budget bounds how many are worth ranking.
_FEWEST_TOKENS = 10
_MOST_RANKED = 5000


@dataclass
class TransferWriter:
    ledger: Ledger
    graph: Graph
    settings: ContextSettings
    count: TokenCounter
    hops: int = 2

    def __post_init__(self) -> None:
        graph, settings = self.graph, self.settings
        self._select: Callable[[int, int, int], np.ndarray]
        self._format: Callable[[np.ndarray, int], Callable[[int], Listing]]
        if settings.selector == "ranked":
            self._select, self._limit = RankedSelector(graph), _MOST_RANKED
        else:
            self._select, self._limit = TwoHopSelector(graph, settings.neighbours, self.hops), len(graph.row)
        if settings.token_budget is not None:
            self._limit = settings.token_budget // _FEWEST_TOKENS + 2
        self._format = (
            CompactFormat(graph) if settings.format == "compact" else TypedFormat(graph, self.ledger)
        )

    def locate(self, rows: np.ndarray) -> np.ndarray:
        return self.graph.positions(rows)

    def draws(self, rows: np.ndarray) -> np.ndarray:
        """A seeded number for each row that depends on its content alone."""
        by_row = np.zeros(self.ledger.transactions.num_rows, np.uint32)
        by_row[self.graph.row] = self.graph.draw
        return by_row[rows]

    def for_demonstrations(self, training: np.ndarray, settings: ContextSettings) -> "TransferWriter":
        return TransferWriter(
            self.ledger, self.graph.only(training[self.graph.row]), settings, self.count, hops=1
        )

    def write(self, target: int) -> Context:
        horizon = self.graph.horizon(target, bool(self.settings.past_only))
        ranked = self._select(target, horizon, self._limit)
        listing = fit(self._format(ranked, horizon), len(ranked), self.settings.token_budget, self.count)
        rows = self.graph.row[[transfer.position for transfer in listing.transfers]].tolist()
        names, start = listing.names, int(self.graph.time[target])
        transfers = [
            (
                row, names[each.source], names[each.target], (each.time - start) / 1e6, each.amount,
                each.currency, each.amount_received, each.receiving_currency, each.payment_format,
                each.position == target,
            )
            for row, each in zip(rows, listing.transfers, strict=True)
        ]  # fmt: skip
        return Context(listing.text, rows, transfers)

"""A transfer's context: one selector, one format and a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.contexts.budget import fit
from aml_compact_pipeline.contexts.compact import CompactFormat
from aml_compact_pipeline.contexts.focused import FocusedFormat
from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.listing import Context, Listing
from aml_compact_pipeline.contexts.ranked import FollowingSelector, RankedSelector
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.contexts.two_hop import TwoHopSelector
from aml_compact_pipeline.contexts.typed import TypedFormat
from aml_compact_pipeline.contexts.valued import ValuedFormat
from aml_compact_pipeline.contexts.writers import SHOWN, Writer
from aml_compact_pipeline.core.sorted_transfers import Category

# A line seldom takes fewer, so a budget says how many transfers are worth ranking at first.
_FEW_TOKENS = {"focused": 7, "valued": 7, "compact": 20, "typed": 20}
# Without a budget, the ranked selector would go on to the whole ledger.
_MOST_RANKED = 5000
# The share of that many which is ranked on a first try. `focused` has two searches, and joins them.
_FIRST_SHARE = {"valued": 0.5, "focused": 0.4}
_MOST_CREDIT = 16


class _TooFew(Exception):
    """Fitting the budget has come to the end of a ranking that was cut short."""


@dataclass
class TransferWriter(Writer):
    given_graph: Graph | None = None
    """In place of the whole ledger's."""
    hops: int = 2

    def __post_init__(self) -> None:
        settings, self._credit = self.settings, float(_MOST_CREDIT)
        self.graph = graph = self.given_graph or Graph.of(self.ledger, settings.seed)
        self._select: Callable[[int, int, int], np.ndarray]
        self._format: Callable[[np.ndarray, int], Callable[[int], Listing]]
        valued = {"focused": FocusedFormat, "valued": ValuedFormat}.get(settings.format)
        self.valued = valued(graph, self.units_per_dollar, self.ledger.info.currency) if valued else None
        if settings.selector == "two_hop":
            self._select, self._limit = TwoHopSelector(graph, settings.neighbours, self.hops), len(graph.row)
        elif isinstance(self.valued, FocusedFormat):
            self._select, self._limit = FollowingSelector(graph, self.valued.rates), _MOST_RANKED
        else:
            self._select, self._limit = RankedSelector(graph), _MOST_RANKED
        self._format = self.valued or (
            CompactFormat(graph) if settings.format == "compact" else TypedFormat(graph, self.ledger)
        )

    def locate(self, rows: np.ndarray) -> np.ndarray:
        return self.graph.positions(rows)

    def draws(self, rows: np.ndarray) -> np.ndarray:
        return self.graph.draw[self.locate(rows)]

    def first_drawn(self, rows: np.ndarray, count: int) -> np.ndarray:
        return self.graph.lowest_draws(rows, count)

    def looks(self, rows: np.ndarray) -> np.ndarray:
        return self.graph.looks(self.locate(rows))

    def conventions(self) -> dict[str, str]:
        if not isinstance(self.valued, FocusedFormat):
            return {}
        return dict(self.valued.conventions(bool(self.settings.past_only)))

    def for_demonstrations(self, training: np.ndarray, settings: ContextSettings) -> Self:
        return replace(self, given_graph=self.graph.only(training), settings=settings, hops=1)

    def among(self, visible: np.ndarray) -> Self:
        return replace(self, given_graph=self.graph.only(visible))

    def store_among(self, visible: np.ndarray, folder: Path) -> None:
        self.graph.only(visible, folder)

    def stored_among(self, folder: Path) -> Self:
        return replace(self, given_graph=self.graph.stored_only(folder))

    def write(self, position: int) -> Context:
        # Only file order tells exact duplicates apart, so each takes the place of the first.
        target = self.graph.first_duplicate(position)
        listing = self._listing(target)
        shown = listing.positions
        if target != position:
            shown = np.select([shown == target, shown == position], [position, target], shown)
        return Context(listing.text, self.graph.row[shown].tolist(), listing=listing)

    def tabulate(self, contexts: Sequence[Context]) -> tuple[pa.Table, list[int]]:
        """A column at a time for all of them, which is several times quicker than a transfer at a time."""
        graph, listings = self.graph, [each.listing for each in contexts if each.listing]
        sizes = [len(each.rows) for each in contexts]
        at = np.concatenate([np.empty(0, int), *(each.positions for each in listings)])
        target = np.repeat(np.array([each.target for each in listings], int), sizes)
        ends = list(chain.from_iterable(each.ends for each in listings))

        def names(category: Category) -> pa.Array:
            return pa.array(category.names, pa.string()).take(category.codes[at])

        columns = [
            list(chain.from_iterable(each.rows for each in contexts)), ends[::2], ends[1::2],
            (graph.time[at] - graph.time[target]) / 1e6, graph.amount[at], names(graph.currency),
            graph.amount_received(at), names(graph.receiving_currency), names(graph.payment_format),
            at == target,
        ]  # fmt: skip
        table = pa.table(columns, schema=SHOWN)
        return self.valued.with_values(table) if self.valued else table, sizes

    def _listing(self, target: int) -> Listing:
        budget, horizon = (
            self.settings.token_budget,
            self.graph.horizon(target, bool(self.settings.past_only)),
        )
        limit = self._limit if budget is None else budget // _FEW_TOKENS[self.settings.format] + 2
        tries_fewer = budget and self.valued and self.settings.selector == "ranked"
        if tries_fewer and (listing := self._from_fewer(target, horizon, limit)):
            return listing
        while True:
            ranked = self._select(target, horizon, limit)[:limit]
            ranked = self.valued.focus(ranked, horizon) if self.valued else ranked
            listing = fit(self._format(ranked, horizon), len(ranked), budget, self.count)
            if budget is None or len(listing.positions) < limit:
                return listing
            limit *= 2

    def _from_fewer(self, target: int, horizon: int, limit: int) -> Listing | None:
        """What the whole `limit` would give, if the start of its ranking decides that, as it mostly does.

        Where this keeps failing, as on a dense ledger, it is seldom tried.
        """
        assert self.valued
        if self._credit < 0:
            self._credit += 1 / _MOST_CREDIT
            return None
        few = max(int(limit * _FIRST_SHARE[self.settings.format]), 1)
        found = self._select(target, horizon, few)
        ranked = self.valued.focus(found, horizon)
        write = self._format(ranked, horizon)

        def short_of_the_end(count: int) -> Listing:
            if count >= len(ranked) and len(found) >= few:
                raise _TooFew
            return write(count)

        try:
            listing = fit(short_of_the_end, len(ranked), self.settings.token_budget, self.count)
        except _TooFew:
            self._credit -= 1
            return None
        self._credit = min(self._credit + 1, _MOST_CREDIT)
        return listing

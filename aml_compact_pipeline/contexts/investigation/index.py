"""The ledger as a release holds it, and as the tools read it.

A transfer is known by its position in time order, and an account by its place among the first transfers of
all accounts. Neither number depends on the file's order, on a label or on a later transfer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts.graph import Adjacency, Graph
from aml_compact_pipeline.core.ledger import CATEGORY, category_codes
from aml_compact_pipeline.core.sorted_transfers import Category

HOUR = 3_600_000_000

# `data/ledger.parquet`
LEDGER = pa.schema(
    [
        ("microseconds", pa.int64()),  # after the first transfer
        ("sender", pa.int32()),
        ("receiver", pa.int32()),
        ("amount", pa.float64()),
        ("currency", CATEGORY),
        ("amount_received", pa.float64()),
        ("receiving_currency", CATEGORY),
        ("payment_format", CATEGORY),
        ("by_sender", pa.int32()),  # the index: all positions, sorted by sender and then by time
        ("by_receiver", pa.int32()),
    ]
)


def ledger_table(graph: Graph) -> pa.Table:
    numbers, accounts = pd.factorize(np.column_stack([graph.sender, graph.receiver]).ravel())
    sender, receiver = numbers[::2].astype(np.int32), numbers[1::2].astype(np.int32)

    def named(category: Category) -> pa.Array:
        return pa.DictionaryArray.from_arrays(
            category.codes.astype(np.int32), pa.array(category.names, pa.string())
        )

    columns = [
        graph.time - graph.time[0], sender, receiver, graph.amount, named(graph.currency),
        graph.amount_received(slice(None)), named(graph.receiving_currency), named(graph.payment_format),
        *(Adjacency.of(end, len(accounts)).positions for end in (sender, receiver)),
    ]  # fmt: skip
    return pa.table(columns, schema=LEDGER)


@dataclass(frozen=True, eq=False)
class LedgerIndex:
    time: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    amount: np.ndarray
    currency: Category
    amount_received: np.ndarray
    receiving_currency: Category
    payment_format: Category
    sent: Adjacency
    received: Adjacency
    sent_keys: np.ndarray
    """`key(sender, position)` of `sent.positions`, so that one bisection serves many accounts."""
    first_tied: np.ndarray
    """For each position, the first that has the same time."""

    @classmethod
    def of(cls, column: Callable[[str], pa.ChunkedArray], hidden: np.ndarray | None = None) -> "LedgerIndex":
        """Columns are asked for one at a time, so that a file need never be in memory twice.

        The `hidden` transfers keep their positions, but are listed under an account that no tool can name.
        """

        def numbers(name: str) -> np.ndarray:
            return column(name).to_numpy()

        def category(name: str) -> Category:
            codes, names = category_codes(column(name))
            return Category(codes.astype(np.min_scalar_type(len(names))), names)

        sender, receiver = numbers("sender"), numbers("receiver")
        accounts = int(max(sender.max(), receiver.max())) + 1
        sent, received = (
            Adjacency(np.append(0, np.bincount(end, minlength=accounts).cumsum()), numbers(order))
            if hidden is None
            else Adjacency.of(np.where(hidden, accounts, end), accounts + 1)
            for end, order in ((sender, "by_sender"), (receiver, "by_receiver"))
        )
        sent_keys = np.repeat(key(np.arange(len(sent.starts) - 1), 0), np.diff(sent.starts))
        sent_keys |= sent.positions
        time = numbers("microseconds")
        moments = np.flatnonzero(np.append(True, time[1:] != time[:-1])).astype(np.int32)
        first_tied = np.repeat(moments, np.diff(moments, append=len(time)))
        return cls(
            time, sender, receiver, numbers("amount"), category("currency"),
            numbers("amount_received"), category("receiving_currency"), category("payment_format"),
            sent, received, sent_keys, first_tied,
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.time)

    def between(self, sender: int, receiver: int, horizon: int) -> np.ndarray:
        sent, received = self.sent.before(sender, horizon), self.received.before(receiver, horizon)
        if len(sent) <= len(received):
            return sent[self.receiver.take(sent) == receiver]
        return received[self.sender[received] == sender]


@dataclass(frozen=True)
class View:
    """What one case may see of the ledger. Every tool reads through it, and so keeps to `past_only`."""

    ledger: LedgerIndex
    target: int
    past_only: bool

    @cached_property
    def now(self) -> int:
        return self.ledger.time.item(self.target)

    @cached_property
    def horizon(self) -> int:
        """The first position that the case may not see."""
        return int(self.ledger.time.searchsorted(self.now, "right")) if self.past_only else len(self.ledger)

    @property
    def ends(self) -> tuple[int, int]:
        return self.ledger.sender.item(self.target), self.ledger.receiver.item(self.target)

    def sent(self, account: int) -> np.ndarray:
        return self.ledger.sent.before(account, self.horizon)

    def received(self, account: int) -> np.ndarray:
        return self.ledger.received.before(account, self.horizon)

    def between(self, sender: int, receiver: int) -> np.ndarray:
        return self.ledger.between(sender, receiver, self.horizon)

    def hours(self, position: int) -> float:
        return (self.ledger.time.item(position) - self.now) / HOUR

    def distances(self, positions: np.ndarray) -> np.ndarray:
        """Microseconds from the target, either way."""
        return np.abs(self.ledger.time.take(positions) - self.now)

    def span(self, account: int) -> tuple[float, float]:
        """The hours of an account's first and last transfer."""
        sides = [side for side in (self.sent(account), self.received(account)) if len(side)]
        return self.hours(min(side[0] for side in sides)), self.hours(max(side[-1] for side in sides))


def key(accounts: np.ndarray, positions: np.ndarray | int) -> np.ndarray:
    """One number that sorts by account and then by position."""
    return accounts.astype(np.int64) << 32 | positions

"""The ledger's unlabelled columns in time order, with each account's transfers indexed.

A transfer is known here by its position in that order. Ties in time are ordered by a seeded hash of
the transfer's content, so that nothing built on this index can tell where a row stood in the file.
"""

from dataclasses import dataclass, fields, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash
from scipy.sparse import csr_array

from aml_compact_pipeline.core.kernel import compiled
from aml_compact_pipeline.core.ledger import Ledger, category_codes, microseconds
from aml_compact_pipeline.core.shuffle import mix

_BLOCK = 1 << 18


class Adjacency(NamedTuple):
    """Account a's transfers in one direction are `positions[starts[a]:starts[a + 1]]`, in time order."""

    starts: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, owner: np.ndarray, accounts: int) -> "Adjacency":
        count = len(owner)
        entries = (np.ones(count, bool), (owner, np.arange(count, dtype=np.int32)))
        matrix = csr_array(entries, shape=(accounts, count))
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))

    def before(self, account: int, horizon: int) -> np.ndarray:
        found = self.positions[self.starts.item(account) : self.starts.item(account + 1)]
        if horizon == len(self.positions):
            return found
        return found[: found.searchsorted(np.int32(horizon))]


class Category(NamedTuple):
    codes: np.ndarray
    names: list[str]


class Transfer(NamedTuple):
    """One transfer as plain values, which format much faster than numpy's scalars."""

    position: int
    time: int
    sender: int
    receiver: int
    amount: float
    currency: str
    amount_received: float
    receiving_currency: str
    payment_format: str


@dataclass(frozen=True)
class Graph:
    row: np.ndarray
    time: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    amount: np.ndarray
    amount_received: np.ndarray
    currency: Category
    receiving_currency: Category
    payment_format: Category
    draw: np.ndarray
    """The seeded hash of each transfer's content."""
    account_draw: np.ndarray
    sent: Adjacency
    received: Adjacency

    @classmethod
    def of(cls, ledger: Ledger, seed: int) -> "Graph":
        table = ledger.transactions
        account_draw = account_draws(ledger.accounts, seed)
        draw = _content_draws(table, account_draw)
        moment = pd.factorize(microseconds(table), sort=True)[0].view(np.uint64)
        moment <<= np.uint64(32)
        moment |= draw
        order = np.argsort(moment, kind="stable").astype(np.int32)
        del moment

        def category(column: str) -> Category:
            codes, names = category_codes(table[column])
            return Category(codes[order], names)

        sender, receiver = table["source"].to_numpy()[order], table["target"].to_numpy()[order]
        return cls(
            row=order,
            time=microseconds(table)[order],
            sender=sender,
            receiver=receiver,
            amount=table["amount_paid"].to_numpy()[order],
            amount_received=table["amount_received"].to_numpy()[order],
            currency=category("payment_currency"),
            receiving_currency=category("receiving_currency"),
            payment_format=category("payment_format"),
            draw=draw[order],
            account_draw=account_draw,
            sent=Adjacency.of(sender, len(account_draw)),
            received=Adjacency.of(receiver, len(account_draw)),
        )

    def only(self, keep: np.ndarray) -> "Graph":
        """The graph of the positions where `keep` is true."""
        kept: dict = {}
        for field in fields(self):
            column = getattr(self, field.name)
            if isinstance(column, Category):
                kept[field.name] = Category(column.codes[keep], column.names)
            elif isinstance(column, np.ndarray) and column is not self.account_draw:
                kept[field.name] = column[keep]
        accounts = len(self.account_draw)
        sent, received = Adjacency.of(kept["sender"], accounts), Adjacency.of(kept["receiver"], accounts)
        return replace(self, **kept, sent=sent, received=received)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        found = np.flatnonzero(np.isin(self.row, rows, kind="table"))
        return found[pd.Index(self.row[found]).get_indexer(rows)]

    def horizon(self, position: int, past_only: bool) -> int:
        """The first position that a case may not see."""
        return int(self.time.searchsorted(self.time[position], "right")) if past_only else len(self.time)

    def moment(self, position: int) -> tuple[int, int]:
        """The first position that has this one's time, and the first that is later."""
        time = self.time[position]
        return int(self.time.searchsorted(time)), int(self.time.searchsorted(time, "right"))

    def first_duplicate(self, position: int) -> int:
        """The first of the transfers that are alike in every unlabelled column. They stand together."""
        start = int(self.time.searchsorted(self.time[position]))
        return start + int(self.draw[start : position + 1].searchsorted(self.draw[position]))

    def between(self, sender: int, receiver: int, horizon: int) -> np.ndarray:
        """Every payment from one account to another, read from the shorter of their two lists."""
        sent, received = self.sent.before(sender, horizon), self.received.before(receiver, horizon)
        if len(sent) <= len(received):
            return sent[self.receiver[sent] == receiver]
        return received[self.sender[received] == sender]

    def between_each(
        self, pairs: list[tuple[int, int]], horizon: int, but: list[int]
    ) -> tuple[np.ndarray, list[int]]:
        """`between` for each pair in one array, and each one's bounds. `but` is sorted, and left out."""
        ends, skipped = np.array(pairs, np.int64), np.array(but, np.int64)
        found, bounds = _between_each(
            ends, horizon, skipped, self.sender, self.receiver, *self.sent, *self.received
        )
        return found, bounds.tolist()

    def counts(self, accounts: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """How many transfers each account has sent, and how many it has received."""
        return _count_before(accounts, horizon, *self.sent), _count_before(accounts, horizon, *self.received)

    def transfers(self, positions: np.ndarray) -> list[Transfer]:
        def names(category: Category) -> list[str]:
            return [category.names[code] for code in category.codes[positions].tolist()]

        numbers = (self.time, self.sender, self.receiver, self.amount)
        columns = (
            positions.tolist(),
            *(column[positions].tolist() for column in numbers),
            names(self.currency),
            self.amount_received[positions].tolist(),
            names(self.receiving_currency),
            names(self.payment_format),
        )
        # What `Transfer._make` does, without a Python call for each.
        return list(map(tuple.__new__, repeat(Transfer), zip(*columns, strict=True)))


@compiled
def first_from(positions: np.ndarray, low: int, high: int, position: int) -> int:
    """A bisection. Numba takes seconds to compile `searchsorted`."""
    while low < high:
        middle = (low + high) // 2
        if positions[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _count_before(
    accounts: np.ndarray, horizon: int, starts: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    counts = np.empty(len(accounts), np.int64)
    for at, account in enumerate(accounts):
        first, last = starts[account], starts[account + 1]
        counts[at] = (
            last if horizon == len(positions) else first_from(positions, first, last, horizon)
        ) - first
    return counts


@compiled
def _between_each(
    pairs: np.ndarray, horizon: int, skipped: np.ndarray, sender: np.ndarray, receiver: np.ndarray,
    sent_starts: np.ndarray, sent: np.ndarray, received_starts: np.ndarray, received: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    found, bounds = [0][:0], np.empty(len(pairs) + 1, np.int64)
    bounds[0] = 0
    for at in range(len(pairs)):
        payer, payee = pairs[at, 0], pairs[at, 1]
        out = sent[sent_starts[payer] : sent_starts[payer + 1]]
        into = received[received_starts[payee] : received_starts[payee + 1]]
        shorter, other_end, other = (out, receiver, payee) if len(out) <= len(into) else (into, sender, payer)
        for position in shorter:
            if position >= horizon:
                break
            if other_end[position] == other:
                place = first_from(skipped, 0, len(skipped), position)
                if place == len(skipped) or skipped[place] != position:
                    found.append(position)
        bounds[at + 1] = len(found)
    return np.array(found), bounds


def account_draws(accounts: pa.Table, seed: int) -> np.ndarray:
    """A seeded hash of each account's name. An account's index would tell when the file first names it."""
    names = zip(accounts["bank"].to_pylist(), accounts["number"].to_pylist(), strict=True)
    hashes = (xxhash.xxh3_64_intdigest(f"{bank}\0{number}".encode(), seed) for bank, number in names)
    return np.fromiter(hashes, np.uint64, accounts.num_rows)


def _content_draws(table: pa.Table, account_draw: np.ndarray) -> np.ndarray:
    draw = np.empty(table.num_rows, np.uint32)
    for start in range(0, table.num_rows, _BLOCK):
        block = table.slice(start, _BLOCK)
        parts = [account_draw[block[end].to_numpy()] for end in ("source", "target")]
        parts += [block[amount].to_numpy().view(np.uint64) for amount in ("amount_paid", "amount_received")]
        for column in ("payment_currency", "receiving_currency", "payment_format"):
            codes, names = category_codes(block[column])
            parts.append(
                np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in names], np.uint64)[codes]
            )
        state = microseconds(block).view(np.uint64)
        for part in parts:
            state = mix(state + part)
        draw[start : start + _BLOCK] = state >> np.uint64(32)
    return draw

"""The questions that selectors and formats ask of a ledger's sorted transfers."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aml_compact_pipeline.core.kernel import compiled, inner, kernel, prefetch
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.mapped import blocks, new_array, read_array
from aml_compact_pipeline.core.sorted_transfers import Category, Lists, SortedTransfers
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.sources import sorted_transfers

_SIDES = ("sent", "received")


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
class Graph(SortedTransfers):
    visible: np.ndarray | None = None
    """By position, where the accounts' lists leave some transfers out."""

    @classmethod
    def of(cls, ledger: Ledger, seed: int) -> "Graph":
        return cls(**vars(sorted_transfers(ledger, seed)))

    def only(self, rows: np.ndarray, folder: Path | None = None) -> "Graph":
        """The graph of the rows that a mask marks. Positions stay as they are, and no column is copied.

        Its accounts' lists lie in files in `folder`, or in memory.
        """
        visible = new_array(folder and folder / "visible", len(rows), bool)
        for block in blocks(len(rows)):
            visible[block] = rows[self.row[block]]
        if self.visible is not None:
            visible &= self.visible
        sent, received = side_by_side(
            [partial(_only, getattr(self, side), visible, folder and folder / side) for side in _SIDES]
        )
        return replace(self, sent=sent, received=received, visible=visible)

    def stored_only(self, folder: Path) -> "Graph":
        """The graph that `only` wrote there."""
        kinds = {f".{name}": column.dtype for name, column in self.sent._asdict().items()}
        sent, received = (
            Lists(*(read_array(folder / (side + name), kind) for name, kind in kinds.items()))
            for side in _SIDES
        )
        return replace(self, sent=sent, received=received, visible=read_array(folder / "visible", bool))

    def lowest_draws(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of the rows that a mask marks, by draw and then by row."""
        marked, share = int(np.count_nonzero(rows)), 1.2
        while True:
            bound = np.uint32(min(share * (count + 100) / max(marked, 1), 1) * (2**32 - 1))
            found, draws = [], []
            for block in blocks(len(rows)):
                low = np.flatnonzero(self.draw[block] <= bound)
                low = low[rows[self.row[block][low]]]
                found.append(self.row[block][low].astype(np.int64))
                draws.append(self.draw[block][low])
            if len(chosen := np.concatenate(found)) >= min(count, marked):
                return chosen[np.lexsort((chosen, np.concatenate(draws)))[:count]]
            share *= 4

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
        first = start + int(self.draw[start : position + 1].searchsorted(self.draw[position]))
        return first if self.visible is None else first + int(self.visible[first : position + 1].argmax())

    def between(self, sender: int, receiver: int, horizon: int) -> np.ndarray:
        """Every payment from one account to another, read from the shorter of their two lists."""
        out, into = self.sent.span(sender, horizon), self.received.span(receiver, horizon)
        if out.stop - out.start <= into.stop - into.start:
            return self.sent.positions[out][self.sent.others[out] == receiver]
        return self.received.positions[into][self.received.others[into] == sender]

    def between_each(
        self, pairs: list[tuple[int, int]], horizon: int, but: list[int]
    ) -> tuple[np.ndarray, list[int]]:
        """`between` for each pair in one array, and each one's bounds. `but` is sorted, and left out."""
        ends, skipped = np.array(pairs, np.int64), np.array(but, np.int64)
        found, bounds = _between_each(ends, horizon, skipped, *self.sent[:3], *self.received[:3])
        return found, bounds.tolist()

    def counts(self, accounts: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """How many transfers each account has sent, and how many it has received."""
        sent, received = accounts.astype(np.int64), accounts.astype(np.int64)
        cut = horizon < len(self.time)
        _count_before(sent, cut, horizon, self.sent.starts, self.sent.positions)
        _count_before(received, cut, horizon, self.received.starts, self.received.positions)
        return sent, received

    def transfer(self, at: int) -> Transfer:
        paid, received, form = (
            each.names[each.codes.item(at)]
            for each in (self.currency, self.receiving_currency, self.payment_format)
        )
        numbers = [each.item(at) for each in (self.time, self.sender, self.receiver, self.amount)]
        return Transfer._make(
            (at, *numbers, paid, self.amount_received(slice(at, at + 1)).item(), received, form)
        )

    def transfers(self, positions: np.ndarray) -> list[Transfer]:
        def names(category: Category) -> list[str]:
            return [category.names[code] for code in category.codes[positions].tolist()]

        numbers = (self.time, self.sender, self.receiver, self.amount)
        columns = (
            positions.tolist(),
            *(column[positions].tolist() for column in numbers),
            names(self.currency),
            self.amount_received(positions).tolist(),
            names(self.receiving_currency),
            names(self.payment_format),
        )
        # What `Transfer._make` does, without a Python call for each.
        return list(map(tuple.__new__, repeat(Transfer), zip(*columns, strict=True)))


@inner
def first_from(positions: np.ndarray, low: int, high: int, position: int) -> int:
    """A bisection. Numba takes seconds to compile `searchsorted`."""
    while low < high:
        middle = (low + high) // 2
        if positions[middle] < position:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _count_before(
    accounts: np.ndarray, cut: bool, horizon: int, starts: np.ndarray, positions: np.ndarray
) -> None:
    """Put in each account's place how many of its transfers lie before the horizon, if that may `cut` any."""
    for at in range(len(accounts)):
        first, last = np.int64(starts[accounts[at]]), np.int64(starts[accounts[at] + 1])
        if cut and last > first and positions[last - 1] >= horizon:
            last = first_from(positions, first, last, horizon)
        accounts[at] = last - first


@compiled
def _between_each(
    pairs: np.ndarray, horizon: int, skipped: np.ndarray, sent_starts: np.ndarray, sent: np.ndarray,
    sent_to: np.ndarray, received_starts: np.ndarray, received: np.ndarray, received_from: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    found, bounds = [0][:0], np.empty(len(pairs) + 1, np.int64)
    bounds[0] = 0
    for at in range(len(pairs)):
        payer, payee = pairs[at, 0], pairs[at, 1]
        first, last, positions, others, other = (
            sent_starts[payer],
            sent_starts[payer + 1],
            sent,
            sent_to,
            payee,
        )
        if last - first > received_starts[payee + 1] - received_starts[payee]:
            first, last = received_starts[payee], received_starts[payee + 1]
            positions, others, other = received, received_from, payer
        for index in range(first, last):
            position = positions[index]
            if position >= horizon:
                break
            if others[index] == other:
                place = first_from(skipped, 0, len(skipped), position)
                if place == len(skipped) or skipped[place] != position:
                    found.append(position)
        bounds[at + 1] = len(found)
    return np.array(found), bounds


def _only(lists: Lists, visible: np.ndarray, stem: Path | None) -> Lists:
    size, done = int(np.count_nonzero(visible)), 0
    starts, *columns = (
        new_array(stem and stem.with_suffix(f".{name}"), len(each) if name == "starts" else size, each.dtype)
        for name, each in lists._asdict().items()
    )
    starts[:] = size
    for block in blocks(len(lists.positions)):
        accounts = slice(*lists.starts.searchsorted([block.start, block.stop]))
        parts = (each[block] for each in lists[1:])
        done = _copy_visible(
            visible, lists.starts[accounts] - block.start, *parts, starts[accounts], *columns, done
        )
    for each in (starts, *columns):
        each.flags.writeable = False
    return Lists(starts, *columns)


@kernel
def _copy_visible(
    visible: np.ndarray, starts: np.ndarray, positions: np.ndarray, others: np.ndarray, formats: np.ndarray,
    new_starts: np.ndarray, new_positions: np.ndarray, new_others: np.ndarray, new_formats: np.ndarray,
    done: int,
) -> int:  # fmt: skip
    account = 0
    for at in range(len(positions)):
        prefetch(visible, positions, at, 1)
        while account < len(starts) and starts[account] == at:
            new_starts[account] = done
            account += 1
        if visible[positions[at]]:
            new_positions[done], new_others[done], new_formats[done] = positions[at], others[at], formats[at]
            done += 1
    return done

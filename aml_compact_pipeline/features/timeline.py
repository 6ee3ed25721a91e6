"""Transfers in the order that features see them: by time, ties by row."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.features.pairs import link_pairs, number_pairs

OUT, IN = 0, 1
SIDES = ("out", "in")
# The sender and the receiver, as stored columns name them.
ROLES = ("source", "target")

Columns = dict[str, np.ndarray]

LARGEST_FEATURE = float(np.finfo(np.float32).max)
# Sums, in dollars too, must fit float32.
LARGEST_AMOUNT = 1e24
# Positions are int32, and the window graph holds each pair twice.
MOST_TRANSFERS = 2**30 - 1


class Wanted(NamedTuple):
    """The positions whose features are asked for."""

    given: np.ndarray
    """In the order of the output."""
    at: np.ndarray
    to: np.ndarray
    """The same ascending, and each one's place in the output."""

    @classmethod
    def in_order(cls, at: np.ndarray) -> "Wanted":
        return cls(at, at, np.arange(len(at), dtype=np.int32))

    def parts(self, count: int) -> list["Wanted"]:
        """Stretches of time, which write to one output."""
        pieces = zip(np.array_split(self.at, count), np.array_split(self.to, count), strict=True)
        return [Wanted(self.given, at, to) for at, to in pieces]


class Window(NamedTuple):
    """`Wanted` positions, which end before `hi` and look back `ticks`, the first as far as `start`."""

    start: int
    hi: int
    ticks: int
    given: np.ndarray
    at: np.ndarray
    to: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.given)

    def of(self, values: np.ndarray) -> np.ndarray:
        return values[self.given]


def ticks_in(hours: float, per_second: int) -> int:
    return max(1, round(hours * 3600 * per_second))


@dataclass(frozen=True)
class Timeline:
    """Every array is indexed by a transfer's position in time."""

    row: np.ndarray
    time: np.ndarray
    """Ticks since the first transfer."""
    per_second: int
    sender: np.ndarray
    receiver: np.ndarray
    accounts: int
    amount: np.ndarray
    dollars: np.ndarray
    pair: np.ndarray
    pairs: int
    previous: np.ndarray
    following: np.ndarray
    """The neighbouring transfers on the same pair of accounts."""
    first_payment: np.ndarray
    """Whether it is the first on its pair in the whole ledger."""

    @classmethod
    def of(
        cls,
        sender: np.ndarray,
        receiver: np.ndarray,
        time: np.ndarray,
        per_second: int,
        amount: np.ndarray,
        dollars: np.ndarray | None = None,
    ) -> "Timeline":
        """Sort rows whose accounts are codes from 0 and whose times are whole ticks."""
        _check_limits(time, amount)
        row = np.argsort(time, kind="stable").astype(np.int32)
        columns = (time, sender, receiver, amount, *([] if dollars is None else [dollars]))
        time, sender, receiver, *amounts = side_by_side([partial(each.take, row) for each in columns])
        time -= time[:1].copy()
        sender, receiver = (codes.astype(np.int32, copy=False) for codes in (sender, receiver))
        return cls.in_order(row, time, per_second, sender, receiver, amounts[0], amounts[-1])

    @classmethod
    def in_order(
        cls,
        row: np.ndarray,
        time: np.ndarray,
        per_second: int,
        sender: np.ndarray,
        receiver: np.ndarray,
        amount: np.ndarray,
        dollars: np.ndarray,
        new_pair: np.ndarray | bool = True,
    ) -> "Timeline":
        """From sorted rows. Where the ledger begins before them, `new_pair` says what it has not seen."""
        accounts = int(max(sender.max(initial=0), receiver.max(initial=0))) + 1
        pair, pairs = number_pairs(sender, receiver)
        previous, following = link_pairs(pair, pairs)
        first = (previous < 0) & new_pair
        return cls(
            row, time, per_second, sender, receiver, accounts, amount, dollars, pair, pairs, previous,
            following, first,
        )  # fmt: skip

    def window(self, wanted: Wanted, hours: float) -> Window:
        ticks, at = ticks_in(hours, self.per_second), wanted.at
        if not len(at):
            return Window(0, 0, ticks, *wanted)
        return Window(int(self.time.searchsorted(self.time[at[0]] - ticks)), int(at[-1]) + 1, ticks, *wanted)

    def owner(self, side: int) -> np.ndarray:
        """The account for which each transfer is outgoing, or incoming."""
        return self.sender if side == OUT else self.receiver


def _check_limits(time: np.ndarray, amount: np.ndarray) -> None:
    if len(time) > MOST_TRANSFERS:
        raise UserError(f"Graph features take at most {MOST_TRANSFERS:,} transfers. Use a shorter period.")
    if len(time) and int(time.max()) - int(time.min()) >= 2**62:
        raise UserError("The times span too long for their precision. Correct them, or use microseconds.")
    if len(bad := np.flatnonzero(~(np.abs(amount) <= LARGEST_AMOUNT))):
        raise UserError(
            f"The amount in row {bad[0]:,} (counting from 0) is {amount[bad[0]]}. "
            f"Amounts must be numbers within ±{LARGEST_AMOUNT:g}: correct or drop that row."
        )

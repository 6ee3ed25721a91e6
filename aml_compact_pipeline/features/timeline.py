"""Transfers in the order that features see them: by time, ties by row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.errors import UserError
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


class Window(NamedTuple):
    """Positions `lo` to `hi` of a timeline, which look back `ticks`, the first as far as `start`."""

    start: int
    lo: int
    hi: int
    ticks: int

    @property
    def rows(self) -> int:
        return self.hi - self.lo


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
        sender, receiver = (codes[row].astype(np.int32, copy=False) for codes in (sender, receiver))
        accounts = int(max(sender.max(initial=0), receiver.max(initial=0))) + 1
        time, amount = time[row], amount[row]
        time -= time[:1].copy()
        dollars = amount if dollars is None else dollars[row]
        pair = number_pairs(sender, receiver, accounts)
        pairs = int(pair.max(initial=0)) + 2
        links = link_pairs(pair, pairs)
        return cls(row, time, per_second, sender, receiver, accounts, amount, dollars, pair, pairs, *links)

    def window(self, lo: int, hi: int, hours: float) -> Window:
        ticks = max(1, round(hours * 3600 * self.per_second))
        start = int(np.searchsorted(self.time, self.time[lo] - ticks)) if lo < hi else lo
        return Window(start, lo, hi, ticks)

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

"""Finding the two bookings, or legs, of a payment between two own accounts."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.mapped import unload
from aml_compact_pipeline.sources.bank.bookings import Bookings, where
from aml_compact_pipeline.sources.bank.columns import Columns, alike, frame, spooled, tally
from aml_compact_pipeline.sources.bank.tables import pick, positions_in
from aml_compact_pipeline.sources.times import DAY

# A payment made before a long weekend may be credited after it.
_REACH = 7 * DAY
_ENDS, _MONEY = ["payer", "payee"], ["amount", "currency"]
# An IBAN ends in its account's number.
_LAST_DIGITS = 6

_Test = Callable[[pd.DataFrame, pd.DataFrame], pd.Series]
"""Which pairs hold, given their debits and their credits."""


def join_legs(
    bookings: Bookings, paths: list[Path], doubtful: str, scratch: Path | None = None
) -> np.ndarray:
    """A row for each payment that was booked twice, with the positions of its debit and its credit."""
    legs = _Legs(bookings, scratch)
    for pairs in legs.certain():
        legs.join(pairs)
    for how, pairs in legs.doubtful() if doubtful != "separate" else ():
        if len(pairs) and doubtful == "refuse":
            raise UserError(
                f"Debits and credits that may be two legs of one payment, but {how}: {len(pairs):,} pairs, "
                f"the first at {where(bookings.rows, pairs[pairs[:, 0].argmin()], paths)}. Correct them, or "
                'say under [bookings] what they are: doubtful_legs = "join" for one payment, or "separate".'
            )
        legs.join(pairs)
    return np.concatenate(legs.pairs)


class _Legs:
    """Each search sees only the bookings that the earlier ones left `free`."""

    def __init__(self, bookings: Bookings, scratch: Path | None) -> None:
        rows, self.numbers, self.scratch = bookings.rows, bookings.numbers, scratch
        time, debit, account, other = (rows[name] for name in ("time", "debit", "account", "counterparty"))
        self.elsewhere = pc.binary_length(bookings.banks).to_numpy() > 0
        self.own = tally(account, len(self.numbers)) > 0
        self.free, self.internal = np.ones(len(time), bool), self.own[other]
        self.pairs: list[np.ndarray] = []
        # A credit of the first week may have its debit before the export, and a debit of the last likewise.
        start, end = time.min() + _REACH, time.max() - _REACH
        derived = {
            "payer": lambda at: np.where(debit[at], account[at], other[at]),
            "payee": lambda at: np.where(debit[at], other[at], account[at]),
            "at_an_end": lambda at: np.where(debit[at], time[at] >= end, time[at] <= start),
        }
        self.rows = {name: rows[name] for name in ("time", "debit", "amount", "counterparty")}
        self.rows |= {name: spooled(len(time), values, scratch) for name, values in derived.items()}
        absent = np.broadcast_to(np.int32(-1), len(time))
        self.rows |= {"currency": rows.get("currency", absent), "id": rows.get("payment_id", absent)}
        self.rows["value"] = rows.get("value", rows["amount"])
        self.with_id, self.to_itself = self.rows["id"] >= 0, account == other

    def join(self, pairs: np.ndarray) -> None:
        self.pairs.append(pairs)
        self.free[pairs.ravel()] = False

    def certain(self) -> Iterator[np.ndarray]:
        def agree(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
            names_to, names_by = debit["payee"] == credit["payee"], debit["payer"] == credit["payer"]
            unopposed = (names_to | (debit["payee"] < 0)) & (names_by | (credit["payer"] < 0))
            return (names_to & names_by) | (_alike(debit, credit) & unopposed)

        def one_id(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
            return (debit["id"] < 0) | (credit["id"] < 0)

        def exchanged(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
            return one_id(debit, credit) & (debit["currency"] != credit["currency"])

        # An id such as NOTPROVIDED recurs, so it too needs the same ends and money.
        yield self._pairs(self.internal & self.with_id, ["id", *_ENDS, *_MONEY], np.inf)
        yield self._pairs(self._alone_with_an_id(), ["id"], np.inf, agree)
        # Some systems give a booking's own account as the counterparty of cash or a fee.
        lone = self.internal & ~self.to_itself
        yield self._pairs(lone & ~self.with_id, [*_ENDS, *_MONEY])
        yield self._pairs(self.to_itself & ~self.with_id, [*_ENDS, *_MONEY], DAY - 1)
        yield self._pairs(lone & ~self.with_id, [*_ENDS, "value"])
        # What is left may have an id on one leg only, or be an exchange of currencies.
        yield self._pairs(lone, [*_ENDS, *_MONEY], test=one_id)
        yield self._pairs(lone, _ENDS, test=exchanged)

    def doubtful(self) -> Iterator[tuple[str, np.ndarray]]:
        def inside(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
            return ~(debit["at_an_end"] & credit["at_an_end"])

        def unexplained(lone: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
            return ~lone["at_an_end"] | (other["counterparty"] < 0)

        lone, unnamed = self.internal & ~self.to_itself, "do not name each other's account"
        yield "differ in payment_id", self._pairs(lone, [*_ENDS, *_MONEY])
        yield "differ in amount", self._pairs(lone, _ENDS)
        yield "lie more than a week apart", self._pairs(lone, [*_ENDS, *_MONEY], np.inf, inside)
        yield unnamed, self._pairs(self._alone_with_an_id(), ["id"], np.inf, _alike)
        yield "spell the accounts differently", self._by_last_digits()
        for end, side, test in (
            ("payee", self.rows["debit"], unexplained),
            ("payer", ~self.rows["debit"], lambda debit, credit: unexplained(credit, debit)),
        ):
            named = tally(self.rows[end], len(self.numbers), self.free & lone & side) > 0
            others = ~self.internal & ~side & named[self.rows[end]]
            yield unnamed, self._pairs(lone & side | others, [end, *_MONEY], test=test)

    def _by_last_digits(self) -> np.ndarray:
        """Among the bookings whose counterparty ends as an own account does, with those digits for ends."""
        digits, own = pc.replace_substring_regex(self.numbers, r"\D", ""), np.flatnonzero(self.own)
        tails = pc.utf8_slice_codeunits(pc.utf8_lpad(digits, _LAST_DIGITS, "0"), -_LAST_DIGITS)
        codes = tails.dictionary_encode().indices.to_numpy()
        like_own = np.isin(codes, codes[own]) & (pc.binary_length(digits).to_numpy() >= _LAST_DIGITS)
        if self.elsewhere.any():
            like_own &= ~(self.elsewhere & (positions_in(self.numbers, self.numbers.take(own)) >= 0))
        chosen = pick(like_own, self.rows["counterparty"], False) | self.internal

        def ending(accounts: np.ndarray) -> np.ndarray:
            return spooled(len(accounts), lambda at: codes[accounts[at]], self.scratch)

        rows = self.rows | {end: ending(self.rows[end]) for end in _ENDS}
        return self._pairs(chosen & (rows["payer"] != rows["payee"]), [*_ENDS, *_MONEY], rows=rows)

    def _alone_with_an_id(self) -> np.ndarray:
        ids = self.rows["id"]
        return self.with_id & (tally(ids, int(ids.max()) + 1, self.free) == 2)[ids]

    def _pairs(
        self,
        chosen: np.ndarray,
        keys: list[str],
        reach: float = _REACH,
        test: _Test | None = None,
        rows: Columns | None = None,
    ) -> np.ndarray:
        rows, found = rows or self.rows, [np.empty((0, 2), np.int64)]
        for at in alike([rows[key] for key in keys], self.free & chosen):
            pairs = _in_turn(frame(rows, at, ["time", "debit", *keys]), keys, reach)
            if test:
                pairs = pairs[test(*(frame(rows, side).reset_index(drop=True) for side in pairs.T))]
            found.append(pairs)
        unload()
        return np.concatenate(found)


def _alike(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
    return (debit["amount"] == credit["amount"]) & (debit["payer"] != credit["payee"])


def _in_turn(legs: pd.DataFrame, keys: list[str], reach: float) -> np.ndarray:
    """Among legs with equal keys, each takes the earliest of the other side that is free and within reach.

    That joins as many as can be joined, also where equal payments follow each other from day to day.
    """
    group = legs.groupby(keys, sort=False).ngroup().to_numpy()
    debits = np.bincount(group, legs["debit"])
    two_sided = ((debits > 0) & (debits < np.bincount(group)))[group]
    legs = legs[["time", "debit"]].assign(group=group)[two_sided].sort_values(["group", "time"])
    waiting: deque[tuple[int, int, bool, int]] = deque()
    pairs = []
    for row, time, debit, group in legs.itertuples(name=None):
        while waiting and (waiting[0][3] != group or time - waiting[0][1] > reach):
            waiting.popleft()
        if waiting and waiting[0][2] != debit:
            other = waiting.popleft()[0]
            pairs.append((row, other) if debit else (other, row))
        else:
            waiting.append((row, time, debit, group))
    return np.array(pairs, np.int64).reshape(-1, 2)

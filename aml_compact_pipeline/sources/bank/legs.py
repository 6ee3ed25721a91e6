"""Finding the two bookings, or legs, of a payment between two own accounts."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sources.bank.bookings import Bookings, where
from aml_compact_pipeline.sources.bank.tables import pick, positions_in
from aml_compact_pipeline.sources.times import DAY

# A payment made before a long weekend may be credited after it.
_REACH = 7 * DAY
_ENDS, _MONEY = ["payer", "payee"], ["amount", "currency"]
# An IBAN ends in its account's number.
_LAST_DIGITS = 6


def join_legs(bookings: Bookings, paths: list[Path], doubtful: str) -> np.ndarray:
    """A row for each payment that was booked twice, with the positions of its debit and its credit."""
    legs = _Legs(bookings)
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

    def __init__(self, bookings: Bookings) -> None:
        rows, self.numbers = bookings.rows, bookings.numbers
        self.elsewhere = pc.binary_length(bookings.banks).to_numpy() > 0
        self.own = rows["account"].unique()
        self.pairs: list[np.ndarray] = []
        self.free = rows[["time", "debit", "amount", "counterparty"]].assign(
            currency=rows.get("currency", 0),
            value=rows.get("value", rows["amount"]),
            id=rows.get("payment_id", -1),
            payer=rows["account"].where(rows["debit"], rows["counterparty"]),
            payee=rows["counterparty"].where(rows["debit"], rows["account"]),
            internal=rows["counterparty"].isin(self.own),
        )
        # A credit of the first week may have its debit before the export, and a debit of the last likewise.
        start, end = rows["time"].min() + _REACH, rows["time"].max() - _REACH
        self.free["at_an_end"] = np.where(rows["debit"], rows["time"] >= end, rows["time"] <= start)

    def join(self, pairs: np.ndarray) -> None:
        self.pairs.append(pairs)
        self.free = self.free.drop(pairs.ravel()) if len(pairs) else self.free

    def certain(self) -> Iterator[np.ndarray]:
        # An id such as NOTPROVIDED recurs, so it too needs the same ends and money.
        yield _in_turn(self.free.query("internal and id >= 0"), ["id", *_ENDS, *_MONEY], np.inf)
        pairs, debit, credit = self._alone_with_an_id()
        names_to, names_by = debit["payee"] == credit["payee"], debit["payer"] == credit["payer"]
        unopposed = (names_to | (debit["payee"] < 0)) & (names_by | (credit["payer"] < 0))
        yield pairs[(names_to & names_by) | (_alike(debit, credit) & unopposed)]
        yield _in_turn(self._lone().query("id < 0"), [*_ENDS, *_MONEY])
        yield _in_turn(self.free.query("payer == payee and id < 0"), [*_ENDS, *_MONEY], DAY - 1)
        yield _in_turn(self._lone().query("id < 0"), [*_ENDS, "value"])
        # What is left may have an id on one leg only, or be an exchange of currencies.
        for money in (_MONEY, []):
            pairs, debit, credit = self._sides(_in_turn(self._lone(), [*_ENDS, *money]))
            one_id = (debit["id"] < 0) | (credit["id"] < 0)
            yield pairs[one_id & (bool(money) | (debit["currency"] != credit["currency"]))]

    def doubtful(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "differ in payment_id", _in_turn(self._lone(), [*_ENDS, *_MONEY])
        yield "differ in amount", _in_turn(self._lone(), _ENDS)
        pairs, debit, credit = self._sides(_in_turn(self._lone(), [*_ENDS, *_MONEY], np.inf))
        yield "lie more than a week apart", pairs[~(debit["at_an_end"] & credit["at_an_end"])]
        pairs, debit, credit = self._alone_with_an_id()
        yield "do not name each other's account", pairs[_alike(debit, credit)]
        yield "spell the accounts differently", _in_turn(self._by_last_digits(), [*_ENDS, *_MONEY])
        for end, is_debit in (("payee", True), ("payer", False)):
            lone, free = self._lone().query(f"debit == {is_debit}"), self.free
            others = free[~free["internal"] & (free["debit"] != is_debit) & free[end].isin(lone[end])]
            pairs, *sides = self._sides(_in_turn(pd.concat([lone, others]), [end, *_MONEY]))
            lone, other = sides if is_debit else sides[::-1]
            yield "do not name each other's account", pairs[~lone["at_an_end"] | (other["counterparty"] < 0)]

    def _by_last_digits(self) -> pd.DataFrame:
        """The bookings whose counterparty ends as an own account does, with those digits for their ends."""
        digits = pc.replace_substring_regex(self.numbers, r"\D", "")
        tails = pc.utf8_slice_codeunits(pc.utf8_lpad(digits, _LAST_DIGITS, "0"), -_LAST_DIGITS)
        codes, free = tails.dictionary_encode().indices.to_numpy(), self.free
        like_own = np.isin(codes, codes[self.own]) & (pc.binary_length(digits).to_numpy() >= _LAST_DIGITS)
        like_own &= ~(self.elsewhere & (positions_in(self.numbers, self.numbers.take(self.own)) >= 0))
        free = free[pick(like_own, free["counterparty"].to_numpy(), False) | free["internal"]]
        return free.assign(**{end: codes[free[end]] for end in _ENDS}).query("payer != payee")

    def _lone(self) -> pd.DataFrame:
        """Some systems give a booking's own account as the counterparty of cash or a fee."""
        return self.free.query("internal and payer != payee")

    def _sides(self, pairs: np.ndarray) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        debit, credit = (self.free.loc[side].reset_index(drop=True) for side in pairs.T)
        return pairs, debit, credit

    def _alone_with_an_id(self) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        ids = self.free["id"].to_numpy()
        twos = self.free[(ids >= 0) & (np.bincount(ids + 1)[ids + 1] == 2)]
        return self._sides(_in_turn(twos, ["id"], np.inf))


def _alike(debit: pd.DataFrame, credit: pd.DataFrame) -> pd.Series:
    return (debit["amount"] == credit["amount"]) & (debit["payer"] != credit["payee"])


def _in_turn(legs: pd.DataFrame, keys: list[str], reach: float = _REACH) -> np.ndarray:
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

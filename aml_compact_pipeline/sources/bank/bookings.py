"""Streaming the files of bookings into mapped columns of numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.mapped import Spool, blocks
from aml_compact_pipeline.core.sheets.cells import Cells, mask, read_flags
from aml_compact_pipeline.core.threads import read_ahead
from aml_compact_pipeline.sources.bank.amounts import Amounts
from aml_compact_pipeline.sources.bank.columns import (
    Columns,
    Ids,
    alike,
    frame,
    recode,
    spooled,
    tally,
    without,
)
from aml_compact_pipeline.sources.bank.tables import OpenTable, open_table, read_ids, row_ids
from aml_compact_pipeline.sources.codes import Categories, Codebook, bank_codes
from aml_compact_pipeline.sources.kept_rows import ignored_statuses, no_rows
from aml_compact_pipeline.sources.mapping import NO_LABEL, SHOW, Mapping
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import DAY, Clock, find_date_order
from aml_compact_pipeline.sources.transfers import whole_time

# Fewer rows may be equal by chance.
_OVERLAP_PLAIN_FROM, _DOUBLED_PLAIN_FROM = 3, 5
# What systems write where cash or a fee has no counterparty.
_NO_ONE = r"^(?:[0-]+|9{6,}|cash|atm|fees?|unknown|nonref|not ?(?:provided|available|applicable))$"


@dataclass(frozen=True)
class Bookings:
    rows: Columns
    """`file`, `line`, `time`, `account`, `counterparty`, `debit`, `amount` and any `value` without their
    signs, and a column of codes for each other role. A blank counterparty or id is -1."""
    numbers: pa.Array
    """Of the accounts, by code."""
    banks: pa.Array
    """Likewise. It is "" for the bank's own accounts, and where the files name no bank."""
    ids: pa.Array
    """By the code in `id` and `reverses`. Some codes are not in use."""
    categories: dict[str, Categories]
    notes: list[str]
    warnings: list[str]
    left_out: int
    repeated: int
    midnights: set[int]
    """As a `Clock` has them."""


class BookingReader:
    """Keeps only numbers and ids: in files in `scratch`, or else in memory."""

    def __init__(self, mapping: Mapping, settings: SourceSettings, scratch: Path | None = None) -> None:
        assert mapping.bookings
        self._table, self._meanings, self._settings = mapping.bookings, mapping.labels.meanings(), settings
        self._directions = mapping.directions.meanings()
        self._parts: defaultdict[str, Spool] = defaultdict(partial(Spool, scratch))
        roles = ("account", "counterparty", *["counterparty_bank"] * bool(self._table.counterparty_bank))
        self._books = {role: Codebook(self._parts[role].append) for role in roles}
        self._ids = dict.fromkeys(("id", "reverses"), Ids(scratch)) | {"payment_id": Ids(scratch)}
        self._categories: defaultdict[str, Categories] = defaultdict(Categories)
        self._seen: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self._midnights: set[int] = set()
        self._spans: dict[int, tuple[int, int]] = {}

    def read(self, paths: list[Path]) -> Bookings:
        for number, path in enumerate(progress(paths, "Reading bookings")):
            self._read_file(number, open_table(path, "bookings", self._table, self._settings))
        if not self._spans:
            raise no_rows("[bookings]", self._seen["left_out"])
        texts = {role: self._books.pop(role).finish()[1] for role in list(self._books)}
        columns = {name: spool.finish(writable=True) for name, spool in self._parts.items()}
        numbers = self._number_accounts(columns["counterparty"], texts["account"], texts["counterparty"])
        self._ids["payment_id"].finish(*(columns[role] for role in columns.keys() & {"payment_id"}))
        ids = self._ids["id"].finish(*(columns[role] for role in columns.keys() & {"id", "reverses"}))
        banks = pa.repeat("", len(numbers))
        if "counterparty_bank" in columns:
            numbers, banks = _at_their_banks(
                columns, numbers, len(texts["account"]), texts["counterparty_bank"]
            )
        rows = _once(columns, list(self._spans.values()), paths, self._table.repeats)
        said = list(self._notes), list(self._warnings)
        counts = self._seen["left_out"], len(columns["line"]) - len(rows["line"])
        return Bookings(rows, numbers, banks, ids, dict(self._categories), *said, *counts, self._midnights)

    def _number_accounts(self, counterparty: np.ndarray, own: pa.Array, others: pa.Array) -> pa.Array:
        """Give counterparties codes among all accounts, of which the bank's own come first."""
        both = pa.concat_arrays([own, others]).dictionary_encode()
        codes = both.indices.to_numpy()[len(own) :]
        no_one = mask(pc.match_substring_regex(others, _NO_ONE, ignore_case=True)) & (codes >= len(own))
        if unnamed := tally(counterparty, len(others))[:-1][no_one].sum():
            self._notes[f"Counterparties such as CASH or 0000 were read as none: {unnamed:,}."] = None
        recode(counterparty, np.where(no_one | mask(pc.equal(others, "")), -1, codes))
        return both.dictionary

    def _read_file(self, number: int, table: OpenTable) -> None:
        """Each file may have been saved by another program, so each has its own form of dates and numbers."""
        sheet, positions = table.sheet, table.positions
        dates = positions.get("date", positions.get("time", 0))
        date_order = cache(lambda: find_date_order(sheet.column(dates)))
        clock = Clock(self._settings, date_order, self._seen, self._midnights)
        self._warnings |= dict.fromkeys(ignored_statuses(sheet, positions.values(), "bookings"))
        amounts = Amounts(table, self._directions, self._settings)
        with (
            closing(table.batches()) as batches,
            closing(read_ahead((batch, amounts.read(batch)) for batch in batches)) as read,
        ):
            for batch, values in read:
                lines, time = batch["account"].lines, clock.read(whole_time(batch))
                values |= {"file": np.full(len(lines), number, np.int32), "line": lines.astype(np.int32)}
                for name, column in (values | {"time": time} | dict(self._codes(batch))).items():
                    self._parts[name].append(column)
                start, end = self._spans.get(number, time[[0, 0]])
                self._spans[number] = min(start, time.min()), max(end, time.max())
        amounts.check()
        self._seen["left_out"] += sheet.tally["left_out"]
        self._notes |= dict.fromkeys(clock.notes())
        if amounts.mark == "comma":
            self._notes["Numbers were read with a decimal comma."] = None
        if table.may_be_cut():
            self._notes[f"Bookings file {number + 1} has no last line end. Check that it is not cut off."] = (
                None
            )

    def _codes(self, batch: dict[str, Cells]) -> Iterator[tuple[str, np.ndarray]]:
        """Accounts and banks wait in their codebooks, where a blank is the empty text."""
        self._books["account"].add(read_ids(batch["account"], self._settings))
        others = batch.get("counterparty", batch["account"])
        named, numbers = ~others.blank() & ("counterparty" in batch), pa.repeat("", len(others.lines))
        if named.any():
            numbers = pc.replace_with_mask(numbers, named, read_ids(others.where(named), self._settings))
        self._books["counterparty"].add(numbers)
        for role, cells in batch.items():
            if role in self._ids:
                yield role, self._ids[role].add(row_ids(cells), ~cells.blank())
            elif role == "counterparty_bank":
                # A BIC names a bank's head office with or without its XXX.
                text = pc.replace_substring_regex(pc.utf8_upper(cells.text), r"^(\w{8})XXX$", r"\1")
                self._books[role].add(pc.if_else(cells.blank(), "", bank_codes(replace(cells, text=text))))
            elif role == "label":
                yield role, read_flags(cells, self._meanings, NO_LABEL)
            elif role in ("currency", "payment_format") or role.startswith(SHOW):
                yield role, self._categories[role].read(cells)


def _at_their_banks(
    columns: Columns, numbers: pa.Array, own: int, banks: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """Give a counterparty at another bank a code of its own, and return the number and bank of every code.

    No file says which bank is the user's. It is any at which most payments that name an own account's number
    are answered by a booking on that account, with the same bank or the same amount.
    """
    other, bank = columns["counterparty"], columns["counterparty_bank"]
    recode(bank, np.where(mask(pc.equal(banks, "")), -1, np.arange(len(banks))))
    like_own = (other >= 0) & (other < own)
    votes = -tally(bank, len(banks), like_own)
    keys = ["account", "counterparty", "debit"]
    # Whichever way round, two accounts have one key.
    for at in alike([columns["account"] ^ other], like_own):
        rows = frame(columns, at, [*keys, "counterparty_bank", "amount"])
        mirrors = rows.assign(
            account=rows["counterparty"], counterparty=rows["account"], debit=~rows["debit"]
        )
        answered = np.zeros(len(at), bool)
        for same in ("counterparty_bank", "amount"):
            found, sought = (pd.MultiIndex.from_frame(each[[*keys, same]]) for each in (rows, mirrors))
            answered |= sought.isin(found)
        votes += 2 * tally(rows["counterparty_bank"].to_numpy(), len(banks), answered)
    is_ours, pairs = np.append(votes[:-1] > 0, True), pd.Index([], np.int64)
    for block in blocks(len(other)):
        outside = (other[block] >= 0) & ~is_ours[bank[block]]
        pair = other[block][outside].astype(np.int64) << 32 | bank[block][outside]
        pairs = pairs.append(pd.Index(pd.unique(pair[pairs.get_indexer(pair) < 0])))
        other[block][outside] = len(numbers) + pairs.get_indexer(pair)
    del columns["counterparty_bank"]
    at_bank = pairs.to_numpy()
    named = [pa.repeat("", len(numbers)), banks.take(at_bank & 0xFFFFFFFF).cast(pa.string())]
    return pa.concat_arrays([numbers, numbers.take(at_bank >> 32)]), pa.concat_arrays(named)


def where(rows: Columns, at: Iterable[int], paths: list[Path]) -> str:
    return " and ".join(f"{paths[rows['file'][row]].name}, line {rows['line'][row]}" for row in at)


def _once(rows: Columns, spans: list[tuple[int, int]], paths: list[Path], repeats: str) -> Columns:
    """Without the rows that a later file has too. Equal rows within one file are separate payments.

    `spans` has each file's first and last time.
    """
    # A label or a description may have been filled in between two exports, and a value worked out again.
    keys = [
        name for name in rows if name not in ("file", "line", "label", "value") and not name.startswith(SHOW)
    ]
    if repeats != "keep":
        rows = without(rows, _copies(rows, keys, spans, paths, repeats))
    if "id" in rows:
        _refuse_repeated_ids(rows, paths)
    elif repeats != "keep":
        _refuse_doubled_days(rows, keys, paths)
    return rows


def _copies(
    rows: Columns, keys: list[str], spans: list[tuple[int, int]], paths: list[Path], repeats: str
) -> np.ndarray:
    """Their positions. The booking that stays gets the highest of their labels."""
    (starts, ends), time = np.sort(spans, axis=0).T, rows["time"]
    shared = spooled(
        len(time), lambda at: starts.searchsorted(time[at], "right") - ends.searchsorted(time[at]) > 1
    )
    found, firsts, twice = [np.empty(0, np.int64)], [], 0
    for at in alike([rows[name] for name in keys], shared):
        part = frame(rows, at, ["file", *keys])
        part["nth"] = part.groupby(["file", *keys]).cumcount()
        booking = part.groupby([*keys, "nth"], sort=False).ngroup()
        if len(copies := booking[booking.duplicated(keep="last")]):
            found.append(copies.index.to_numpy())
            firsts.append(booking.index[booking == copies.iloc[0]][:2].tolist())
            twice += booking.duplicated(keep=False).sum()
            if "label" in rows:
                rows["label"][at] = frame(rows, at, ["label"])["label"].groupby(booking).transform("max")
    gone = np.concatenate(found)
    # Files plainly overlap if they agree on all the bookings of the time that they share, or on their ids.
    mirrored = twice == np.count_nonzero(shared) and len(gone) >= _OVERLAP_PLAIN_FROM
    named = "id" in rows and (rows["id"][gone] >= 0).all()
    if len(gone) and repeats == "refuse" and not (mirrored or named):
        raise UserError(
            f"Bookings that stand in two files: {len(gone):,}, the first at "
            f"{where(rows, min(firsts), paths)}. Say under [bookings] what "
            'they are: repeats = "drop" where the files overlap, or "keep" for equal payments.'
        )
    return gone


def _refuse_repeated_ids(rows: Columns, paths: list[Path]) -> None:
    """The two legs of a payment may share an id, so only a repeat on one account counts."""
    ids, keys = rows["id"], ["id", "account", "debit"]
    again = np.zeros(len(ids), bool)
    for at in alike([rows[name] for name in keys], ids >= 0):
        again[at] = frame(rows, at, keys).duplicated()
    if again.any():
        second = int(again.argmax())
        raise UserError(
            f"Bookings that repeat an earlier id: {again.sum():,}, the first at "
            f"{where(rows, [int((ids == ids[second]).argmax()), second], paths)}. Remove one of each, or "
            "take id out of [bookings] if it is not unique."
        )


def _refuse_doubled_days(rows: Columns, keys: list[str], paths: list[Path]) -> None:
    """Exports that overlap may have been joined into one file. Equal payments never fill a whole day."""
    time = rows["time"]
    start, twice, leads = time.min() // DAY, np.zeros(len(time), bool), np.zeros(len(time), bool)
    for at in alike([rows[name] for name in keys], ~twice):
        part = frame(rows, at, keys)
        twice[at], leads[at] = part.duplicated(keep=False), ~part.duplicated()
    day = spooled(len(time), lambda at: (time[at] // DAY - start).astype(np.int32))
    single, different = (tally(day, int(day.max()) + 1, each) for each in (~twice, twice & leads))
    doubled = ((single == 0) & (different >= _DOUBLED_PLAIN_FROM))[day]
    if doubled.any():
        at = np.flatnonzero(day == day[doubled.argmax()])
        part = frame(rows, at, keys)
        first = at[part.groupby(keys, sort=False).ngroup() == 0][:2]
        raise UserError(
            f"Every booking of some days stands twice: {doubled.sum():,} rows, the first at "
            f"{where(rows, first, paths)}. Remove the copies, or "
            'give each export as a file of its own. If they are equal payments, say repeats = "keep" under '
            "[bookings]."
        )

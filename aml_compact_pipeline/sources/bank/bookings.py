"""Streaming the files of bookings into one table of numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import Cells, mask, read_flags
from aml_compact_pipeline.sources.bank.amounts import Amounts
from aml_compact_pipeline.sources.bank.tables import OpenTable, open_table, pick, read_ids, row_ids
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
    rows: pd.DataFrame
    """`file`, `line`, `time`, `account`, `counterparty`, `debit`, `amount` and any `value` without their
    signs, and a column of codes for each other role. A blank counterparty or id is -1."""
    numbers: pa.Array
    """Of the accounts, by code."""
    banks: pa.Array
    """Likewise. It is "" for the bank's own accounts, and where the files name no bank."""
    ids: pa.Array
    """By the code in `id` and `reverses`."""
    categories: dict[str, Categories]
    notes: list[str]
    warnings: list[str]
    left_out: int
    repeated: int
    midnights: set[int]
    """As a `Clock` has them."""


class BookingReader:
    def __init__(self, mapping: Mapping, settings: SourceSettings) -> None:
        assert mapping.bookings
        self._table, self._meanings, self._settings = mapping.bookings, mapping.labels.meanings(), settings
        self._directions = mapping.directions.meanings()
        self._parts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._books = {
            role: Codebook() for role in ("accounts", "id", "reverses", "payment_id", "counterparty_bank")
        }
        self._categories: defaultdict[str, Categories] = defaultdict(Categories)
        self._seen: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self._midnights: set[int] = set()

    def read(self, paths: list[Path]) -> Bookings:
        for number, path in enumerate(progress(paths, "Reading bookings")):
            self._read_file(number, open_table(path, "bookings", self._table, self._settings))
        if not self._parts:
            raise no_rows("[bookings]", self._seen["left_out"])
        columns = {name: np.concatenate(self._parts.pop(name)) for name in list(self._parts)}
        codes, numbers = self._books["accounts"].finish()
        first = columns.pop("is_account")
        columns["account"] = codes[first]
        no_one = mask(pc.match_substring_regex(numbers, _NO_ONE, ignore_case=True))
        no_one[columns["account"]] = False
        others = codes[~first]
        if unnamed := np.count_nonzero(no_one[others]):
            self._notes[f"Counterparties such as CASH or 0000 were read as none: {unnamed:,}."] = None
        columns["counterparty"] = _spread(np.where(no_one[others], -1, others), columns["counterparty"])
        texts = dict.fromkeys(self._books, pa.array([], pa.large_string()))
        for role in self._books.keys() & columns.keys():
            codes, texts[role] = self._books.pop(role).finish()
            columns[role] = _spread(codes, columns[role])
        ids = texts["id"]
        if "reverses" in columns:
            both = pa.concat_arrays([ids, texts["reverses"]]).dictionary_encode()
            columns["reverses"] = pick(both.indices.to_numpy()[len(ids) :], columns["reverses"])
            ids = both.dictionary
        banks = pa.repeat("", len(numbers))
        if "counterparty_bank" in columns:
            numbers, banks = _at_their_banks(columns, numbers, texts["counterparty_bank"])
        rows = _once(pd.DataFrame(columns, copy=False), paths, self._table.repeats)
        said = list(self._notes), list(self._warnings)
        counts = self._seen["left_out"], len(columns["line"]) - len(rows)
        return Bookings(rows, numbers, banks, ids, dict(self._categories), *said, *counts, self._midnights)

    def _read_file(self, number: int, table: OpenTable) -> None:
        """Each file may have been saved by another program, so each has its own form of dates and numbers."""
        sheet, positions = table.sheet, table.positions
        dates = positions.get("date", positions.get("time", 0))
        date_order = cache(lambda: find_date_order(sheet.column(dates)))
        clock = Clock(self._settings, date_order, self._seen, self._midnights)
        self._warnings |= dict.fromkeys(ignored_statuses(sheet, positions.values(), "bookings"))
        amounts = Amounts(table, self._directions, self._settings)
        for batch in table.batches():
            lines, values = batch["account"].lines, amounts.read(batch)
            values |= {"file": np.full(len(lines), number, np.int32), "line": lines.astype(np.int32)}
            values["time"] = clock.read(whole_time(batch))
            for name, column in (values | self._codes(batch)).items():
                self._parts[name].append(column)
        amounts.check()
        self._seen["left_out"] += sheet.tally["left_out"]
        self._notes |= dict.fromkeys(clock.notes())
        if amounts.mark == "comma":
            self._notes["Numbers were read with a decimal comma."] = None
        if table.may_be_cut():
            self._notes[f"Bookings file {number + 1} has no last line end. Check that it is not cut off."] = (
                None
            )

    def _codes(self, batch: dict[str, Cells]) -> dict[str, np.ndarray]:
        """Ids wait in their codebooks, and are given here by whether each is filled in."""
        others = batch.get("counterparty", batch["account"])
        named = ~others.blank() & ("counterparty" in batch)
        for cells in (batch["account"], others.where(named)):
            if len(cells.lines):
                self._books["accounts"].add(read_ids(cells, self._settings))
        codes = {"counterparty": named, "is_account": np.repeat([True, False], [len(named), named.sum()])}
        for role, cells in batch.items():
            if role in ("id", "reverses", "payment_id"):
                codes[role] = ~cells.blank()
                self._books[role].add(row_ids(cells).filter(codes[role]))
            elif role == "counterparty_bank":
                codes[role] = ~cells.blank()
                # A BIC names a bank's head office with or without its XXX.
                text = pc.replace_substring_regex(pc.utf8_upper(cells.text), r"^(\w{8})XXX$", r"\1")
                self._books[role].add(bank_codes(replace(cells, text=text)).filter(codes[role]))
            elif role == "label":
                codes[role] = read_flags(cells, self._meanings, NO_LABEL)
            elif role in ("currency", "payment_format") or role.startswith(SHOW):
                codes[role] = self._categories[role].read(cells)
        return codes


def _spread(codes: np.ndarray, filled: np.ndarray) -> np.ndarray:
    spread = np.full(len(filled), -1, np.int32)
    spread[filled] = codes
    return spread


def _at_their_banks(
    columns: dict[str, np.ndarray], numbers: pa.Array, banks: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """Give a counterparty at another bank a code of its own, and return the number and bank of every code.

    No file says which bank is the user's. It is any at which most payments that name an own account's number
    are answered by a booking on that account, with the same bank or the same amount.
    """
    account, other, debit = (columns[name].astype(np.int64) for name in ("account", "counterparty", "debit"))
    bank = columns.pop("counterparty_bank")
    own = np.isin(other, account)
    like_own = own & (bank >= 0)
    keys, mirrored = [account, other, debit], [other, account, 1 - debit]
    answered = np.zeros(np.count_nonzero(like_own), bool)
    for alike in (bank, columns["amount"]):
        mirrors = pd.MultiIndex.from_arrays([each[like_own] for each in (*mirrored, alike)])
        answered |= mirrors.isin(pd.MultiIndex.from_arrays([each[own] for each in (*keys, alike)]))
    is_ours = np.bincount(bank[like_own], 2 * answered - 1, len(banks)) > 0
    outside = (other >= 0) & ~pick(is_ours, bank, True)
    codes, pairs = pd.factorize(other[outside] << 32 | bank[outside])
    columns["counterparty"][outside] = len(numbers) + codes
    named = [pa.repeat("", len(numbers)), banks.take(pairs & 0xFFFFFFFF).cast(pa.string())]
    return pa.concat_arrays([numbers, numbers.take(pairs >> 32)]), pa.concat_arrays(named)


def where(rows: pd.DataFrame, at: Iterable[int], paths: list[Path]) -> str:
    return " and ".join(f"{paths[rows['file'][row]].name}, line {rows['line'][row]}" for row in at)


def _once(rows: pd.DataFrame, paths: list[Path], repeats: str) -> pd.DataFrame:
    """Without the rows that a later file has too. Equal rows within one file are separate payments."""
    spans = rows.groupby("file")["time"].agg(["min", "max"])
    starts, ends, time = np.sort(spans["min"]), np.sort(spans["max"]), rows["time"].to_numpy()
    shared = rows[starts.searchsorted(time, "right") - ends.searchsorted(time, "left") > 1]
    # A label or a description may have been filled in between two exports, and a value worked out again.
    keys = [
        name for name in rows if name not in ("file", "line", "label", "value") and not name.startswith(SHOW)
    ]
    shared = shared.assign(nth=shared.groupby(["file", *keys]).cumcount())
    booking = shared.groupby([*keys, "nth"], sort=False).ngroup()
    copies = booking[booking.duplicated(keep="last")]
    # Files plainly overlap if they agree on all the bookings of the time that they share, or on their ids.
    mirrored = booking.duplicated(keep=False).all() and len(copies) >= _OVERLAP_PLAIN_FROM
    named = "id" in rows and (rows["id"][copies.index] >= 0).all()
    if len(copies) and repeats == "refuse" and not (mirrored or named):
        raise UserError(
            f"Bookings that stand in two files: {len(copies):,}, the first at "
            f"{where(rows, booking.index[booking == copies.iloc[0]][:2], paths)}. Say under [bookings] what "
            'they are: repeats = "drop" where the files overlap, or "keep" for equal payments.'
        )
    if len(copies) and repeats != "keep":
        if "label" in rows:
            rows.loc[shared.index, "label"] = shared["label"].groupby(booking).transform("max")
        rows = rows.drop(copies.index).reset_index(drop=True)
    if "id" not in rows and repeats != "keep":
        _refuse_doubled_days(rows, keys, paths)
    if "id" in rows:
        # The two legs of a payment may share an id, so only a repeat on one account counts.
        ids = rows["id"].to_numpy()
        suspects = rows[(ids >= 0) & (np.bincount(ids + 1)[ids + 1] > 1)]
        if (again := suspects.duplicated(["id", "account", "debit"])).any():
            second = again.idxmax()
            raise UserError(
                f"Bookings that repeat an earlier id: {again.sum():,}, the first at "
                f"{where(rows, [(ids == ids[second]).argmax(), second], paths)}. Remove one of each, or take "
                "id out of [bookings] if it is not unique."
            )
    return rows


def _refuse_doubled_days(rows: pd.DataFrame, keys: list[str], paths: list[Path]) -> None:
    """Exports that overlap may have been joined into one file. Equal payments never fill a whole day."""
    booking = pd.util.hash_pandas_object(rows[keys], index=False)
    twice, day = booking.duplicated(keep=False), rows["time"] // DAY
    doubled = booking[twice & ~day.isin(day[~twice].unique())]
    doubled = doubled[doubled.groupby(day).transform("nunique") >= _DOUBLED_PLAIN_FROM]
    if len(doubled):
        raise UserError(
            f"Every booking of some days stands twice: {len(doubled):,} rows, the first at "
            f"{where(rows, doubled.index[doubled == doubled.iloc[0]][:2], paths)}. Remove the copies, or "
            'give each export as a file of its own. If they are equal payments, say repeats = "keep" under '
            "[bookings]."
        )

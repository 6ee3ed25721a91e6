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
from aml_compact_pipeline.sources.bank.tables import OpenTable, open_table, read_ids
from aml_compact_pipeline.sources.codes import Categories, Codebook
from aml_compact_pipeline.sources.directions import IS_DEBIT, split_marks
from aml_compact_pipeline.sources.kept_rows import ignored_statuses, no_rows
from aml_compact_pipeline.sources.mapping import NO_LABEL, SHOW, BookingsTable, Labels
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import DAY, Clock, find_date_order
from aml_compact_pipeline.sources.transfers import decimal_mark, read_amounts, whole_time

_NO_SIDE = "is neither a debit nor a credit. Write D or C, DR or CR, or Debit or Credit."
# Fewer rows may all be credits by chance.
_SIGNS_EXPECTED_FROM = 20
# Fewer rows may be equal by chance.
_OVERLAP_PLAIN_FROM, _DOUBLED_PLAIN_FROM = 3, 5
# What systems write where cash or a fee has no counterparty.
_NO_ONE = r"^(?:[0-]+|9{6,}|cash|atm|fees?|unknown|nonref|not ?(?:provided|available|applicable))$"


@dataclass(frozen=True)
class Bookings:
    rows: pd.DataFrame
    """`file`, `line`, `time`, `account`, `counterparty`, `debit`, `amount` without its sign, and a column of
    codes for each other role. A blank counterparty or payment id is -1."""
    numbers: pa.Array
    """Of the accounts, by code."""
    categories: dict[str, Categories]
    notes: list[str]
    warnings: list[str]
    left_out: int
    repeated: int
    midnights: set[int]
    """As a `Clock` has them."""


class BookingReader:
    def __init__(self, table: BookingsTable, labels: Labels, settings: SourceSettings) -> None:
        self._table, self._meanings, self._settings = table, labels.meanings(), settings
        self._parts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._books = {role: Codebook() for role in ("accounts", "id", "payment_id")}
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
        for role in {"id", "payment_id"} & columns.keys():
            columns[role] = _spread(self._books.pop(role).finish()[0], columns[role])
        rows = _once(pd.DataFrame(columns, copy=False), paths, self._table.repeats)
        said = list(self._notes), list(self._warnings)
        counts = self._seen["left_out"], len(columns["line"]) - len(rows)
        return Bookings(rows, numbers, dict(self._categories), *said, *counts, self._midnights)

    def _read_file(self, number: int, table: OpenTable) -> None:
        """Each file may have been saved by another program, so each has its own form of dates and numbers."""
        sheet, positions = table.sheet, table.positions
        dates = positions.get("date", positions.get("time", 0))
        date_order = cache(lambda: find_date_order(sheet.column(dates)))
        clock = Clock(self._settings, date_order, self._seen, self._midnights)
        self._warnings |= dict.fromkeys(ignored_statuses(sheet, positions.values(), "bookings"))
        mark, signs = decimal_mark(sheet, positions["amount"], lambda cells: split_marks(cells)[0]), _Signs()
        for batch in table.batches():
            bare, marks = split_marks(batch["amount"])
            amounts = np.nan_to_num(read_amounts(bare, mark, self._settings))
            debit = signs.debits(batch, amounts, marks)
            lines = batch["amount"].lines
            values = {"file": np.full(len(lines), number, np.int32), "line": lines.astype(np.int32)}
            values |= {"time": clock.read(whole_time(batch)), "debit": debit, "amount": np.abs(amounts)}
            for name, column in (values | self._codes(batch)).items():
                self._parts[name].append(column)
        signs.check(sheet.path)
        self._seen["left_out"] += sheet.tally["left_out"]
        self._notes |= dict.fromkeys(clock.notes())
        if mark == "comma":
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
            if role in ("id", "payment_id"):
                codes[role] = ~cells.blank()
                cells.refuse(
                    cells.matches(r"\d[.,]\d+e\+\d+"),
                    "is an id that a program has rounded. Export the file again, with ids as text.",
                )
                self._books[role].add(cells.text.filter(codes[role]))
            elif role == "label":
                codes[role] = read_flags(cells, self._meanings, NO_LABEL)
            elif role in ("currency", "payment_format") or role.startswith(SHOW):
                codes[role] = self._categories[role].read(cells)
        return codes


class _Signs:
    """Tells one file's debits from its credits, and holds the first amount of each side and sign."""

    def __init__(self) -> None:
        self._first: dict[tuple[bool, bool], Cells] = {}
        self._counts: Counter[tuple[bool, bool]] = Counter()
        self._marked = False

    def debits(self, batch: dict[str, Cells], amounts: np.ndarray, marks: Cells | None) -> np.ndarray:
        cells, debit, direction = batch["amount"], amounts < 0, batch.get("direction")
        if direction:
            debit = read_flags(direction, IS_DEBIT, _NO_SIDE) == 1
        if marks or (self._marked and not direction):
            sides = read_flags(marks or replace(cells, text=pa.repeat("", len(debit))), IS_DEBIT | {"": -1})
            if direction:
                cells.refuse(
                    (sides >= 0) & (sides != debit), "has another mark than its direction. Correct it."
                )
            else:
                bare = "has no mark, unlike other amounts. Give every amount its DR or CR, or none."
                for earlier in () if self._marked else self._first.values():
                    earlier.fail(0, bare)
                cells.refuse((sides < 0) & (amounts != 0), bare)
                debit = sides == 1
        self._marked |= bool(marks or direction)
        for kind in ((True, True), (True, False), (False, True), (False, False)):
            if (rows := (debit == kind[0]) & ((amounts < 0) == kind[1]) & (amounts != 0)).any():
                self._counts[kind] += int(rows.sum())
                self._first.setdefault(kind, cells.where(np.arange(len(rows)) == rows.argmax()))
        return debit

    def check(self, path: Path) -> None:
        if not self._marked and not self._counts[True, True] and self._counts.total() >= _SIGNS_EXPECTED_FROM:
            raise UserError(
                f"{path.name} has no negative amount, so nothing tells debits from credits. Name the column "
                "that does, as direction under [bookings]."
            )
        for debit in (True, False):
            if self._counts[debit, True] and self._counts[debit, False]:
                rarer = min((debit, True), (debit, False), key=self._counts.__getitem__)
                self._first[rarer].fail(
                    0,
                    f"has another sign than most {'debits' if debit else 'credits'}, so it is unclear "
                    "which way the money went. Correct it, or leave out direction if the sign tells.",
                )


def _spread(codes: np.ndarray, filled: np.ndarray) -> np.ndarray:
    spread = np.full(len(filled), -1, np.int32)
    spread[filled] = codes
    return spread


def where(rows: pd.DataFrame, at: Iterable[int], paths: list[Path]) -> str:
    return " and ".join(f"{paths[rows['file'][row]].name}, line {rows['line'][row]}" for row in at)


def _once(rows: pd.DataFrame, paths: list[Path], repeats: str) -> pd.DataFrame:
    """Without the rows that a later file has too. Equal rows within one file are separate payments."""
    spans = rows.groupby("file")["time"].agg(["min", "max"])
    starts, ends, time = np.sort(spans["min"]), np.sort(spans["max"]), rows["time"].to_numpy()
    shared = rows[starts.searchsorted(time, "right") - ends.searchsorted(time, "left") > 1]
    # A label or a description may have been filled in between two exports.
    keys = [name for name in rows if name not in ("file", "line", "label") and not name.startswith(SHOW)]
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

"""Streaming the files of bookings into one table of numbers."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import Cells, mask, read_flags, read_numbers
from aml_compact_pipeline.sources.bank.tables import OpenTable, open_table, read_ids
from aml_compact_pipeline.sources.booking_signs import SIDES
from aml_compact_pipeline.sources.codes import Categories, Codebook
from aml_compact_pipeline.sources.mapping import NO_LABEL, SHOW, BookingsTable, Labels
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import Clock, find_date_order
from aml_compact_pipeline.sources.transfers import MAX_AMOUNT, decimal_mark, whole_time

_IS_DEBIT = {word: debit for pair in (*SIDES, ("-", "+")) for word, debit in zip(pair, (1, 0), strict=True)}
# Fewer rows may all be credits by chance.
_SIGNS_EXPECTED_FROM = 20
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


class BookingReader:
    def __init__(self, table: BookingsTable, labels: Labels, settings: SourceSettings) -> None:
        self._table, self._meanings, self._settings = table, labels.meanings(), settings
        self._parts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._books = {role: Codebook() for role in ("accounts", "id", "payment_id")}
        self._categories: defaultdict[str, Categories] = defaultdict(Categories)
        self._seen: Counter[str] = Counter()
        self._notes: dict[str, None] = {}

    def read(self, paths: list[Path]) -> Bookings:
        for number, path in enumerate(progress(paths, "Reading bookings")):
            self._read_file(number, open_table(path, "bookings", self._table, self._settings))
        if not self._parts:
            raise UserError("The files of [bookings] have headers but no rows. Export them again.")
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
        rows = pd.DataFrame(columns, copy=False)
        if "id" in rows:
            _refuse_repeats(rows, paths)
        return Bookings(rows, numbers, dict(self._categories), list(self._notes))

    def _read_file(self, number: int, table: OpenTable) -> None:
        """Each file may have been saved by another program, so each has its own form of dates and numbers."""
        sheet, positions = table.sheet, table.positions
        dates = positions.get("date", positions.get("time", 0))
        clock = Clock(self._settings, cache(lambda: find_date_order(sheet.column(dates))), self._seen)
        mark, signs = decimal_mark(sheet, positions["amount"]), _Signs()
        for batch in table.batches():
            amounts = self._amounts(batch["amount"], mark)
            debit = amounts < 0
            if "direction" in batch:
                problem = "is neither a debit nor a credit. Write D or C, DR or CR, or Debit or Credit."
                debit = read_flags(batch["direction"], _IS_DEBIT, problem) == 1
            signs.add(batch["amount"], amounts, debit)
            lines = batch["amount"].lines
            values = {"file": np.full(len(lines), number, np.int32), "line": lines.astype(np.int32)}
            values |= {"time": clock.read(whole_time(batch)), "debit": debit, "amount": np.abs(amounts)}
            for name, column in (values | self._codes(batch)).items():
                self._parts[name].append(column)
        signs.check(sheet.path, "direction" in positions)
        self._notes |= dict.fromkeys(clock.notes())
        if mark == "comma":
            self._notes["Numbers were read with a decimal comma."] = None
        if table.may_be_cut():
            self._notes[f"Bookings file {number + 1} has no last line end. Check that it is not cut off."] = (
                None
            )

    def _amounts(self, cells: Cells, mark: str) -> np.ndarray:
        amounts = read_numbers(cells, mark)
        if self._settings.missing_amounts == "refuse":
            cells.refuse(
                np.isnan(amounts), "is no amount. Fill it in, or add --set source.missing_amounts=zero."
            )
        cells.refuse(np.abs(amounts) > MAX_AMOUNT, f"is above the limit of {MAX_AMOUNT:.0e}. Correct it.")
        return np.nan_to_num(amounts)

    def _codes(self, batch: dict[str, Cells]) -> dict[str, np.ndarray]:
        """Ids wait in their codebooks, and are given here by whether each is filled in."""
        named = ~batch["counterparty"].blank()
        for cells in (batch["account"], batch["counterparty"].where(named)):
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
    """The first amount of each side and sign in one file."""

    def __init__(self) -> None:
        self._first: dict[tuple[bool, bool], Cells] = {}
        self._counts: Counter[tuple[bool, bool]] = Counter()

    def add(self, cells: Cells, amounts: np.ndarray, debit: np.ndarray) -> None:
        for kind in ((True, True), (True, False), (False, True), (False, False)):
            if (rows := (debit == kind[0]) & ((amounts < 0) == kind[1]) & (amounts != 0)).any():
                self._counts[kind] += int(rows.sum())
                self._first.setdefault(kind, cells.where(np.arange(len(rows)) == rows.argmax()))

    def check(self, path: Path, has_direction: bool) -> None:
        if (
            not has_direction
            and not self._counts[True, True]
            and self._counts.total() >= _SIGNS_EXPECTED_FROM
        ):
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


def _refuse_repeats(rows: pd.DataFrame, paths: list[Path]) -> None:
    """The two legs of a payment may share an id, so only a repeat on one account counts."""
    ids = rows["id"].to_numpy()
    suspects = rows[(ids >= 0) & (np.bincount(ids + 1)[ids + 1] > 1)]
    if (again := suspects.duplicated(["id", "account", "debit"])).any():
        second = suspects[again].iloc[0]
        first = suspects[suspects["id"] == second["id"]].iloc[0]
        where = " and ".join(
            f"{paths[int(row['file'])].name}, line {int(row['line'])}" for row in (first, second)
        )
        raise UserError(
            f"Bookings that repeat an earlier id: {again.sum():,}, the first at {where}. Remove a file that "
            "is there twice, or take id out of [bookings] if it is not unique."
        )

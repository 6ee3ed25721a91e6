"""Streaming a file of transfers into the transactions and accounts tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.ledger import TRANSACTIONS
from aml_compact_pipeline.core.mapped import Spool
from aml_compact_pipeline.core.sheets.cells import Cells, find_decimal, mask, read_flags, read_numbers
from aml_compact_pipeline.core.sheets.limits import check_size
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.core.sorted_transfers import CATEGORIES
from aml_compact_pipeline.sources.booking_signs import refuse_bookings
from aml_compact_pipeline.sources.codes import (
    AccountCodes,
    Categories,
    Codebook,
    account_numbers,
    bank_codes,
    save_book,
)
from aml_compact_pipeline.sources.disclosure import refuse_disclosure
from aml_compact_pipeline.sources.kept_rows import ignored_statuses, left_out, no_rows
from aml_compact_pipeline.sources.layouts import AMLWORLD, Source
from aml_compact_pipeline.sources.mapping import NO_LABEL
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import Clock, find_date_order

Batch = dict[str, Cells]

# Features hold squares of amounts in float32, which ends near 3e38.
MAX_AMOUNT = 1e18
_NOTES = "notes.json"
_COUNTED = {
    "negative": "Negative amounts read without their sign: {:,}.",
    "missing": "Missing amounts read as 0: {:,}.",
    "rounded": "Rounded account numbers kept as written: {:,}. Different accounts may have become one.",
    "shortened": "Amounts that a spreadsheet seems to have rounded to six digits: {:,}.",
    "context": "Rows with no label, which are context only: {:,}.",
    "unnamed": "Blank currencies or payment formats, read as a category of their own: {:,}.",
    "no alert": "Blank alerts read as no alert: {:,}.",
}


class TransferReader:
    """Takes batches of text and keeps only numbers: in files in `scratch`, or else in memory."""

    def __init__(self, source: Source, scratch: Path | None = None) -> None:
        self._source, self._settings = source, source.sheet.settings
        self._marks: dict[str, str] = {}
        self._date_order = cache(self._find_date_order)
        own = source.layout.private
        self.warnings = ignored_statuses(source.sheet, source.positions.values(), "columns") if own else []
        self._refuse_bookings(signed=False)
        self._start(scratch)

    def _start(self, scratch: Path | None) -> None:
        self._scratch, self._clock = scratch, Clock(self._settings, self._date_order)
        self._accounts, self._attempts = AccountCodes(scratch), Codebook()
        self._categories = {role: Categories() for role in (*CATEGORIES.values(), "typology")}
        self._columns: defaultdict[str, Spool] = defaultdict(partial(Spool, scratch))
        self._counts: Counter[str] = Counter()
        self.midnights = self._clock.midnights

    def _refuse_bookings(self, *, signed: bool) -> None:
        """A built-in layout's header says who pays whom."""
        layout = self._source.layout
        if layout.private and layout.mapping.columns and not layout.mapping.columns.rows_are_transfers:
            refuse_bookings(self._source.sheet, self._source.positions, signed)

    def read(self, batches: Iterable[dict[int, Cells]]) -> tuple[pa.Table, pa.Table]:
        self._add(batches)
        return self._finish()

    def _add(self, batches: Iterable[dict[int, Cells]]) -> None:
        for columns in batches:
            batch = {role: columns[position] for role, position in self._source.positions.items()}
            for name, values in self._convert(batch).items():
                self._columns[name].append(values)

    def save_span(self, span: range, folder: Path) -> None:
        """Read some of the file, for `join`. What only the whole file tells is found once for all spans."""
        part, sheet = copy(self), self._source.sheet.only(span)
        part._start(None)
        part._add(sheet.batches(list(self._source.positions.values())))
        for name, spool in part._columns.items():
            np.save(folder / f"{name}.npy", spool.finish())
        part._accounts.save(folder / "accounts")
        save_book(folder / "attempts", *part._attempts.finish())
        notes = {
            "columns": list(part._columns),
            "left_out": sheet.tally["left_out"],
            "marks": dict(part._marks),
            "counts": part._counts,
            "times": {kind: int(count) for kind, count in part._clock.seen.items()},
            "midnights": sorted(part.midnights),
            "uses": {role: categories.uses for role, categories in part._categories.items()},
        }
        write_json(folder / _NOTES, notes)

    def join(self, folders: Iterable[Path]) -> tuple[pa.Table, pa.Table]:
        """What `read` gives, from all the file's spans. A refusal does not say where the fault lies."""
        sheet = self._source.sheet
        sheet.tally["left_out"] = sum(map(self._add_saved, folders))
        if self._clock.seen["zoned"] and self._clock.seen["plain"]:
            raise UserError("Only some times have a time zone.")
        transactions, accounts = self._finish()
        check_size(sheet.path, 0, len(transactions), self._settings.max_rows)
        return transactions, accounts

    def _add_saved(self, folder: Path) -> int:
        """It gives the number of rows that the span left out."""
        notes = read_json(folder / _NOTES)
        self._marks |= notes["marks"]
        self._counts.update(notes["counts"])
        self._clock.seen.update(notes["times"])
        self.midnights.update(notes["midnights"])
        self._accounts.add_saved(folder / "accounts")
        self._attempts.add_saved(folder / "attempts")
        codes = {role: self._categories[role].add(uses) for role, uses in notes["uses"].items()}
        for name in notes["columns"]:
            values = np.load(folder / f"{name}.npy")
            self._columns[name].append(codes[name][values] if name in codes else values)
        return int(notes["left_out"])

    def notes(self) -> list[str]:
        """What a user should know about the batches that were read."""
        positions, sheet = self._source.positions, self._source.sheet
        notes = left_out("columns", sheet.tally["left_out"]) + self._clock.notes()
        notes += [note.format(self._counts[kind]) for kind, note in _COUNTED.items() if self._counts[kind]]
        if "comma" in self._marks.values():
            notes.append("Numbers were read with a decimal comma.")
        if "receiving_currency" in positions and "amount_received" not in positions:
            notes.append("There is no amount received, so the amount paid stands for it in any currency.")
        # Where every row must have a label, a cut in that column has been refused already.
        last = [role for role, at in positions.items() if at == len(sheet.names) - 1]
        if last and (self._source.layout.private or last != ["label"]) and sheet.ends_in_mid_line():
            notes.append(f"The last line has no line end. Check that its {last[0]} is not cut off.")
        return notes

    def _convert(self, batch: Batch) -> dict[str, np.ndarray]:
        for cells in batch.values():
            cells.refuse_nul()
        values = {"time": self._clock.read(whole_time(batch))}
        self._accounts.add(self._account(batch, "sender"), self._account(batch, "receiver"))
        values["amount"] = self._amounts(batch, "amount")
        illicit = np.zeros(len(values["time"]), bool)
        if "label" in batch:
            values["label"] = self._labels(batch["label"])
            illicit = values["label"] == 1
        for role, cells in batch.items():
            if role == "amount_received":
                values[role] = self._amounts(batch, role)
            elif role in ("currency", "receiving_currency", "payment_format"):
                values[role] = self._categories[role].read(cells)
                self._counts["unnamed"] += int(np.count_nonzero(mask(pc.binary_length(cells.text)) == 0))
            elif role == "typology":
                # Sources name benign kinds of payment in this column too.
                known = illicit & ~cells.blank()
                values[role] = np.full(len(known), -1, np.int16)
                values[role][known] = self._categories[role].read(cells.where(known))
            elif role == "attempt":
                # Simulators write -1 for none.
                values[role] = illicit & ~cells.blank() & ~cells.matches(r"-1(?:[.,]0)?")
                self._attempts.add(cells.text.filter(values[role]))
            elif role == "score":
                values[role] = read_numbers(cells, self._mark(role), percent=True)
            elif role == "alert":
                flags = read_flags(cells)
                self._counts["no alert"] += int(np.count_nonzero(flags < 0))
                values[role] = flags.clip(0)
        return values

    def _find_date_order(self) -> str:
        positions = self._source.positions
        return find_date_order(self._source.sheet.column(positions.get("date", positions["time"])))

    def _mark(self, role: str) -> str:
        if role not in self._marks:
            self._marks[role] = decimal_mark(self._source.sheet, self._source.positions[role])
        return self._marks[role]

    def _account(self, batch: Batch, side: str) -> tuple[pa.Array, pa.Array]:
        numbers, rounded = account_numbers(batch[side], self._settings.rounded_accounts == "keep")
        self._counts["rounded"] += rounded
        if (banks := batch.get(f"{side}_bank")) is None:
            return pa.repeat("", len(numbers)), numbers
        banks.refuse(
            mask(pc.equal(banks.text, "")),
            "is no bank, so the account cannot be told from its namesakes. Fill it in"
            + (", or take both banks out of the mapping." if banks.private else "."),
        )
        # AMLworld's numbers are hexadecimal. In other ledgers, letter case may tell accounts apart.
        return bank_codes(banks), pc.ascii_upper(numbers) if self._source.layout is AMLWORLD else numbers

    def _amounts(self, batch: Batch, role: str) -> np.ndarray:
        cells = batch[role]
        amounts = read_amounts(cells, self._mark(role), self._settings)
        missing, negative = np.isnan(amounts), amounts < 0
        if self._settings.negative_amounts == "refuse":
            cells.refuse(
                negative,
                "is negative. If the money went the other way, swap sender and receiver. "
                "Only if signs say nothing of direction, add --set source.negative_amounts=absolute.",
            )
        if (large := amounts >= 1e11).any():  # Spreadsheets save these with six digits, as 1.23457E+11.
            self._counts["shortened"] += int(cells.where(large).matches(r"\d[.,]\d{5}e\+\d+").sum())
        self._counts.update(missing=int(missing.sum()), negative=int(negative.sum()))
        return np.where(missing, 0.0, np.abs(amounts))

    def _labels(self, cells: Cells) -> np.ndarray:
        layout = self._source.layout
        if layout.private:
            labels = read_flags(cells, layout.mapping.labels.meanings(), NO_LABEL)
        else:
            labels = read_flags(cells)
            cells.refuse(
                labels < 0,
                f"is no label, and every row of {layout.name} has one. If this is the last line, the file "
                "is cut off: copy it again. To keep unlabelled rows as context, give the file a mapping.",
            )
        self._counts["context"] += int(np.count_nonzero(labels < 0))
        return labels

    def _take(self, role: str) -> np.ndarray | None:
        return self._columns.pop(role).finish() if role in self._columns else None

    def _finish(self) -> tuple[pa.Table, pa.Table]:
        if not self._columns:
            raise no_rows(self._source.sheet.path.name, self._source.sheet.tally["left_out"])
        if self._counts["negative"]:
            self._refuse_bookings(signed=True)
        senders, receivers, accounts = self._accounts.finish()
        rows, sheet = len(senders), self._source.sheet
        times = pa.array(self._take("time"), pa.timestamp("us"))
        columns = {"timestamp": times, "source": senders, "target": receivers}
        for name, role in (("amount_paid", "amount"), ("amount_received", "amount_received")):
            columns[name] = columns["amount_paid"] if (amounts := self._take(role)) is None else amounts
        # Both columns spell a currency alike. Their uses are joined only now, so no batch decides a tie.
        currencies = self._categories["currency"].uses + self._categories["receiving_currency"].uses
        for role, categories in self._categories.items():
            name = "payment_currency" if role == "currency" else role
            if (codes := self._take(role)) is not None:
                uses = currencies if role.endswith("currency") else None
                columns[name] = categories.column(codes, self._scratch, uses)
                if sheet.private:
                    title, checked = sheet.names[self._source.positions[role]], self._settings.categories
                    refuse_disclosure(sheet.path, title, columns[name], accounts["number"], role, checked)
        if "payment_currency" not in columns and self._settings.currency:
            columns["payment_currency"] = one_category(self._settings.currency, rows)
        if "payment_currency" in columns:
            columns.setdefault("receiving_currency", columns["payment_currency"])
        if (labels := self._take("label")) is not None:
            columns["label"] = pa.array(labels, mask=labels < 0)
        if (known := self._take("attempt")) is not None:
            attempts = np.zeros(rows, np.int32)
            attempts[known] = self._attempts.finish()[0]
            columns["attempt"] = pa.array(attempts, mask=~known)
        if (scores := self._take("score")) is not None:
            columns["own_score"] = pa.array(scores, from_pandas=True)
        if (alerts := self._take("alert")) is not None:
            columns["alert"] = alerts
        return complete_transactions(columns), accounts


def read_amounts(cells: Cells, mark: str, settings: SourceSettings) -> np.ndarray:
    """With their signs, and NaN for a blank that the settings allow."""
    amounts = read_numbers(cells, mark)
    if settings.missing_amounts == "refuse":
        cells.refuse(np.isnan(amounts), "is no amount. Fill it in, or add --set source.missing_amounts=zero.")
    cells.refuse(np.abs(amounts) > MAX_AMOUNT, f"is above the limit of {MAX_AMOUNT:.0e}. Correct it.")
    return amounts


def whole_time(batch: Batch) -> Cells:
    """The date, time of day and zone as one text, where they have columns of their own."""
    parts = [batch[role] for role in ("date", "time", "time_zone") if role in batch]
    if len(parts) == 1:
        return parts[0]
    texts = [part.text for part in parts]
    if "date" in batch and "time" in batch:
        batch["time"].refuse(batch["time"].blank(), "is no time. Fill it in, or remove the row.")
        # Typed files give a date as that day's midnight.
        texts[0] = pc.replace_substring_regex(texts[0], r"[ T]0?0:00(:00(\.0+)?)?$", "")
    text = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts, " "))
    return replace(parts[0], text=text, column=" + ".join(part.column for part in parts))


def decimal_mark(
    sheet: Sheet[SourceSettings], *positions: int, bare: Callable[[Cells], Cells] = lambda cells: cells
) -> str:
    if sheet.settings.decimal != "auto":
        return sheet.settings.decimal
    remedy = "Add --set source.decimal=point or --set source.decimal=comma."
    columns = (bare(cells) for position in positions for cells in sheet.column(position))
    return find_decimal(columns, sheet.point_is_usual, remedy)


def one_category(name: str, rows: int) -> pa.ChunkedArray:
    codes = np.zeros(min(rows, mapped.BLOCK_ROWS), np.int32)
    return _repeated(pa.DictionaryArray.from_arrays(codes, [name]), rows)


def _repeated(block: pa.Array, rows: int) -> pa.ChunkedArray:
    """One block, many times over, takes the memory of one."""
    return pa.chunked_array([block[: rows - start] for start in range(0, rows or 1, mapped.BLOCK_ROWS)])


def complete_transactions(columns: dict[str, pa.Array | np.ndarray]) -> pa.Table:
    """The transactions table, with what the schema asks for in the columns that a source does not have."""
    rows = len(columns["source"])

    def absent(field: pa.Field) -> pa.ChunkedArray:
        if field.name in CATEGORIES:
            return one_category("", rows)
        return _repeated(pa.nulls(min(rows, mapped.BLOCK_ROWS), field.type), rows)

    arrays = [columns[one.name] if one.name in columns else absent(one) for one in TRANSACTIONS]
    return pa.table(arrays, schema=TRANSACTIONS)

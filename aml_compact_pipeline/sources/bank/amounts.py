"""How much a booking moved, and which way."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import Cells, plain_word, read_flags
from aml_compact_pipeline.sources.bank.tables import OpenTable
from aml_compact_pipeline.sources.directions import split_marks
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import Batch, decimal_mark, read_amounts

_NO_SIDE = (
    "is neither a debit nor a credit. List your own marks under [directions] in the mapping, as in "
    'debit = ["Dare"] and credit = ["Avere"].'
)
# Fewer rows may all be credits by chance.
_SIGNS_EXPECTED_FROM = 20


class Amounts:
    """Reads one file's amounts, and holds the first of each side and sign."""

    def __init__(self, table: OpenTable, directions: dict[str, int], settings: SourceSettings) -> None:
        self._name, self._directions, self._settings = table.sheet.path.name, directions, settings
        self._or_blank = settings.model_copy(update={"missing_amounts": "zero"})
        self._first: dict[tuple[bool, bool], Cells] = {}
        self._counts: Counter[tuple[bool, bool]] = Counter()
        self._marked = False
        money = [at for role, at in table.positions.items() if role in ("amount", "debit", "credit", "value")]
        self.mark = decimal_mark(table.sheet, *money, bare=lambda cells: split_marks(cells, directions)[0])

    def read(self, batch: Batch) -> dict[str, np.ndarray]:
        """`debit`, and `amount` and any `value` without their signs."""
        if "amount" in batch:
            bare, marks = split_marks(batch["amount"], self._directions)
            amounts = np.nan_to_num(read_amounts(bare, self.mark, self._settings))
            debit = self._debits(batch, amounts, marks)
        else:
            amounts, debit = self._from_two_columns(batch)
        # A reversal is often the same side with the other sign.
        telling = (amounts != 0) & (
            batch["reverses"].matches(r"[0.-]*") | batch["reverses"].blank() if "reverses" in batch else True
        )
        for kind in ((True, True), (True, False), (False, True), (False, False)):
            if (rows := (debit == kind[0]) & ((amounts < 0) == kind[1]) & telling).any():
                cells = batch.get("amount") or batch["debit" if kind[0] else "credit"]
                self._counts[kind] += int(rows.sum())
                self._first.setdefault(kind, cells.where(np.arange(len(rows)) == rows.argmax()))
        found = {"debit": debit, "amount": np.abs(amounts)}
        return found | ({"value": self._values(batch, found["amount"])} if "value" in batch else {})

    def _debits(self, batch: Batch, amounts: np.ndarray, marks: Cells | None) -> np.ndarray:
        cells, debit, direction = batch["amount"], amounts < 0, batch.get("direction")
        if direction:
            debit = read_flags(direction, self._directions, _NO_SIDE) == 1
        if marks or (self._marked and not direction):
            marks = marks or replace(cells, text=pa.repeat("", len(debit)))
            sides = read_flags(marks, self._directions | {"": -1})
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
        return debit

    def _from_two_columns(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        out, into = (read_amounts(batch[side], self.mark, self._or_blank) for side in ("debit", "credit"))
        if self._settings.missing_amounts == "refuse":
            batch["debit"].refuse(
                np.isnan(out) & np.isnan(into),
                "is no amount, and nor is its credit. Fill one in, or add --set source.missing_amounts=zero.",
            )
        paid, received = np.nan_to_num(out), np.nan_to_num(into)
        batch["debit"].refuse(
            (paid != 0) & (received != 0), "stands beside a credit. Leave one of the two blank or zero."
        )
        amounts, debit, self._marked = paid + received, (paid != 0) | np.isnan(into), True
        if direction := batch.get("direction"):
            marked = read_flags(direction, self._directions, _NO_SIDE) == 1
            direction.refuse(
                (marked != debit) & (amounts != 0), "is not the side that has the amount. Correct it."
            )
            debit = marked
        return amounts, debit

    def _values(self, batch: Batch, amounts: np.ndarray) -> np.ndarray:
        """Systems often leave the value blank, or zero, where there was nothing to convert."""
        cells, reporting = batch["value"], self._settings.currency
        values = np.abs(read_amounts(split_marks(cells, self._directions)[0], self.mark, self._or_blank))
        at_home = np.zeros(len(values), bool)
        if reporting and (currency := batch.get("currency")):
            names, positions = currency.distinct()
            at_home = np.array(
                [plain_word(name) == plain_word(reporting) for name in names.text.to_pylist()]
            )[positions]
        cells.refuse(
            np.isnan(values) & ~at_home & (amounts != 0),
            "is no value. Fill it in. It may be blank only where the booking's currency is source.currency.",
        )
        return np.where(at_home & ~(values > 0), amounts, np.nan_to_num(values))

    def check(self) -> None:
        if not self._marked and not self._counts[True, True] and self._counts.total() >= _SIGNS_EXPECTED_FROM:
            raise UserError(
                f"{self._name} has no negative amount, so nothing tells debits from credits. Name the column "
                "that does, as direction under [bookings]."
            )
        for debit in (True, False):
            if self._counts[debit, True] and self._counts[debit, False]:
                rarer = min((debit, True), (debit, False), key=self._counts.__getitem__)
                self._first[rarer].fail(
                    0,
                    f"has another sign than most {'debits' if debit else 'credits'}, so it is unclear "
                    "which way the money went. Correct it, or leave out direction if the sign tells. If it "
                    "undoes a booking, name the column that says which, as reverses.",
                )

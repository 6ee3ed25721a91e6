"""The tables of accounts, customers, alerts and scores, read whole."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import Cells, read_flags, read_numbers
from aml_compact_pipeline.sources.bank.tables import OpenTable, open_table, read_ids
from aml_compact_pipeline.sources.codes import Categories
from aml_compact_pipeline.sources.datasets import table_role
from aml_compact_pipeline.sources.disclosure import refuse_disclosure
from aml_compact_pipeline.sources.mapping import NO_LABEL, SHOW, Mapping
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import decimal_mark


@dataclass(frozen=True)
class SideTable:
    name: str
    opened: OpenTable
    cells: dict[str, Cells]
    ids: dict[str, pa.Array]
    """Of its `account` and `customer` columns."""
    label: np.ndarray | None
    unmatched: str

    @property
    def key(self) -> str:
        """What a row is about."""
        return "account" if "account" in self.ids else "customer"

    @property
    def lines(self) -> np.ndarray:
        return self.cells[self.key].lines

    @property
    def shown(self) -> list[str]:
        return [role for role in self.cells if role.startswith(SHOW)]

    def scores(self) -> np.ndarray:
        mark = decimal_mark(self.opened.sheet, self.opened.positions["score"])
        return read_numbers(self.cells["score"], mark, percent=True)

    def category(self, role: str, secrets: pa.ChunkedArray, among: np.ndarray | None = None) -> np.ndarray:
        """Each row's text, and "" outside `among`. It will be shown, so it may hold no id or free text."""
        cells, book = self.cells[role], Categories()
        chosen = np.ones(len(self.lines), bool) if among is None else among
        texts = np.full(len(chosen), "", object)
        if chosen.any():
            column = book.column(book.read(cells.where(chosen)))
            sheet, called = self.opened.sheet, "rule" if role == "rule" else "it"
            refuse_disclosure(
                sheet.path, cells.column, column, secrets, called, checked=sheet.settings.categories
            )
            texts[chosen] = column.to_numpy(zero_copy_only=False)
        return texts

    def joins_nothing(self, lost: np.ndarray, cause: str, matter: np.ndarray | bool = False) -> list[str]:
        """A sentence on the `lost` rows. Those that `matter` to a figure are refused."""

        def counted(rows: np.ndarray) -> str:
            lines = ", ".join(map(str, self.lines[rows][:5])) + ", ..." * int(rows.sum() > 5)
            return f"{rows.sum():,} of {len(rows):,} ({self.cells[self.key].place}s {lines})"

        if (lost & matter).any():
            self.refuse_unmatched(
                f"{self.opened.sheet.path.name} has rows that {cause}: {counted(lost & matter)}."
            )
        return (
            [f"Rows of [{self.name}] that {cause}, and are left out: {counted(lost)}."] if lost.any() else []
        )

    def refuse_unmatched(self, finding: str) -> None:
        if self.unmatched == "refuse":
            raise UserError(
                f"{finding} Leaving them out would change the figures. Check that no file or row is "
                "missing, and that all spell ids alike. If they are no part of what you test, "
                f'say so with unmatched = "ignore" under [{self.name}].'
            )


def read_side_tables(
    files: dict[str, Path], mapping: Mapping, settings: SourceSettings
) -> dict[str, SideTable]:
    tables = {}
    for name, table in mapping.side_tables().items():
        opened = open_table(files[table_role(name)], name, table, settings)
        cells = opened.whole()
        ids = {role: read_ids(cells[role], settings) for role in cells if role in ("account", "customer")}
        label = read_flags(cells["label"], mapping.labels.meanings(), NO_LABEL) if "label" in cells else None
        tables[name] = SideTable(name, opened, cells, ids, label, table.unmatched)
        if name != "alerts":
            _refuse_contradictions(tables[name])
    return tables


def _refuse_contradictions(table: SideTable) -> None:
    frame = pa.table({role: cells.text for role, cells in table.cells.items()} | table.ids).to_pandas()
    keys = [table.key, "period"] if "period" in frame else [table.key]
    if (again := frame.duplicated(keys)).any():
        other = (again & ~frame.duplicated()).to_numpy()
        remedy = "A joint account needs one holder. " * (table.name == "accounts") + "Keep one of the rows."
        table.cells[table.key].refuse(other, f"stands on an earlier row too, with other values. {remedy}")

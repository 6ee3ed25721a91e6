"""Opening one table of an export, and reading its ids and categories."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.cells import Cells
from aml_compact_pipeline.core.sheets.header import Recogniser
from aml_compact_pipeline.core.sheets.opening import encoding_remedy
from aml_compact_pipeline.core.sheets.sheet import Sheet, open_sheet
from aml_compact_pipeline.core.sheets.workbook import is_workbook, open_workbook
from aml_compact_pipeline.sources.codes import account_numbers
from aml_compact_pipeline.sources.column_names import places
from aml_compact_pipeline.sources.kept_rows import kept
from aml_compact_pipeline.sources.mapping import Table
from aml_compact_pipeline.sources.settings import SourceSettings

_IBAN = r"^[A-Za-z]{2}\d\d(?: ?[A-Za-z0-9]){11,30}$"


@dataclass(frozen=True)
class Origin:
    """The lines of one file, and what each of them became."""

    table: str
    path: Path
    lines: np.ndarray
    of: Literal["payment", "subject", "party"]
    rows: np.ndarray
    """-1 where a line joins nothing."""


@dataclass(frozen=True)
class OpenTable:
    sheet: Sheet[SourceSettings]
    positions: dict[str, int]

    def batches(self) -> Generator[dict[str, Cells], None, None]:
        for columns in self.sheet.batches(list(self.positions.values())):
            for cells in columns.values():
                cells.refuse_nul()
            yield {role: columns[at] for role, at in self.positions.items()}

    def may_be_cut(self) -> bool:
        return len(self.sheet.names) - 1 in self.positions.values() and self.sheet.ends_in_mid_line()


def sheets_in(
    path: Path, settings: SourceSettings, recognises: Recogniser, remedy: str, title: str | None = None
) -> list[Sheet[SourceSettings]]:
    """`remedy` is for text in another encoding."""
    if is_workbook(path):
        return [replace(each, private=True) for each in open_workbook(path, settings, recognises, title)]
    return [replace(open_sheet(path, settings, recognises, remedy), private=True)]


def open_table(path: Path, section: str, table: Table, settings: SourceSettings) -> OpenTable:
    wanted = table.wanted()

    def found(names: list[str]) -> int:
        return sum(bool(places(names, name)) for name in wanted.values())

    settings, remedy = table.reading(settings), encoding_remedy(f"[{section}]")
    remedy += " That holds for all of the table's files."
    sheets = sheets_in(path, settings, lambda names: 2 * found(names) > len(wanted), remedy, table.sheet)
    if not sheets:
        raise UserError(f"{path.name} is empty. Copy or export it again.")
    if sum(found(sheet.names) == len(wanted) for sheet in sheets) > 1:
        raise UserError(
            f"Several sheets of {path.name} have the columns of [{section}]. Name one, as its sheet."
        )
    sheet = max(sheets, key=lambda sheet: found(sheet.names))
    if missing := [name for name in wanted.values() if not places(sheet.names, name)]:
        # A first row that shares no name with the mapping may be data.
        has = f"Name one of its columns: {some(filter(None, sheet.names), 40)}." if found(sheet.names) else ""
        raise UserError(
            f"{path.name} has no column {some(missing)}, which [{section}] asks for. "
            + (has or "Check the file and its header.")
        )
    if twice := [name for name in wanted.values() if len(places(sheet.names, name)) > 1]:
        raise UserError(f"{path.name} has several columns named like {some(twice)}. Give each its own name.")
    return OpenTable(
        kept(sheet, table), {role: places(sheet.names, name)[0] for role, name in wanted.items()}
    )


def read_ids(cells: Cells, settings: SourceSettings) -> pa.Array:
    """Accounts or customers, of which none may be blank."""
    cells.refuse(cells.blank(), "is no id. Fill it in, or remove the row.")
    return plain_ids(account_numbers(cells, settings.rounded_accounts == "keep")[0])


def row_ids(cells: Cells) -> pa.Array:
    """Of bookings or alerts. A column of numbers with blanks is often saved with a decimal zero."""
    cells.refuse(
        cells.matches(r"\d[.,]\d+e\+\d+"),
        "is an id that a program has rounded. Export the file again, with ids as text.",
    )
    return pc.replace_substring_regex(cells.text, r"^(\d+)[.,]0$", r"\1")


def plain_ids(ids: pa.Array) -> pa.Array:
    """An IBAN is the same in any spacing and letter case. Other ids stay as they are."""
    squeezed = pc.ascii_upper(pc.replace_substring(ids, " ", ""))
    return ids if squeezed.equals(ids) else pc.if_else(pc.match_substring_regex(ids, _IBAN), squeezed, ids)


def positions_in(ids: pa.Array | pa.ChunkedArray, known: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """-1 for an id that is not known."""
    found = pc.index_in(ids.cast(pa.string()), known.cast(pa.string()))
    return found.fill_null(-1).to_numpy().astype(np.int64)


def pick(values: np.ndarray, at: np.ndarray, absent: float = -1) -> np.ndarray:
    """`values[at]`, with `absent` where `at` is -1."""
    return np.append(values, np.array(absent, values.dtype))[at]

"""The sheets of an `.xlsx` workbook, as text like any other table's."""

import csv
import datetime
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.header import Recogniser, find_header, name_key
from aml_compact_pipeline.core.sheets.opening import check_size, check_start
from aml_compact_pipeline.core.sheets.sheet import R, Sheet

_HEADER_ROWS = 200
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


@dataclass(frozen=True)
class WorkbookSheet(Sheet[R]):
    title: str = ""
    below_header: tuple[list[str], ...] = ()

    def _text_columns(self) -> list[int]:
        return list(range(len(self.names)))

    def _arrays(self, columns: list[int]) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        rows = self.below_header
        arrays = [pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in columns]
        yield arrays, np.arange(len(rows)) + self.lines_above + 1


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def open_workbook(
    path: Path, settings: R, recognises: Recogniser, title: str | None = None
) -> list[WorkbookSheet[R]]:
    """The sheet of that title, or else every sheet that is not empty."""
    import openpyxl
    from openpyxl.utils.exceptions import InvalidFileException

    try:
        # It warns of styles and extensions that it drops, none of which is a value.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            pages = [
                page for page in book.worksheets if title is None or name_key(page.title) == name_key(title)
            ]
            if not pages:
                raise UserError(
                    f"{path.name} has no sheet {title!r}. Name one of {some(book.sheetnames, 20)}."
                )
            found = {}
            for page in pages:
                page.reset_dimensions()  # Some programs record too small a range, which would hide rows.
                found[page.title] = [list(map(_text, row)) for row in page.iter_rows(values_only=True)]
    except (zipfile.BadZipFile, InvalidFileException, zlib.error, KeyError, SyntaxError, ValueError, OSError):
        with path.open("rb") as file:
            if not (start := file.read(512)).startswith(b"PK"):
                check_start(path, start)
        raise UserError(
            f"{path.name} cannot be read as a workbook. Save it again, with no password."
        ) from None
    sheets = (_sheet(path, name, rows, settings, recognises) for name, rows in found.items())
    return [sheet for sheet in sheets if sheet is not None]


def _sheet(
    path: Path, title: str, rows: list[list[str]], settings: R, recognises: Recogniser
) -> WorkbookSheet[R] | None:
    head, text = rows[:_HEADER_ROWS], io.StringIO()
    width = max(map(len, head), default=0)
    csv.writer(text).writerows(
        [" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in head
    )
    if (header := find_header(text.getvalue(), recognises)) is None:
        return None
    below = tuple(rows[header.lines :])
    check_size(path, len(header.names), len(below), settings.max_rows)
    return WorkbookSheet(
        path, header.names, None, header.lines, len(below), settings, title=title, below_header=below
    )


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXACT_BELOW:
            return f"{value:.14e}"
        return str(int(value)) if value == int(value) else repr(value)
    if isinstance(value, datetime.datetime | datetime.time):
        return value.isoformat()
    return "" if value is None else str(value)

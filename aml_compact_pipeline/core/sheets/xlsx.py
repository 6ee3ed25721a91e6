"""The filled cells of an `.xlsx` file, and what a reader of values alone would miss."""

import datetime
import re
import warnings
import zipfile
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.limits import (
    MAX_COLUMNS,
    MAX_LINE_BYTES,
    check_bytes,
    check_packing,
    too_long,
)
from aml_compact_pipeline.core.sheets.opening import check_start

_MAX_BYTES = 1 << 30
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15
# What starts a row, a shared text, or one of the many small records that may follow the rows.
_RECORD = re.compile(rb'<(?:\w+:)?(?:row(?: r="(\d{1,9})")?|si|mergeCell|hyperlink|cfRule|dataValidation)\W')


@dataclass
class Page:
    title: str
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    """By row from 1 and column from 0, with no entry for what is empty."""
    unsaved: list[tuple[int, int, str]] = field(default_factory=list)
    """The row, column and name of each formula that was never calculated."""
    merged: list[Any] = field(default_factory=list)


def read_pages(path: Path, title: str | None) -> list[Page]:
    import openpyxl

    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            _check_parts(path, archive)
            # Some writers save 0 for every formula, and ask the next program to calculate them.
            stale = any(
                re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name))
                for name in archive.namelist()
                if name.endswith("workbook.xml")
            )
        # It warns of styles and extensions that it drops, none of which is a value.
        with warnings.catch_warnings(action="ignore"), closing(openpyxl.load_workbook(path, True)) as book:
            chosen = [
                each for each in book.worksheets if not title or name_key(each.title) == name_key(title)
            ]
            if not chosen:
                raise UserError(
                    f"{path.name} has no sheet {title!r}. Name one of {some(book.sheetnames, 20)}."
                )
            return [_read_page(path, each, stale) for each in chosen]
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, TypeError, ArithmeticError,
            OSError, EOFError, RuntimeError):  # fmt: skip
        with path.open("rb") as file:
            if not (start := file.read(512)).startswith((b"PK", b"\xd0\xcf")):
                check_start(path, start)
        raise UserError(
            f"{path.name} cannot be read as a workbook. Save it again, with no password."
        ) from None


def _check_parts(path: Path, archive: zipfile.ZipFile) -> None:
    """Before any XML is parsed, since a parser holds a whole row, and every shared text."""
    parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
    try:
        unpacked = sum(part.file_size for part in parts)
        check_packing(path, unpacked, sum(part.compress_size for part in parts))
        check_bytes(f"{path.name}, unpacked,", unpacked, _MAX_BYTES, "Save the sheet as CSV.")
    except UserError:
        # One huge cell is the likeliest cause, and the easiest to mend.
        line, pending = 1, b""
        with archive.open(max(parts, key=lambda part: part.file_size)) as stream:
            for _ in range(16):
                pending += stream.read(MAX_LINE_BYTES // 2)
                if last := max(_RECORD.finditer(pending), key=re.Match.start, default=None):
                    line, pending = int(last[1] or line), pending[last.start() :]
                if len(pending) > MAX_LINE_BYTES:
                    raise too_long(path, line) from None
        raise


def _read_page(path: Path, sheet: Any, stale: bool) -> Page:
    """openpyxl's own rows are padded out to the last cell, and lack the merges and the formulas."""
    from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

    page, book, unpacked, packed = Page(sheet.title), sheet.parent, 0, path.stat().st_size

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell = super().parse_cell(element)
            if element.find(FORMULA_TAG) is not None:
                is_empty_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
                if (cell["value"] is None and not is_empty_text) or (
                    stale and element.findtext(VALUE_TAG) == "0"
                ):
                    page.unsaved.append((cell["row"], cell["column"] - 1, element.get("r", "")))
            return cell

    with sheet._get_source() as source:
        parser = Parser(
            source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
        )
        for line, cells in parser.parse():
            if row := {cell["column"] - 1: text for cell in cells if (text := _text(cell["value"]))}:
                if max(row) >= MAX_COLUMNS:
                    raise UserError(
                        f"{path.name}, sheet {page.title!r}, row {line}: column {max(row) + 1:,} is filled, "
                        f"past the limit of {MAX_COLUMNS:,} columns. Delete the columns that are not needed."
                    )
                if (length := sum(map(len, row.values()))) > MAX_LINE_BYTES:
                    raise too_long(path, line)
                check_packing(path, unpacked := unpacked + length, packed)
                page.rows[line] = row
    page.rows = dict(sorted(page.rows.items()))
    page.merged = list(parser.merged_cells.mergeCell) if parser.merged_cells else []
    return page


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXACT_BELOW:
            return f"{value:.14e}"
        return str(int(value)) if value == int(value) else repr(value)
    if isinstance(value, datetime.datetime | datetime.time):
        return value.isoformat()
    return "" if value is None else str(value)

"""The sheets of an `.xlsx` workbook, as text like any other table's."""

import csv
import io
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.header import Recogniser, find_header
from aml_compact_pipeline.core.sheets.limits import check_size
from aml_compact_pipeline.core.sheets.sheet import R, Sheet
from aml_compact_pipeline.core.sheets.xlsx import Page, read_pages

_HEADER_ROWS = 200
_BATCH_CELLS = 1 << 20
# Unlike a word, a date or a flag, a number over several rows may be their total.
_QUANTITY = re.compile(r"(?![01]$)\W*\d[\d.,' ]*\W*")


@dataclass(frozen=True)
class WorkbookSheet(Sheet[R]):
    title: str = ""
    below_header: tuple[tuple[int, dict[int, str]], ...] = ()
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read. It stops only a reader that asks for that column."""

    def _text_columns(self) -> list[int]:
        return list(range(len(self.names)))

    def _arrays(self, columns: list[int]) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        for at, fault in self.faults.items():
            if at in columns and self.strict:
                raise UserError(f"{self.path.name}, sheet {self.title!r}, column {self.names[at]!r}: {fault}")
        step = _BATCH_CELLS // len(columns)
        for start in range(0, len(self.below_header), step):
            lines, rows = zip(*self.below_header[start : start + step], strict=True)
            arrays = [pa.array([row.get(at, "") for row in rows], pa.string()) for at in columns]
            yield arrays, np.array(lines)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def open_workbook(
    path: Path, settings: R, recognises: Recogniser, title: str | None = None
) -> list[WorkbookSheet[R]]:
    """The sheet of that title, or else every sheet that is not empty."""
    sheets = (_sheet(path, page, settings, recognises) for page in read_pages(path, title))
    return [sheet for sheet in sheets if sheet is not None]


def _sheet(path: Path, page: Page, settings: R, recognises: Recogniser) -> WorkbookSheet[R] | None:
    head, text = dict(islice(page.rows.items(), _HEADER_ROWS)), io.StringIO()
    width = 1 + max(map(max, head.values()), default=0)
    csv.writer(text).writerows(
        [" ".join(row.get(at, "")[:1000].split()) for at in range(width)] for row in head.values()
    )
    if (header := find_header(text.getvalue(), recognises)) is None:
        return None
    above = [0, *head][header.lines]
    below = tuple(page.rows.items())[header.lines :]
    check_size(path, len(header.names), len(below), settings.max_rows)
    faults: dict[int, str] = {}
    for line, at, cell in page.unsaved:
        if line > above and at not in faults:
            faults[at] = (
                f"cell {cell} (row {line}) is a formula with no saved value. "
                "Open the workbook in a spreadsheet program, let it calculate, and save it."
            )
    lines = list(page.rows)
    for span in page.merged:
        left = span.min_col - 1
        if span.min_row > above and (value := page.rows.get(span.min_row, {}).get(left)):
            covered = lines[bisect_right(lines, span.min_row) : bisect_right(lines, span.max_row)]
            for line in covered:
                page.rows[line][left] = value
            first = left if covered and _QUANTITY.fullmatch(value) else left + 1
            for at in range(first, span.max_col)[:width]:
                faults.setdefault(at, f"the cells {span} are merged. Unmerge them, and fill in each.")
    plain = path, header.names, None, above, len(below), settings
    return WorkbookSheet(*plain, title=page.title, below_header=below, faults=faults)

"""Finding the separator and the header in the first lines of a delimited file."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from aml_compact_pipeline.core.sheets.limits import MAX_COLUMNS, MAX_LINE_BYTES

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_LOOK_AHEAD, _MOST_LINES = 200, 20_000
# A number, a date or a time of day: no header holds one, and every row of transfers does.
_VALUE = re.compile(r"\W{0,3}\d[\d.,' ]{0,40}\W{0,3}|\d+[-/. ]\w+[-/. ]\d.*|.{0,30}\d:\d\d.*")

Recogniser = Callable[[list[str]], bool]


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


def name_key(name: str) -> str:
    """What stays of a column's name in any letter case, spacing and punctuation."""
    return snake_case(name).replace("_", "")


@dataclass(frozen=True)
class Row:
    cells: list[str]
    last_line: int

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_value(self) -> bool:
        return any(_VALUE.fullmatch(cell) for cell in self.cells)


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    """One for each column, and all empty where the file has no header."""
    lines: int
    """How many lines come before the data."""


def _rows(text: str, separator: str) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = (Row([cell.strip() for cell in cells], reader.line_num) for cells in islice(reader, _MOST_LINES))
    return list(islice((row for row in rows if row.filled), _LOOK_AHEAD))


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """How many rows have the most common width above one, and that width."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _header(separator: str, row: Row, below: Sequence[Row]) -> Header:
    names = row.cells
    # Some programs end every line with a separator but the header, or only the header.
    if below:
        first = below[0].cells
        if not any(first[len(names) :]) and not any(names[len(first) :]):
            names = (names + [""] * len(first))[: len(first)]
    return Header(separator, names, row.last_line)


def find_header(text: str, recognises: Recogniser) -> Header | None:
    """The first row that is recognised, else the first that fills most of the table. None if all is empty."""
    readings = {each: _rows(text, each) for each in SEPARATORS if each == "," or each in text}
    ranked = sorted(readings, key=lambda separator: _usual_width(readings[separator]), reverse=True)
    for separator in ranked:
        rows = readings[separator]
        for position, row in enumerate(rows):
            if len(row.cells) > MAX_COLUMNS or (row.filled > 1 and recognises(row.cells)):
                return _header(separator, row, rows[position + 1 :])
    separator = ranked[0]
    if not (rows := readings[separator]):
        return None
    width = _usual_width(rows)[1]
    fullest = max(row.filled for row in rows)
    position = next(at for at, row in enumerate(rows) if 2 * row.filled > min(width, fullest))
    # A statement's title can fill most of the table too. The header is then fuller, and sits on the data.
    full = next(at for at, row in enumerate(rows) if row.filled == fullest)
    if not rows[full].has_value and any(row.has_value for row in rows[full + 1 : full + 2]):
        position = full
    row = rows[position]
    if row.has_value:
        return Header(separator, [""] * width, row.last_line - 1)
    return _header(separator, row, rows[position + 1 :])

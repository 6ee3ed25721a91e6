"""Users' side tables (predictions, cases, scores, ratings), and CSV written for people."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.masking import shape
from aml_compact_pipeline.core.sheets.cells import Cells, find_decimal, read_flags, read_numbers
from aml_compact_pipeline.core.sheets.header import name_key, snake_case
from aml_compact_pipeline.core.sheets.limits import MAX_SIDE_ROWS, check_bytes, check_packing, check_size
from aml_compact_pipeline.core.sheets.opening import (
    check_file,
    not_text,
    open_bytes,
    require_file,
    text_lines,
)
from aml_compact_pipeline.core.sheets.parquet import is_parquet, parquet_batches, parquet_shape
from aml_compact_pipeline.core.sheets.sheet import JSON_START, Sheet, open_sheet
from aml_compact_pipeline.core.sheets.workbook import is_workbook, open_workbook

# Names that tell a header from a title above it, and that are found even when run together.
_USUAL_NAMES = {
    name_key(name): name
    for name in ("case_id", "row", "prediction", "prompt_hash", "ht_weight", "stratum_population")
}
_SAVE_AS_UTF8 = "Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
# One of our ids, or too short to be an account.
_HARMLESS_ID = re.compile(r"[cg][0-9a-f]{15}|.{0,5}")
_FEWER = "Leave out the columns that are not needed."
_MAX_BYTES, _MAX_ARRAY_BYTES = 1 << 30, 128 << 20


class _SideTable(NamedTuple):
    max_rows: int
    encoding: str = "utf-8"


def read_table(
    path: Path | str, columns: Collection[str] | None = None, max_rows: int = MAX_SIDE_ROWS
) -> pd.DataFrame:
    """CSV, JSON Lines or Parquet, with names in snake case. CSV cells stay text, and empty ones are null.

    With `columns`, no other is kept in memory, and `attrs["columns"]` still names them all.
    The index counts rows from 0. `numbers` and `flags` turn it back into a line of the file.
    """
    path = Path(path)
    check_file(path)
    seen: dict[str, None] = {}
    wanted = _wanted(columns, seen)
    place, point_is_usual = "line", True
    if is_parquet(path):
        parts, place = _parquet_parts(path, wanted, max_rows), "row"
    elif re.match(JSON_START, _head(path)) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        parts = _json_parts(path, wanted, max_rows)
    else:
        sheet = open_sheet(path, _SideTable(max_rows), _has_usual_name, _SAVE_AS_UTF8)
        parts, point_is_usual = _delimited_parts(replace(sheet, strict=False), wanted), sheet.point_is_usual
    return _joined(parts, path, seen, place, point_is_usual, max_rows)


def read_tabs(path: Path, columns: Collection[str]) -> list[pd.DataFrame]:
    """Each sheet of a workbook as `read_table` would give it, or the one table of any other file."""
    if not is_workbook(path):
        return [read_table(path, columns)]
    require_file(path)
    tabs = []
    for sheet in open_workbook(path, _SideTable(MAX_SIDE_ROWS), _has_usual_name):
        seen: dict[str, None] = {}
        if any(sheet.names):
            tabs.append(_joined(_delimited_parts(sheet, _wanted(columns, seen)), path, seen, "row"))
    return tabs


def _wanted(columns: Collection[str] | None, seen: dict[str, None]) -> Callable[[str], bool]:
    def wanted(name: str) -> bool:
        seen[_column_name(name)] = None
        return columns is None or _column_name(name) in columns

    return wanted


def _joined(
    parts: Iterable[pd.DataFrame],
    path: Path,
    seen: dict[str, None],
    place: str,
    point_is_usual: bool = True,
    max_rows: int = MAX_SIDE_ROWS,
) -> pd.DataFrame:
    kept, size = [], 0
    for part in parts:
        kept.append(_with_plain_names(part, path.name))
        size += int(part.memory_usage(deep=True).sum())
        check_bytes(f"{path.name}, once read,", size, _room(max_rows), _FEWER)
    frame = pd.concat(kept)
    # Bytes, since pandas copies and compares `attrs` in most operations.
    packed = frame.index.to_numpy(np.int64).tobytes()
    frame = frame.reset_index(drop=True)
    frame.attrs = {
        "file": path.name,
        "columns": tuple(filter(None, seen)),
        "place": place,
        "lines": packed,
        "point_is_usual": point_is_usual,
    }
    return frame


def as_table(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame as `read_table` would give it. A named index becomes a column."""
    named = any(name is not None and name not in frame for name in frame.index.names)
    table = _with_plain_names(frame.reset_index(drop=not named), "The DataFrame")
    table.attrs = {"file": "The DataFrame", "columns": tuple(table.columns)}
    return table


def some_ids(ids: Iterable[object], limit: int = 5) -> str:
    """`some`, for case ids. Any that could be an account, given by mistake, is shown by its shape."""
    given = list(map(str, ids))
    shown = [each if _HARMLESS_ID.fullmatch(each) else shape(each) for each in given[:limit]]
    return ("" if shown == given[:limit] else "ids shaped like ") + some([*shown, *given[limit:]], limit)


def _column_name(name: str) -> str:
    return _USUAL_NAMES.get(name_key(name), snake_case(name))


def _with_plain_names(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    names = [_column_name(str(name)) for name in frame.columns]
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise UserError(f"{source} has more than one column named {some(repeated)}. Keep one of each.")
    return frame.set_axis(names, axis="columns").loc[:, [bool(name) for name in names]]


def _room(max_rows: int) -> int:
    return _MAX_BYTES * max(1, max_rows // MAX_SIDE_ROWS)


def _has_usual_name(names: list[str]) -> bool:
    return any(name_key(name) in _USUAL_NAMES for name in names)


# Each form is read in parts, whose index holds the lines of the file.
def _parquet_parts(path: Path, wanted: Callable[[str], bool], max_rows: int) -> Iterator[pd.DataFrame]:
    names, rows = parquet_shape(path, max_rows)
    done, names = 0, list(dict.fromkeys(filter(wanted, names)))
    if not (rows and names):
        yield pd.DataFrame(columns=names)
        return
    for batch in parquet_batches(path, names):
        yield batch.to_pandas().set_axis(pd.RangeIndex(done + 1, done + len(batch) + 1))
        done += len(batch)


def _delimited_parts(sheet: Sheet, wanted: Callable[[str], bool]) -> Iterator[pd.DataFrame]:
    if not any(sheet.names):
        raise UserError(f"{sheet.path.name} has no header. Add a first line that names the columns.")
    columns = [at for at, name in enumerate(sheet.names) if wanted(name)]
    names = [sheet.names[at] for at in columns]
    yield pd.DataFrame(columns=names, dtype="str")
    for batch in sheet.batches(columns) if columns else ():
        part = pa.table([batch[at].text for at in columns], list(map(str, columns))).to_pandas()
        yield part.mask(part == "").set_axis(names, axis="columns").set_axis(batch[columns[0]].lines)


def _json_parts(path: Path, wanted: Callable[[str], bool], max_rows: int) -> Iterator[pd.DataFrame]:
    kept_as = cache(lambda name: _column_name(name) if wanted(name) else "")
    records: dict[int, dict[str, object]] = {}
    names: set[str] = set()
    rows, limit = 0, _room(max_rows)
    for rows, (line, record) in enumerate(json_records(path, max_rows), 1):
        if not names.issuperset(record):
            names.update(record)
            check_size(path, len(names), rows, max_rows)
        records[line] = {kept_as(name): value for name, value in record.items() if kept_as(name)}
        if len(records) * len(names) > 1 << 18:
            # A name that one line has is a cell in every row.
            check_bytes(f"{path.name}, once read,", 8 * rows * len(names), limit, _FEWER)
            yield pd.DataFrame(list(records.values()), list(records))
            records = {}
    if not rows:
        raise UserError(f"{path.name} is empty. Copy or export it again.")
    if records:
        yield pd.DataFrame(list(records.values()), list(records))


def _head(path: Path) -> str:
    with open_bytes(path) as (stream, _):
        return stream.read(4096).decode("utf-8-sig", "replace").lstrip()


def json_records(path: Path, max_rows: int = MAX_SIDE_ROWS) -> Iterator[tuple[int, dict[str, Any]]]:
    """The object on each line, or each item of one array, with its number."""
    is_array = _head(path).startswith("[")
    for line, text in [(1, _whole_array(path))] if is_array else text_lines(path, max_rows=max_rows):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{path.name}, line {line + getattr(error, 'lineno', 1) - 1}: this is not whole JSON. "
                "Write one object a line. If it is the last line, the file may be cut off."
            ) from None
        for number, record in enumerate(value, 1) if is_array else [(line, value)]:
            if not isinstance(record, dict):
                raise UserError(
                    f"{path.name}, line {number}: this is no JSON object. Write one object a line."
                )
            yield number, record


def _whole_array(path: Path) -> str:
    with open_bytes(path) as (stream, _):
        data = stream.read(_MAX_ARRAY_BYTES + 1)
    check_bytes(f"The JSON array in {path.name}", len(data), _MAX_ARRAY_BYTES, "Write one object a line.")
    check_packing(path, len(data), path.stat().st_size)
    check_size(path, 0, data.count(b"{") + data.count(b"["), MAX_SIDE_ROWS)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise not_text(path, f"line {line}", "utf-8", "Save it as UTF-8.") from None


def _lines(frame: pd.DataFrame) -> np.ndarray:
    lines = np.frombuffer(frame.attrs.get("lines", b""), np.int64)
    index = frame.index.to_numpy()
    known = index.dtype.kind == "i" and bool(np.all((index >= 0) & (index < len(lines))))
    return lines[index] if known else np.arange(len(frame)) + 1


def column_cells(frame: pd.DataFrame, column: str) -> Cells:
    file = frame.attrs.get("file", "The table")
    if column not in frame:
        raise UserError(f"{file} has no column {column!r}. Its columns are {some(frame.columns, 12)}.")
    text = pa.array(frame[column].astype("string").str.strip().fillna("").to_numpy(), pa.string())
    return Cells(text, _lines(frame), file, column, place=frame.attrs.get("place", "row"))


def numbers(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column as float64, NaN where it is blank. Anything else but a finite number is refused."""
    if column in frame and frame[column].dtype.kind in "iufb":
        values = frame[column].to_numpy(np.float64, na_value=np.nan)
        if not np.isinf(values).any():
            return pd.Series(values, frame.index, name=column)
    cells = column_cells(frame, column)
    remedy = "Save the numbers with no thousands mark, and commas between the columns."
    mark = find_decimal([cells], frame.attrs.get("point_is_usual", True), remedy)
    return pd.Series(read_numbers(cells, mark, percent=True), frame.index, name=column)


def flags(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column of 1 and 0, true and false or yes and no, as Int8 that is null where it is blank."""
    values = read_flags(column_cells(frame, column))
    return pd.Series(pd.arrays.IntegerArray(values, values < 0), frame.index, name=column)


def _as_text(value: object) -> object:
    # A spreadsheet runs a cell that starts with one of these as a formula.
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def write_csv(frame: pd.DataFrame, path: Path | None = None) -> str:
    """CSV whose text no spreadsheet runs as a formula. It is returned, and saved if a path is given."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # The writer leaves a lone carriage return bare, where it would start a new row.
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if path is not None:
        with atomic(Path(path)) as scratch:
            scratch.write_bytes(text.encode())
    return text

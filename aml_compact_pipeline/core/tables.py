"""Users' side tables (predictions, cases, scores, ratings), and CSV written for people."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.masking import shape
from aml_compact_pipeline.core.sheets.cells import Cells, find_decimal, read_flags, read_numbers
from aml_compact_pipeline.core.sheets.header import name_key, snake_case
from aml_compact_pipeline.core.sheets.opening import check_file, open_bytes
from aml_compact_pipeline.core.sheets.sheet import broken_parquet, is_parquet, open_sheet

# Names that tell a header from a title above it, and that are found even when run together.
_USUAL_NAMES = {
    name_key(name): name
    for name in ("case_id", "row", "prediction", "prompt_hash", "ht_weight", "stratum_population")
}
_SAVE_AS_UTF8 = "Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
# One of our ids, or too short to be an account.
_HARMLESS_ID = re.compile(r"[cg][0-9a-f]{15}|.{0,5}")


class _SideTable(NamedTuple):
    encoding: str = "utf-8"
    max_rows: int = 300_000_000


def read_table(path: Path | str, columns: Collection[str] | None = None) -> pd.DataFrame:
    """CSV, JSON Lines or Parquet, with names in snake case. CSV cells stay text, and empty ones are null.

    With `columns`, no other is kept in memory, and `attrs["columns"]` still names them all.
    The index counts rows from 0. `numbers` and `flags` turn it back into a line of the file.
    """
    path = Path(path)
    check_file(path)
    seen: dict[str, None] = {}

    def wanted(name: str) -> bool:
        seen[_column_name(name)] = None
        return columns is None or _column_name(name) in columns

    lines, place, point_is_usual = None, "line", True
    if is_parquet(path):
        frame, place = _read_parquet(path, wanted), "row"
    elif _is_json(path):
        frame, lines = _read_json(path, wanted)
    else:
        frame, lines, point_is_usual = _read_delimited(path, wanted)
    frame = _with_plain_names(frame, path.name)
    # Bytes, since pandas copies and compares `attrs` in most operations.
    packed = (np.arange(len(frame)) + 1 if lines is None else lines).astype(np.int64).tobytes()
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


def _read_parquet(path: Path, wanted: Callable[[str], bool]) -> pd.DataFrame:
    try:
        with pq.ParquetFile(path) as file:
            names = list(dict.fromkeys(filter(wanted, file.schema_arrow.names)))
            return file.read(names).to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise broken_parquet(path, error) from None


def _head(path: Path) -> bytes:
    with open_bytes(path) as (stream, _):
        return stream.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()


def _is_json(path: Path) -> bool:
    starts_so = re.match(rb'(\[\s*)?\{\s*"', _head(path))
    return bool(starts_so) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")


def _json_values(path: Path) -> Iterator[tuple[int, object]]:
    """Each line's value, read a line at a time, or each item of one array, with its number."""
    is_array = _head(path).startswith(b"[")
    with open_bytes(path) as (stream, _):
        lines = (line for block in io.BufferedReader(stream, 1 << 20) for line in block.splitlines())
        for line, part in enumerate([stream.read()] if is_array else lines, 1):
            try:
                text = part.decode("utf-8-sig")
                if is_array:
                    yield from enumerate(json.loads(text), 1)
                elif text and not text.isspace():
                    yield line, json.loads(text)
            except UnicodeDecodeError as error:
                line += part.count(b"\n", 0, error.start)
                raise UserError(
                    f"{path.name}, line {line}: this is not UTF-8 text. Save it as UTF-8."
                ) from None
            except (ValueError, RecursionError) as error:
                raise UserError(
                    f"{path.name}, line {line + getattr(error, 'lineno', 1) - 1}: this is not whole JSON. "
                    "Write one object a line. If it is the last line, the file may be cut off."
                ) from None


def _read_json(path: Path, wanted: Callable[[str], bool]) -> tuple[pd.DataFrame, np.ndarray]:
    kept_as = cache(lambda name: _column_name(name) if wanted(name) else "")
    records, lines = [], []
    for line, record in _json_values(path):
        if not isinstance(record, dict):
            raise UserError(f"{path.name}, line {line}: this is no JSON object. Write one object a line.")
        records.append({kept_as(name): value for name, value in record.items() if kept_as(name)})
        lines.append(line)
    if not records:
        raise UserError(f"{path.name} is empty. Copy or export it again.")
    return pd.DataFrame(records), np.array(lines)


def _read_delimited(path: Path, wanted: Callable[[str], bool]) -> tuple[pd.DataFrame, np.ndarray, bool]:
    def recognises(names: list[str]) -> bool:
        return any(name_key(name) in _USUAL_NAMES for name in names)

    sheet = open_sheet(path, _SideTable(), recognises, _SAVE_AS_UTF8)
    if not any(sheet.names):
        raise UserError(f"{path.name} has no header. Add a first line that names the columns.")
    columns = [at for at, name in enumerate(sheet.names) if wanted(name)]
    batches = list(sheet.batches(columns)) if columns else []
    texts = [pa.chunked_array([batch[at].text for batch in batches], pa.string()) for at in columns]
    frame = pa.table(texts, [str(at) for at in columns]).to_pandas()
    frame = frame.set_axis([sheet.names[at] for at in columns], axis="columns")
    lines = np.concatenate([np.empty(0, np.int64), *(batch[columns[0]].lines for batch in batches)])
    return frame.mask(frame == ""), lines, sheet.point_is_usual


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

"""A delimited or Parquet file as a stream of batches of text, each cell with its line."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import NUL_REMEDY, Cells, all_within, mask, plain_word
from aml_compact_pipeline.core.sheets.header import Recogniser, find_header
from aml_compact_pipeline.core.sheets.limits import MAX_LINE_BYTES, check_packing, check_size, too_long
from aml_compact_pipeline.core.sheets.opening import (
    ENCODING_REMEDY,
    check_file,
    check_start,
    is_compressed,
    not_text,
    open_bytes,
    read_head,
)
from aml_compact_pipeline.core.sheets.parquet import is_parquet, parquet_batches, parquet_shape

JSON_START = r'(\[\s*)?\{\s*"'
# Each costs a call from Arrow to Python. A line with nothing at all on it does not.
_MAX_BLANK_LINES = 100_000
# The encodings in which a line can be read without those before it.
_BYTEWISE = r"utf-8|ascii|cp125\d|iso8859-\d+"
_SHORT_ROW = "Complete or delete it. If it is the last row, the file may be cut off: copy it again."
_LONG_ROW = "Put quotes around any cell that holds the separator."


class Reading(Protocol):
    """What a reader must be told, since a file does not say it."""

    @property
    def encoding(self) -> str: ...

    @property
    def max_rows(self) -> int: ...


R = TypeVar("R", bound=Reading)


@dataclass(frozen=True)
class Sheet(Generic[R]):
    path: Path
    names: list[str]
    """All empty where the file has no header."""
    separator: str | None
    """None for Parquet."""
    lines_above: int
    rows: int
    """Exact for Parquet. For text, lines estimated from the size of the file."""
    settings: R
    private: bool = False
    encoding_remedy: str = ENCODING_REMEDY
    strict: bool = True
    """Whether a cell that a spreadsheet failed to fill is refused."""
    keep: dict[int, frozenset[str]] = field(default_factory=dict)
    """By position, the plain words of which a row must have one."""
    tally: Counter[str] = field(default_factory=Counter)
    """`left_out` is the rows that `keep` left out of the last whole pass."""
    span: range | None = None
    """The only bytes to read, as `spans` gives them. Lines are then counted from their start."""

    @property
    def point_is_usual(self) -> bool:
        """Whether 1.234 can be taken for a fraction, as it cannot where semicolons hint at decimal commas."""
        return self.separator in (",", None)

    def batches(self, columns: Sequence[int]) -> Generator[dict[int, Cells], None, None]:
        """The given columns, by position. Empty rows and repeats of the header are left out."""
        columns = sorted({*columns, *self.keep})
        place = "line" if self.separator else "row"
        rows = left_out = 0
        for arrays, lines in self._arrays(columns):
            arrays = [each if all_within(each, "!") else pc.utf8_trim_whitespace(each) for each in arrays]
            filled = np.logical_or.reduce([mask(pc.binary_length(array)) > 0 for array in arrays])
            filled &= ~_repeats_header(arrays, [self.names[at] for at in columns])
            for at, words in self.keep.items():
                coded = arrays[columns.index(at)].dictionary_encode()
                known = np.array([plain_word(word) in words for word in coded.dictionary.to_pylist()], bool)
                kept = known[coded.indices.to_numpy()]
                left_out += int(np.count_nonzero(filled & ~kept))
                filled &= kept
            if not filled.all():
                arrays, lines = [array.filter(filled) for array in arrays], lines[filled]
            rows += len(lines)
            check_size(self.path, len(self.names), rows, self.settings.max_rows)
            if len(lines):
                batch = {
                    at: Cells(array, lines, self.path.name, self.names[at], self.private, place)
                    for at, array in zip(columns, arrays, strict=True)
                }
                for cells in batch.values() if self.strict else ():
                    cells.refuse_errors()
                yield batch
        self.tally["left_out"] = left_out

    def spans(self, size: int) -> list[range]:
        """The file's bytes, cut after line ends. There are none if it is short, or cannot be cut.

        A cut may fall within quotes, and reading the span before it is then refused.
        """
        end, encoding = self.path.stat().st_size, codecs.lookup(self.settings.encoding).name
        if not self.separator or is_compressed(self.path) or not re.fullmatch(_BYTEWISE, encoding):
            return []
        cuts = [0]
        with self.path.open("rb") as file:
            for count in range(1, parts := round(end / size)):
                at = file.seek(max(end * count // parts, cuts[-1]))
                # Arrow would drop a byte-order mark at the start of a span.
                if found := re.search(rb"\n(?=[^\xef])", file.read(1 << 16)):
                    cuts.append(at + found.end())
        return list(starmap(range, pairwise([*cuts, end]))) if cuts[1:] else []

    def only(self, span: range) -> Self:
        return replace(self, span=span, lines_above=0 if span.start else self.lines_above, tally=Counter())

    def first_batch(self) -> dict[int, Cells]:
        """Of every column that can be read as text."""
        columns = self._text_columns()
        with closing(replace(self, strict=False).batches(columns)) as batches:
            return next(batches, {}) if columns else {}

    def column(self, position: int) -> Iterator[Cells]:
        """Other rows are empty in one column than in many, so this pass has a tally of its own."""
        return (batch[position] for batch in replace(self, tally=Counter()).batches([position]))

    def ends_in_mid_line(self) -> bool:
        return bool(tail := self._tail()) and not tail.endswith((b"\n", b"\r", b'"'))

    def _text_columns(self) -> list[int]:
        if self.separator:
            return list(range(len(self.names)))
        return [at for at, kind in enumerate(pq.read_schema(self.path).types) if _has_text(kind)]

    def _arrays(self, columns: list[int]) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        return self._delimited(columns) if self.separator else self._parquet(columns)

    def _tail(self) -> bytes:
        """The last bytes of plain text. A cut in a compressed or Parquet file fails that form's checks."""
        if not self.separator or is_compressed(self.path):
            return b""
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - 64, 0))
            return file.read().replace(b"\0", b"")

    def _delimited(self, columns: list[int]) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        skipped: list[int] = []
        ragged: list[arrow_csv.InvalidRow] = []

        def on_ragged(row: arrow_csv.InvalidRow) -> str:
            cut_off = self.span and row.text.count('"') % 2
            if row.text.strip(f' \t\x1a"{self.separator}') or cut_off or len(skipped) > _MAX_BLANK_LINES:
                ragged.append(row)
                return "error"
            # Kept as the number of rows before it, so that later rows can be given their true lines.
            skipped.append(row.number - self.lines_above - 1 - len(skipped))
            return "skip"

        names = [str(position) for position in range(len(self.names))]
        # A quote left open in the last column swallows the rows below it without making a ragged row.
        wanted = [names[position] for position in sorted({*columns, len(names) - 1})]
        done, last_cell = 0, ""
        try:
            with open_bytes(self.path) as (stream, file):
                stream = file.get_stream(self.span.start, len(self.span)) if self.span else stream
                # The loop alone holds the reader, so its read-ahead ends before the file is closed.
                for block, batch in enumerate(
                    filter(len, self._csv_reader(stream, names, wanted, on_ragged))
                ):
                    check_packing(self.path, block * MAX_LINE_BYTES, self.path.stat().st_size)
                    rows = np.arange(done, done + len(batch))
                    done += len(batch)
                    last_cell = batch[names[-1]][-1].as_py()
                    lines = rows + np.searchsorted(skipped, rows, side="right") + self.lines_above + 1
                    yield [batch[names[position]] for position in columns], lines
        except (pa.ArrowInvalid, UnicodeError) as error:
            # Arrow's own message quotes the row, accounts and all.
            if not re.match("Empty CSV|Could not skip initial", str(error)):
                raise self._refusal(error, ragged, self.lines_above + done + len(skipped) + 1) from None
        if "\n" in last_cell and (self.span or ((tail := self._tail().rstrip()) and not tail.endswith(b'"'))):
            raise UserError(
                f"{self.path.name}, line {self.lines_above + done + len(skipped)}, column "
                f"{self.names[-1]!r}: a quote is never closed, and swallows the rows below. Close it."
            )

    def _csv_reader(
        self, stream: Any, names: list[str], wanted: list[str], on_ragged: Callable[..., str]
    ) -> arrow_csv.CSVStreamingReader:
        return arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(
                use_threads=False,  # With threads, Arrow does not know the number of a bad row.
                block_size=MAX_LINE_BYTES,
                skip_rows=self.lines_above,
                column_names=names,
                encoding=self.settings.encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
        )

    def _refusal(self, error: Exception, ragged: list[arrow_csv.InvalidRow], line: int) -> UserError:
        if ragged:
            row = ragged[0]
            if not row.text.strip(f' \t\x1a"{self.separator}'):
                return UserError(
                    f"{self.path.name} has more lines of only spaces than the limit of {_MAX_BLANK_LINES:,}. "
                    "Delete them."
                )
            if "\0" in row.text:
                return _holds_nul(self.path, row.number)
            remedy = _SHORT_ROW if row.actual_columns < row.expected_columns else _LONG_ROW
            return UserError(
                f"{self.path.name}, line {row.number}: the table has {row.expected_columns} columns, and "
                f"this row has {row.actual_columns}. {remedy}"
            )
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            found = re.search(r"Row #(\d+)", str(error))
            where = f"line {found[1]}" if found else f"after line {line - 1}"
            return not_text(self.path, where, self.settings.encoding, self.encoding_remedy)
        return too_long(self.path, line)

    def _parquet(self, columns: list[int]) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        # By position, since AMLworld names two columns Account.
        done, wanted = 0, list(dict.fromkeys(self.names[position] for position in columns))
        order = [at for name in wanted for at, other in enumerate(self.names) if other == name]
        for batch in parquet_batches(self.path, wanted):
            arrays = [as_text(batch.column(order.index(position))) for position in columns]
            yield arrays, np.arange(done, done + len(batch)) + 1
            done += len(batch)


def _repeats_header(arrays: list[pa.Array], names: list[str]) -> np.ndarray:
    """Files joined end to end keep their headers, each with its byte-order mark."""
    same = np.ones(len(arrays[0]), bool)
    for array, name in zip(arrays, names, strict=True):
        same &= mask(pc.is_in(array, pa.array([name, f"\ufeff{name}", f'\ufeff"{name}"'])))
        if not same.any():
            break
    return same


def _has_text(kind: pa.DataType) -> bool:
    other = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return not isinstance(kind, pa.BaseExtensionType) and not any(test(kind) for test in other)


def as_text(array: pa.Array) -> pa.Array:
    """Typed values as text that loses nothing, so that every form of file takes one path."""
    if pa.types.is_floating(array.type):
        values = array.drop_null().to_numpy()
        # Whole numbers that a missing value turned to floats, as long as no digit can have been lost.
        if np.all(
            (np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)) & (values == np.floor(values))
        ):
            array = array.cast(pa.int64())
    return array.cast(pa.string()).fill_null("")


def _holds_nul(path: Path, line: int) -> UserError:
    return UserError(f"{path.name}, line {line}: it holds a NUL character. {NUL_REMEDY}")


def open_sheet(
    path: Path, settings: R, recognises: Recogniser, encoding_remedy: str = ENCODING_REMEDY
) -> Sheet[R]:
    """Look at the start of a file, and refuse one that is past a limit."""
    check_file(path)
    if is_parquet(path):
        names, rows = parquet_shape(path, settings.max_rows)
        return Sheet(path, names, None, 0, rows, settings)

    head, lines = read_head(path, settings.max_rows)
    try:
        text = codecs.getincrementaldecoder(settings.encoding)().decode(head).removeprefix("\ufeff")
    except UnicodeError as error:
        line = head.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise not_text(path, f"line {line}", settings.encoding, encoding_remedy) from None
    # In UTF-16 with no byte-order mark, every other byte of plain text is NUL.
    if "\0" in text[:2]:
        raise not_text(path, "line 1", settings.encoding, encoding_remedy)
    if (at := text.find("\0", 0, 4096)) >= 0:
        raise _holds_nul(path, len(re.split("\r\n?|\n", text[:at])))
    check_start(path, text[:512].encode())
    if (header := find_header(text, recognises)) is None:
        raise UserError(f"{path.name} is empty. Copy or export it again.")
    if re.match(JSON_START, text.lstrip()) or (len(header.names) < 2 and not recognises(header.names)):
        raise UserError(
            f"{path.name} is not a table whose columns are parted by commas, semicolons, tabs or bars. "
            "Convert it to CSV, with a header and a row for each record."
        )
    check_size(path, len(header.names), 0, settings.max_rows)
    rows = lines - header.lines
    return Sheet(path, header.names, header.separator, header.lines, rows, settings, False, encoding_remedy)

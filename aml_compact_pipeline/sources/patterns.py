"""AMLworld's patterns file, and the join that gives illicit rows their typology and attempt."""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import TYPOLOGIES, labels, rows_of
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.sheets.cells import Cells, plain_word
from aml_compact_pipeline.core.sheets.header import SEPARATORS
from aml_compact_pipeline.core.sheets.opening import ENCODING_REMEDY, check_file, text_lines
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.sources.layouts import AMLWORLD, AMLWORLD_HEADER, Source
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import TransferReader

_MARKER = re.compile(r"(BEGIN|END)\s+LAUNDERING\s+ATTEMPT\W*([a-z _-]*)", re.IGNORECASE)
_MAX_LINES = 2_000_000
_WIDTH = len(AMLWORLD_HEADER)


@dataclass(frozen=True)
class Patterns:
    transactions: pa.Table
    accounts: pa.Table
    typology: np.ndarray
    attempt: np.ndarray
    lines: np.ndarray


@dataclass(frozen=True)
class _Rows(Sheet):
    """The rows between the markers, as a sheet of one batch."""

    cells: tuple[Cells, ...] = ()

    def batches(self, columns: Sequence[int]) -> Generator[dict[int, Cells], None, None]:
        yield dict(enumerate(self.cells))


def _attempt_rows(path: Path, encoding: str) -> Iterator[tuple[int, int, str, str]]:
    """Each transfer's line, attempt, typology and text."""
    attempt, typology, number = -1, None, 0
    for number, line in text_lines(path, encoding, ENCODING_REMEDY, _MAX_LINES):
        where = f"{path.name}, line {number}"
        if marker := _MARKER.search(line):
            begins = marker[1].upper() == "BEGIN"
            if begins == (typology is not None):
                lost = "END" if begins else "BEGIN"
                raise UserError(f"{where}: the {lost} line before it is missing. Copy the file again.")
            typology = "-".join(re.findall("[a-z]+", marker[2].lower())) if begins else None
            attempt += begins
            if begins and typology not in TYPOLOGIES:
                raise UserError(f"{where}: {typology!r} is no typology. Use one of {', '.join(TYPOLOGIES)}.")
        elif typology is not None:
            if line.strip(',;\t|" '):
                yield number, attempt, typology, line
        elif len(re.findall(r"[,;\t|]\W*\d", line[:1000])) > 3:
            raise UserError(f"{where}: a transfer stands outside any attempt. Put it below a BEGIN line.")
    if typology is not None:
        raise UserError(
            f"{path.name}, line {number}: the last attempt has no END line. "
            "The file is cut off: copy it again."
        )
    if attempt < 0 and number:
        raise UserError(f"{path.name} has no BEGIN LAUNDERING ATTEMPT line. Copy it again, or remove it.")


def read_patterns(path: Path, settings: SourceSettings, private: bool = False) -> Patterns | None:
    """None where the file holds no attempt."""
    check_file(path)
    found = list(_attempt_rows(path, settings.encoding))
    if not found:
        return None
    numbers, attempts, typologies, texts = zip(*found, strict=True)
    separator = max(SEPARATORS, key=texts[0].count)
    rows = [next(csv.reader([text], delimiter=separator, skipinitialspace=True)) for text in texts]
    for number, row in zip(numbers, rows, strict=True):
        if len(row) < _WIDTH or any(row[_WIDTH:]):
            raise UserError(
                f"{path.name}, line {number}: the row has {len(row)} cells, not {_WIDTH}. Correct it."
            )
    lines = np.array(numbers)
    cells = tuple(
        Cells(pa.array([row[at].strip() for row in rows]), lines, path.name, name, private)
        for at, name in enumerate(AMLWORLD_HEADER)
    )
    # The file is seldom saved again with the transactions, so their decimal mark and time form are not its.
    own = settings.model_copy(update={"decimal": "auto", "time_format": None})
    sheet = _Rows(path, list(AMLWORLD_HEADER), separator, 0, len(rows), own, cells=cells)
    positions = {role: places[0] for role, places in AMLWORLD.candidates(sheet.names).items()}
    tables = TransferReader(Source(sheet, AMLWORLD, positions)).read(sheet.batches(range(_WIDTH)))
    return Patterns(*tables, np.array(typologies), np.array(attempts, np.int32), lines)


def _keys(transactions: pa.Table, accounts: pa.Table) -> pd.DataFrame:
    keys = transactions.select(["timestamp", "amount_paid", "amount_received"]).to_pandas()
    for name in ("payment_currency", "receiving_currency", "payment_format"):
        keys[name] = transactions[name].to_pandas().map(plain_word).astype(str)
    for end in ("source", "target"):
        for name in accounts.column_names:
            keys[f"{end}_{name}"] = accounts[name].take(transactions[end]).to_pandas()
    # Equal rows are separate payments, so the nth in one file goes with the nth in the other.
    keys["repeat"] = keys.groupby(list(keys.columns)).cumcount()
    return keys


def join_patterns(
    transactions: pa.Table, accounts: pa.Table, patterns: Patterns
) -> tuple[pa.Table, np.ndarray]:
    """The transactions with typology and attempt, and the lines of pattern rows that match no illicit row."""
    illicit = np.flatnonzero(labels(transactions) == 1)
    ours = _keys(rows_of(transactions, illicit), accounts).assign(row=illicit)
    rows = _keys(patterns.transactions, patterns.accounts).merge(ours, how="left")["row"]
    matched = rows.notna().to_numpy()
    own = rows[matched].to_numpy(np.int64)
    names, codes = np.unique(patterns.typology[matched], return_inverse=True)
    typology = pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(names.tolist(), pa.string()))
    known, parts = pa.record_batch({"typology": typology, "attempt": patterns.attempt[matched]}), []
    for block in blocks(transactions.num_rows):
        position = np.full(block.stop - block.start, -1, np.int32)
        inside = np.flatnonzero((own >= block.start) & (own < block.stop))
        position[own[inside] - block.start] = inside
        parts.append(known.take(pa.array(position, mask=position < 0)))
    for name, column in zip(known.column_names, pa.Table.from_batches(parts).columns, strict=True):
        transactions = transactions.set_column(transactions.schema.get_field_index(name), name, column)
    return transactions, patterns.lines[~matched]

"""A Parquet file in batches that fit the memory, however well its values are packed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.limits import MAX_LINE_BYTES, check_packing, check_size, too_long

_BATCH_ROWS, _BATCH_BYTES = 65_536, 256 << 20


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def _opened(path: Path, read_dictionary: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, read_dictionary=read_dictionary) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path.name} cannot be read as Parquet ({error}). Save or copy it again.") from None


def parquet_shape(path: Path, max_rows: int) -> tuple[list[str], int]:
    """The names of the columns and the number of rows, if the file is within the limits."""
    with _opened(path) as file:
        about, names = file.metadata, file.schema_arrow.names
        check_size(path, len(names), about.num_rows, max_rows)
        unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        check_packing(path, unpacked, path.stat().st_size)
        return names, about.num_rows


def parquet_batches(path: Path, names: list[str]) -> Iterator[pa.RecordBatch]:
    # A value is stored once however many rows hold it, so the stored ones tell how large a batch could get.
    with _opened(path, names) as file:
        first = next(file.iter_batches(1, columns=names, use_threads=False), None)
    widest = 1 + sum(map(_longest, first.columns if first else []))
    done = unpacked = 0
    with _opened(path) as file:
        rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES // widest)
        for batch in file.iter_batches(rows, columns=names, use_threads=False):
            batch = pa.record_batch(list(map(_plain, batch.columns)), batch.schema.names)
            if max(map(_longest, batch.columns), default=0) > MAX_LINE_BYTES:
                raise too_long(path, done + 1)
            done, unpacked = done + len(batch), unpacked + batch.nbytes
            check_packing(path, unpacked, path.stat().st_size)
            yield batch


def _plain(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _longest(array: pa.Array) -> int:
    values = array.dictionary if pa.types.is_dictionary(array.type) else array
    is_text = values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return (pc.max(pc.binary_length(values)).as_py() or 0) if is_text else 0

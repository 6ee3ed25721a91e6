"""A file's bytes, whether or not it is compressed, and the refusals that all readers share."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import require_file

MAX_LINE_BYTES = 4 << 20
MAX_COLUMNS = 2_000
ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in --set source.encoding=cp1252 (or utf-16)."

_LONGEST_SAMPLE = 256 << 20
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ARCHIVE = "an archive. Unpack it, and give the file inside."
# How a file starts when it is no table, and what it then is.
_NO_TABLES = {
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Fetch that with: git lfs pull",
    rb"[./]*(git/)?annex/objects/": "a git-annex pointer, and not the data. Fetch that with: git annex get",
    rb"(?i)\s*<(!doctype html|html)": "a web page, and not the data. Download the file itself.",
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0": (
        "a workbook. Save the sheet as CSV in UTF-8."
    ),
    rb".{257}ustar|7z\xbc\xaf|Rar!\x1a": _ARCHIVE,
}
_PACKED = rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*_CODECS, ".xz", ".zip")


def check_file(path: Path) -> None:
    require_file(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UserError(f"{path.name} is a workbook. Save the sheet as CSV in UTF-8.")
    with path.open("rb") as file:
        start = file.read(512)
    if not is_compressed(path) or not re.match(_PACKED, start):
        check_start(path, start)


def check_start(path: Path, start: bytes) -> None:
    """Name what a file is, where its first bytes show that it is no table."""
    for pattern, what in (*_NO_TABLES.items(), (_PACKED, _ARCHIVE)):
        if re.match(pattern, start[:512], re.DOTALL):
            raise UserError(f"{path.name} is {what}")


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[Any, pa.NativeFile]]:
    """The content, and the file under it, whose position says how much of it has been used."""
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        file = stack.enter_context(pa.OSFile(str(path)))
        try:
            if suffix == ".zip":
                archive = zipfile.ZipFile(file)
                names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
                if len(names) != 1:
                    raise UserError(f"{path.name} holds {len(names)} files. Unpack the one that you want.")
                yield archive.open(names[0]), file
            elif suffix == ".xz":
                yield stack.enter_context(lzma.open(file)), file
            else:
                yield pa.input_stream(file, compression=_CODECS.get(suffix)), file
        except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            if not is_compressed(path):
                raise
            raise UserError(
                f"{path.name} cannot be unpacked ({error}). It may be cut off: copy it again."
            ) from None


def read_head(path: Path) -> tuple[bytes, float]:
    """A little more than one longest line, and about how many times that the whole content is."""
    with open_bytes(path) as (stream, file):
        head = stream.read(MAX_LINE_BYTES + 1)
        check_start(path, head)
        unpacked = len(head)
        # A decompressor takes more of the file than it has yet given out, which a longer sample makes small.
        while file.tell() < MAX_LINE_BYTES and unpacked < _LONGEST_SAMPLE:
            if not (block := stream.read(MAX_LINE_BYTES)):
                break
            unpacked += len(block)
        if len(head) <= MAX_LINE_BYTES:
            return head, 1.0
        return head, unpacked / len(head) * path.stat().st_size / file.tell()


def too_long(path: Path, line: int) -> UserError:
    return UserError(
        f"{path.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MiB, at or after line "
        f"{line}. Look there for a quote that is never closed, or for lost line ends."
    )


def check_size(path: Path, columns: int, rows: int, max_rows: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{path.name} has {columns:,} columns, above the limit of {MAX_COLUMNS:,}. "
            "Save it with only the columns that are needed."
        )
    if rows > max_rows:
        raise UserError(
            f"{path.name} has more rows than the limit of {max_rows:,}. "
            "Use a shorter period, or raise source.max_rows if this machine has the memory."
        )

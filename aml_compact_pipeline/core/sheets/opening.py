"""A file's bytes, whether or not it is compressed, and the refusals that all readers share."""

import io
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
from aml_compact_pipeline.core.sheets.limits import (
    MAX_LINE_BYTES,
    MAX_SIDE_ROWS,
    check_packing,
    check_size,
    too_long,
)

ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in --set source.encoding=cp1252."

_LONGEST_SAMPLE = 64 << 20
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ARCHIVE = "an archive. Unpack it, and give the file inside."
_CONVERT = "and not a table. Convert it to CSV, with a header and a row for each record."
# How a file starts when it is no table, and what it then is.
_NO_TABLES = {
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Fetch that with: git lfs pull",
    rb"[./]*(git/)?annex/objects/": "a git-annex pointer, and not the data. Fetch that with: git annex get",
    rb"(?i)\s*<(!doctype html|html)": "a web page, and not the data. Download the file itself.",
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0": (
        "a workbook. Save the sheet as CSV in UTF-8."
    ),
    rb"\s*<(\?xml|[\w:.-]+( xmlns|>[ \r\n]*<))": f"XML, {_CONVERT}",
    rb"\{1:F|(.*\n)?:20:[^\n]*\n:2\d": f"a SWIFT statement, such as MT940, {_CONVERT}",
    rb"\s*(OFXHEADER|!Type:|!Account|UNA:\+|UNB\+|01,[^\n]*/\s+02,)": f"a bank's statement, {_CONVERT}",
    rb"%PDF-|\{\\rtf|\x89PNG|\xff\xd8\xff": f"a document or a picture, {_CONVERT}",
    rb"SQLite format 3|ARROW1\0|\x80[\x04\x05]\x95": f"a program's own store, {_CONVERT}",
    rb".{257}ustar|7z\xbc\xaf|Rar!\x1a": _ARCHIVE,
}
_PACKED = rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"


def encoding_remedy(section: str) -> str:
    return f'Save it as UTF-8, or add its encoding under {section} in the mapping, as encoding = "cp1252".'


def not_text(path: Path, where: str, encoding: str, remedy: str) -> UserError:
    with open_bytes(path) as (stream, _):
        if stream.read(2) in (b"\xff\xfe", b"\xfe\xff") and not encoding.startswith("utf-16"):
            remedy = f"It starts with the mark of UTF-16. {remedy.replace('cp1252', 'utf-16')}"
    return UserError(f"{path.name}, {where}: this is not {encoding.upper()} text. {remedy}")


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
        if re.match(pattern, start[:512].removeprefix(b"\xef\xbb\xbf"), re.DOTALL):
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


def read_head(path: Path, max_rows: int) -> tuple[bytes, int]:
    """A little more than one longest line, and about how many lines the whole content has."""
    with open_bytes(path) as (stream, file):
        head = stream.read(MAX_LINE_BYTES + 1)
        check_start(path, head)
        lines, unpacked = max(head.count(b"\n"), head.count(b"\r")), len(head)
        # A small file is counted as it is read, so that its empty lines do not count against the limit.
        if len(head) <= MAX_LINE_BYTES:
            return head, lines
        # A decompressor takes more of the file than it has yet given out, which a longer sample makes small.
        unbroken, seen = len(head) - max(head.rfind(b"\n"), head.rfind(b"\r")) - 1, lines
        while file.tell() < MAX_LINE_BYTES and unpacked < _LONGEST_SAMPLE and unbroken <= MAX_LINE_BYTES:
            if not (block := stream.read(MAX_LINE_BYTES)):
                break
            ends = max(block.count(b"\n"), block.count(b"\r"))
            unpacked, seen = unpacked + len(block), seen + ends
            unbroken = 0 if ends else unbroken + len(block)
        if unbroken > MAX_LINE_BYTES:
            raise too_long(path, seen + 1)
        lines = int(seen * path.stat().st_size / file.tell())
        check_size(path, 0, lines - 1, max_rows)
        check_packing(path, unpacked, file.tell())
        return head, lines


def text_lines(
    path: Path, encoding: str = "utf-8", remedy: str = "Save it as UTF-8.", max_rows: int = MAX_SIDE_ROWS
) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, trimmed and with its number, as long as the file keeps to the limits."""
    read_head(path, max_rows)
    number = unpacked = checked = 0
    with open_bytes(path) as (stream, file):
        # Bad bytes are let through until their line is known.
        text = io.TextIOWrapper(stream, encoding, "surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
                if (length := len(line.encode())) > MAX_LINE_BYTES:
                    raise too_long(path, number)
                if (unpacked := unpacked + length) > checked + (1 << 20):
                    check_packing(path, checked := unpacked, file.tell())
                    check_size(path, 0, number, max_rows)
                if line := line.lstrip("\ufeff").strip():
                    yield number, line
        except UnicodeError:
            raise not_text(path, f"line {max(number, 1)}", encoding, remedy) from None

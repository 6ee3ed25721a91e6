"""The limits on a user's file, and the refusal of each. docs/files.md states them."""

from pathlib import Path

from aml_compact_pipeline.core.errors import UserError

MAX_LINE_BYTES = 4 << 20
MAX_COLUMNS = 2_000
MAX_SIDE_ROWS = 10_000_000
# Real tables pack to a fifth or a twentieth. A small file may pack as well as it likes.
_MAX_PACKING, _SMALL = 200, 32 << 20


def too_long(path: Path, line: int) -> UserError:
    return UserError(
        f"{path.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MiB, at or after line "
        f"{line}. Look there for a huge cell, a quote that is never closed, or lost line ends."
    )


def check_size(path: Path, columns: int, rows: int, max_rows: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{path.name} has {columns:,} columns, above the limit of {MAX_COLUMNS:,}. "
            "Save it with only the columns that are needed."
        )
    if rows > max_rows:
        raise UserError(
            f"{path.name} has more rows than the limit of {max_rows:,}. Give fewer. For a dataset, "
            "you can raise source.max_rows if this machine has the memory."
        )


def check_bytes(name: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise UserError(f"{name} is larger than the limit of {limit >> 20:,} MiB. {remedy}")


def check_packing(path: Path, unpacked: int, packed: int) -> None:
    """Stop a small file from growing until it fills the memory."""
    if unpacked > max(_SMALL, _MAX_PACKING * packed):
        raise UserError(
            f"{path.name} unpacks to more than the limit of {_MAX_PACKING} times its size. "
            "If it is sound, give its content as plain text."
        )

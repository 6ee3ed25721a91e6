"""Writing files so that a crash leaves no half of one and no new reader gets in, and hashing them."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core.errors import UserError

# A smaller file is hashed in no time, and so always is.
LARGE_FILE = 16 << 20
# The coarsest that a file system's clock gets. A second write within one tick would leave a stamp as it is.
_CLOCK_TICK_NS = 2 * 10**9
_remembered: dict[str, Any] = {}


@contextmanager
def atomic(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends well.

    Nobody can read the new file who could not read the old. A `private` file is for its owner only.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    old = path.stat() if path.exists() else None
    scratch.touch(0o600 if private or old else 0o666)
    try:
        yield scratch
        if old:
            other_group = scratch.stat().st_gid != old.st_gid
            _set_mode(scratch, old.st_mode & (0o700 if private else 0o707 if other_group else 0o777))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def keep_private(*paths: Path) -> None:
    """Take every right on these files or folders from all but their owner."""
    for path in paths:
        _set_mode(path, path.stat().st_mode & 0o700)


def private_folder(folder: Path) -> Path:
    """Make the folder if need be, for its owner only."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    keep_private(folder)
    return folder


def _set_mode(path: Path, mode: int) -> None:
    # A drive without modes, such as a Windows share, refuses this and decides by itself who may read.
    with suppress(PermissionError):
        path.chmod(mode)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> tuple[int, ...]:
    """Changes with every write, even one after which the size and the modification time are put back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remembered_sha256(path: Path, notes: Path | None = None) -> str:
    """`sha256`, but a large file is not read again while its stamp is the same.

    This process remembers stamps, and so does the folder `notes`.
    """
    if path.stat().st_size < LARGE_FILE:
        return sha256(path)
    name, before = digest(str(path.resolve()))[:20], [path.stat().st_ino, *stamp(path)]
    note = notes and notes / f"{name}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (known := read_json(note) if note else _remembered[name])["stamp"] == before:
            _remembered[name] = known
            return str(known["sha256"])
    settled = time.time_ns() - max(before[-2:]) > _CLOCK_TICK_NS
    found = sha256(path)
    if settled and before[1:] == list(stamp(path)):
        _remembered[name] = {"stamp": before, "sha256": found}
        if note:
            write_json(note, _remembered[name])
    return found


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is {'a folder' if path.is_dir() else 'not there'}. Give the path of a file.")

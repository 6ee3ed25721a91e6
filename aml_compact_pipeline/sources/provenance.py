"""Where a dataset's files come from, which decides whether it is private. A name or header proves nothing."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from aml_compact_pipeline.core.files import remembered_sha256
from aml_compact_pipeline.sources.checksums import PUBLIC

# The roles of the files that vouch for a dataset. No case depends on them.
WITNESSES = ("simulated", "downloaded")


class Marker(BaseModel):
    """`NAME_Simulated.json`, which says that the files beside it are simulated."""

    rows: int
    """Or an export's customers. Its CSV is then the first file of bookings, and it has no patterns."""
    seed: int
    version: int
    head_sha256: str
    """Of the CSV's first 64 KiB: quick at any size, and true of no other file put in its place."""
    size: int = 0
    patterns_sha256: str = ""
    checksums: list[str] = []
    """Of every file of rows, whole."""
    quarters: int = 0
    """Of a bank's year, the drops that have been written."""
    shift_from: str | None = None
    hiding: float | None = None
    """How well the launderers of a hard set hide."""


def head_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(65_536)).hexdigest()


def read_marker(path: Path, transactions: Path | None = None) -> Marker | None:
    """None if there is none, or if it was not written for these `transactions`."""
    try:
        marker = Marker.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return None if transactions and marker.head_sha256 != head_sha256(transactions) else marker


def is_simulated(files: dict[str, Path]) -> bool:
    """Whether the simulator wrote every file of rows, and none has changed since."""
    if not (marker := "simulated" in files and read_marker(files["simulated"])):
        return False
    if not marker.checksums:  # An earlier marker has only the head, which has been matched, and the size.
        return "transactions" not in files or files["transactions"].stat().st_size == marker.size
    rows = [path for role, path in files.items() if role not in ("mapping", "patterns", *WITNESSES)]
    return _all_among(rows, marker.checksums)


def is_published(files: dict[str, Path]) -> bool:
    """Whether the transactions are a well-known public file, or the very one that `download` fetched."""
    fetched = files["downloaded"].read_text("ascii", "replace").split() if "downloaded" in files else []
    return _all_among([files["transactions"]], [*PUBLIC, *fetched])


def _all_among(paths: list[Path], checksums: Iterable[str]) -> bool:
    return {remembered_sha256(path) for path in paths} <= set(checksums)

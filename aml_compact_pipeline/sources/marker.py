"""`NAME_Simulated.json`, which says that the files beside it are simulated."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

_HEAD = 65_536


class Marker(BaseModel):
    rows: int
    """Or an export's customers. Its CSV is then the first file of bookings, and it has no patterns."""
    seed: int
    version: int
    head_sha256: str
    """Of the CSV's first 64 KiB: quick at any size, and true of no other file put in its place."""
    size: int
    patterns_sha256: str
    checksums: list[str] = []
    """Of every file of rows, whole."""


def head_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_HEAD)).hexdigest()


def read_marker(path: Path) -> Marker | None:
    try:
        return Marker.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def marks(marker: Path, transactions: Path) -> bool:
    """Whether the marker exists and was written for this very file."""
    found = read_marker(marker)
    return found is not None and found.head_sha256 == head_sha256(transactions)

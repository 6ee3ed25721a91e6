"""The hashes that name a case, a prompt and a release."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from aml_compact_pipeline.files import digest


def prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()[:16]


def case_ids(dataset: str, transactions: pa.Table, rows: Sequence[int]) -> list[str]:
    """Opaque ids from the dataset's name, the row and the payment, but no label or account number.

    The row tells duplicates apart. The payment keeps an id from naming another transfer once a file is
    replaced. The letter in front stops a spreadsheet from reading an id as a number.
    """
    chosen = transactions.select(["timestamp", "source", "target", "amount_paid"]).take(rows)
    columns = [chosen["timestamp"].cast(pa.int64()), *chosen.columns[1:]]
    facts = zip(rows, *(column.to_pylist() for column in columns), strict=True)
    return [f"c{digest([dataset, *fact])[:15]}" for fact in facts]


def release_version(manifest: Mapping[str, Any]) -> str:
    data = {path: value for path, value in manifest["files"].items() if path.startswith("data/")}
    sources = [manifest[key] for key in ("format_version", "inputs", "settings", "stages")]
    return f"v{digest([*sources, data])[:12]}"


def sealed(manifest: Mapping[str, Any]) -> bytes:
    """The manifest's one spelling, ending in a checksum of the rest, so that any change to it shows."""
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    checksum = hashlib.sha256(json.dumps(body).encode()).hexdigest()
    return json.dumps({**body, "checksum": checksum}, indent=2, allow_nan=False).encode() + b"\n"

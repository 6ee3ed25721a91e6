"""The hashes that name a release and seal its manifest."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from aml_compact_pipeline.core.files import digest


def release_version(manifest: Mapping[str, Any]) -> str:
    data = {path: value for path, value in manifest["files"].items() if path.startswith("data/")}
    sources = [manifest[key] for key in ("format_version", "inputs", "settings", "stages")]
    return f"v{digest([*sources, data])[:12]}"


def sealed(manifest: Mapping[str, Any]) -> bytes:
    """The manifest's one spelling, ending in a checksum of the rest, so that any change to it shows."""
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    checksum = hashlib.sha256(json.dumps(body).encode()).hexdigest()
    return json.dumps({**body, "checksum": checksum}, indent=2, allow_nan=False).encode() + b"\n"

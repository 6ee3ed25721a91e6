"""Where a dataset's files come from, which decides whether it is private. A name or header proves nothing."""

from collections.abc import Iterable
from pathlib import Path

from aml_compact_pipeline.core.files import remembered_sha256
from aml_compact_pipeline.sources.checksums import PUBLIC
from aml_compact_pipeline.sources.marker import read_marker

# The roles of the files that vouch for a dataset. No case depends on them.
WITNESSES = ("simulated", "downloaded")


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

"""Finished outputs in `work/`. Each appears whole or not at all, and is hashed so that damage shows."""

import errno
import hashlib
import shutil
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from aml_compact_pipeline.core import files
from aml_compact_pipeline.core.errors import disk_full
from aml_compact_pipeline.core.files import digest, read_json, write_json
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import side_by_side

RECORD = "stage.json"


@dataclass(frozen=True)
class Output:
    folder: Path
    recipe: dict[str, Any]
    """All that the output depends on."""
    files: dict[str, str]
    summary: Summary
    seconds: float
    sizes: dict[str, int] = field(default_factory=dict)
    reused: bool = True

    @property
    def key(self) -> str:
        return key_of(self.recipe)

    @property
    def content(self) -> str:
        """A hash of what later stages can read. Pictures are for people, and vary with the fonts at hand."""
        return digest(
            [{name: h for name, h in self.files.items() if not name.endswith(".png")}, self.summary]
        )

    @property
    def warnings(self) -> list[str]:
        return list(self.summary.get("warnings", ()))

    def intact(self, *, at_a_glance: bool = False) -> bool:
        """A glance judges a large file by its size, which serves for one that will not be read."""
        paths = _files_in(self.folder)

        def sound(name: str) -> bool:
            size = paths[name].stat().st_size
            return (at_a_glance and self.sizes.get(name) == size >= files.LARGE_FILE) or _hash(
                paths[name]
            ) == self.files[name]

        return self.folder.is_dir() and paths.keys() == self.files.keys() and all(map(sound, paths))


def key_of(recipe: dict[str, Any]) -> str:
    return digest(recipe)[:20]


def find(folder: Path) -> Output | None:
    """The output recorded in `folder`, unless the record is absent or damaged. Its files are not read."""
    try:
        record = read_json(folder / RECORD)
        return Output(folder, **record["output"]) if digest(record["output"]) == record["checksum"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def load(folder: Path) -> Output:
    """The output in a folder that a stage was given."""
    return Output(folder, **read_json(folder / RECORD)["output"])


def store(folder: Path, scratch: Path, recipe: dict[str, Any], write: Callable[[Path], Summary]) -> Output:
    """Have `write` fill a new folder under `scratch`, then move that to `folder` in one step.

    An output may hold real ids, so it is for its owner only, as is the dataset's folder that holds `scratch`.
    """
    draft = files.private_folder(files.private_folder(scratch.parent) / scratch.name / uuid.uuid4().hex)
    try:
        start = time.perf_counter()
        summary = write(draft)
        paths = _files_in(draft)
        hashes = dict(
            zip(paths, side_by_side([partial(_hash, path) for path in paths.values()]), strict=True)
        )
        sizes = {name: path.stat().st_size for name, path in paths.items()}
        record = asdict(Output(draft, recipe, hashes, summary, time.perf_counter() - start, sizes))
        del record["folder"], record["reused"]
        write_json(draft / RECORD, {"output": record, "checksum": digest(record)})
        files.keep_private(*draft.rglob("*"))
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A cluster may run one step twice, and then the first to finish wins.
        if not ((rival := find(folder)) and rival.intact()):
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
    except Exception as error:
        # The boosters report a failed write in words of their own, with no error number.
        if getattr(error, "errno", None) == errno.ENOSPC or shutil.disk_usage(scratch).free < 2**16:
            raise disk_full(scratch.parent) from error
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return replace(load(folder), reused=False)


def _files_in(folder: Path) -> dict[str, Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / RECORD)
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        # XXH3 reads gigabytes of features in well under a second, which SHA-256 does not.
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

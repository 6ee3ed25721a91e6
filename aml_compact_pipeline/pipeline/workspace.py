"""A dataset's share of `work/`: the lock that guards it, and freeing it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.flow import every_stage

_OURS = re.compile(
    r"(?P<stage>\w+)/[0-9a-f]{20}(\.parts)?/.+|\.scratch/.+|\.hashes/[0-9a-f]{20}\.json"
    r"|download/datasets/ealtman2019/.+|pictures/[a-z][0-9a-f]{15}(-replay)?\.svg"
)


def scratch_folder(home: Home, dataset: str) -> Path:
    return home.work / dataset / ".scratch"


@contextmanager
def dataset_lock(home: Home, dataset: str) -> Iterator[None]:
    """Wait for the dataset's turn. The holder may enter again, and a killed holder frees the lock."""
    locks = home.work / ".locks"
    try:
        locks.mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(
            f"Cannot write in {home.root} ({error.strerror}). Set AML_COMPACT_HOME to a folder of your own."
        ) from error
    lock = FileLock(locks / f"{dataset}.lock", is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        err.print(f"Waiting for another build of {dataset} to finish.")
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            # Nobody else is writing, so any draft is left from a crash.
            shutil.rmtree(scratch_folder(home, dataset), ignore_errors=True)
        yield
    finally:
        lock.release()


def cached_datasets(home: Home) -> list[str]:
    """The folders in `work/` that hold something of ours. A home may be a folder that has other uses."""
    return [path.name for path in sorted(home.work.glob("[!.]*")) if _own_files(path)]


def cached_bytes(home: Home, dataset: str) -> int:
    return sum(path.lstat().st_size for path in _own_files(home.work / dataset))


def free(home: Home, dataset: str) -> None:
    """Delete our files, and the folders that this leaves empty."""
    root = home.work / dataset
    with dataset_lock(home, dataset):
        for path in _own_files(root):
            path.unlink()
            with suppress(OSError):
                for folder in path.relative_to(root).parents[:-1]:
                    (root / folder).rmdir()


def _own_files(root: Path) -> list[Path]:
    """Those that have a name of ours, unless they lie in an output whose record does not list them."""
    records = (cache.find(path.parent) for path in root.glob(f"*/*/{cache.RECORD}"))
    listed = {output.folder: {cache.RECORD, *output.files} for output in records if output}
    stages = {None, *every_stage()}

    def ours(path: Path) -> bool:
        parts = path.relative_to(root).parts
        names = listed.get(root.joinpath(*parts[:2]))
        named = _OURS.fullmatch("/".join(parts))
        return bool(named and named["stage"] in stages) and (not names or "/".join(parts[2:]) in names)

    return [path for path in root.rglob("*") if path.is_file() and ours(path)]

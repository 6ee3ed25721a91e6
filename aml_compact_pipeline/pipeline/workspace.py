"""A dataset's share of `work/`: the lock that guards it, and freeing it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.flow import STAGES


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
    """The folders in `work/` that hold nothing but ours. A home may be a folder that has other uses."""
    ours = {*STAGES, ".scratch", ".hashes", ".dagster", "download", "pictures"}
    folders = (path for path in sorted(home.work.glob("[!.]*")) if path.is_dir())
    return [folder.name for folder in folders if {p.name for p in folder.iterdir()} - {".DS_Store"} <= ours]


def cached_bytes(home: Home, dataset: str) -> int:
    return sum(path.lstat().st_size for path in (home.work / dataset).rglob("*") if path.is_file())


def free(home: Home, dataset: str) -> None:
    with dataset_lock(home, dataset):
        for folder in (home.work / dataset).iterdir():
            if folder.is_dir() and not folder.is_symlink():
                shutil.rmtree(folder)

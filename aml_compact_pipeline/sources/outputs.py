"""Opening what the `transactions` stage wrote."""

import gc
from functools import lru_cache
from pathlib import Path

from aml_compact_pipeline.core.files import stamp
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.stage import Task


def ledger_of(task: Task) -> Ledger:
    folder = task.inputs["transactions"]
    return _load_ledger(folder, stamp(folder))


def close_ledger() -> None:
    """A mapped file keeps its room on the disk when it is deleted, and on Windows cannot be deleted."""
    if _load_ledger.cache_info().currsize:
        _load_ledger.cache_clear()
        # The writers of contexts hold the ledger in reference cycles.
        gc.collect()


@lru_cache(maxsize=1)
def _load_ledger(folder: Path, made: tuple[int, ...]) -> Ledger:
    """Most stages read the ledger. `made` tells a damaged folder from the one that replaced it."""
    return Ledger.load(folder)

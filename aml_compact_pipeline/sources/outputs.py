"""Opening what the `transactions` stage wrote."""

from functools import lru_cache
from pathlib import Path

from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.stage import Task


def ledger_of(task: Task) -> Ledger:
    return _load_ledger(task.inputs["transactions"])


@lru_cache(maxsize=1)
def _load_ledger(folder: Path) -> Ledger:
    """Most stages read the ledger. A folder is named after its recipe, so a kept copy is never stale."""
    return Ledger.load(folder)

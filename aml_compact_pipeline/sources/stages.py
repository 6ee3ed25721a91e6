"""The `transactions` stage."""

from pathlib import Path
from typing import TypedDict

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.sources.datasets import DEMO, raw_files, refuse_reserved_name
from aml_compact_pipeline.sources.settings import SourceSettings


class TransactionsSummary(TypedDict):
    layout: str
    simulated: bool
    rows: int
    accounts: int
    illicit: int
    unlabelled: int
    pattern_rows: int
    unmatched_pattern_rows: int
    warnings: list[str]


def _files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    refuse_reserved_name(dataset)
    if dataset == DEMO:
        from aml_compact_pipeline.sources.simulator.write import ensure_demo

        ensure_demo(home)
    return raw_files(home, dataset)


def _read(task: Task) -> TransactionsSummary:
    from aml_compact_pipeline.sources.read import read_dataset

    ledger = read_dataset(dict(task.files), task.settings[SourceSettings])
    ledger.save(task.out)
    info, label = ledger.info, labels(ledger.transactions)
    for note in info.notes:
        warn(note)
    return {
        "layout": info.layout,
        "simulated": info.simulated,
        "rows": len(label),
        "accounts": ledger.accounts.num_rows,
        "illicit": int((label == 1).sum()),
        "unlabelled": int((label < 0).sum()),
        "pattern_rows": info.pattern_rows,
        "unmatched_pattern_rows": info.unmatched_pattern_rows,
        "warnings": info.warnings,
    }


TRANSACTIONS = Stage(
    name="transactions",
    version=2,
    description="The raw files in one typed table, with typologies joined from the patterns file.",
    run=_read,
    settings=("source",),
    outside=_files,
)

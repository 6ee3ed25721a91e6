"""The `transactions` stage."""

from pathlib import Path

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Summary, Task
from aml_compact_pipeline.sources.datasets import DEMO, raw_files
from aml_compact_pipeline.sources.settings import SourceSettings


def _files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    if dataset.lower() == GOLDEN_DATASET:
        raise UserError(
            f"The name {dataset!r} belongs to the golden set. Run 'aml-compact golden' to build that, "
            "or give your files another name."
        )
    if dataset == DEMO:
        from aml_compact_pipeline.sources.simulator.write import ensure_demo

        ensure_demo(home)
    return raw_files(home, dataset)


def _read(task: Task) -> Summary:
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
    }


TRANSACTIONS = Stage(
    name="transactions",
    version=1,
    description="The raw files in one typed table, with typologies joined from the patterns file.",
    run=_read,
    settings=("source",),
    outside=_files,
)

"""The `transactions` stage."""

from pathlib import Path

from aml_compact_pipeline.console import warn
from aml_compact_pipeline.errors import UserError
from aml_compact_pipeline.home import GOLDEN_DATASET, Home
from aml_compact_pipeline.pipeline.stage import Stage, Summary, Task
from aml_compact_pipeline.settings import Settings
from aml_compact_pipeline.sources.datasets import DEMO, raw_files
from aml_compact_pipeline.sources.schema import labels


def _files(home: Home, dataset: str, settings: Settings) -> dict[str, Path]:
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

    ledger = read_dataset(dict(task.files), task.settings.source)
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

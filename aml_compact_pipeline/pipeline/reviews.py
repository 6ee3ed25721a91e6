"""Drawing a dataset's cases for review, and taking their labels in."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home, check_dataset_name
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.workspace import dataset_lock
from aml_compact_pipeline.review import SheetDrawn, SheetImported, draw_sheet, import_sheet
from aml_compact_pipeline.sampling import UNLABELLED, ReviewRecord, record_path
from aml_compact_pipeline.sources import label_meanings


def draw_review(build: Build, size: int, seed: int, out: Path) -> SheetDrawn:
    with build.lock():
        path = build.ensure("booster_scores").folder / UNLABELLED
        if not path.exists():
            raise UserError(
                f"Every test row of {build.dataset} has a label or an alert, so there is nothing to review."
            )
        ledger = Ledger.load(build.ensure("transactions").folder)
        record = ReviewRecord.read(record_path(build.home, build.dataset))
        scores = pd.read_parquet(path, columns=["row", "score"])
        return draw_sheet(record, build.dataset, ledger, scores, size, seed, out)


def import_review(home: Home, dataset: str, sheet: Path) -> SheetImported:
    path, meanings = record_path(home, check_dataset_name(dataset)), label_meanings(home, dataset)
    with dataset_lock(home, dataset):
        return import_sheet(ReviewRecord.read(path), sheet, meanings)

"""Drawing a dataset's cases for review, and taking their labels in."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.review import (
    ReviewRecord,
    Reviews,
    SetAside,
    SheetDrawn,
    SheetImported,
    draw_sheet,
    import_sheet,
    located,
    record_path,
)
from aml_compact_pipeline.sources import Identities, label_meanings


def draw_review(build: Build, size: int, seed: int, out: Path) -> SheetDrawn:
    with build.lock():
        reviews = _reviews(build)
        if not len(reviews.rows):
            raise UserError(
                f"Every test row of {build.dataset} has a label or an alert, so there is nothing to review."
            )
        return draw_sheet(reviews, size, seed, out)


def import_review(build: Build, sheet: Path) -> SheetImported:
    meanings = label_meanings(build.home, build.dataset)
    with build.lock():
        record = ReviewRecord.read(record_path(build.home, build.dataset))
        listed = [case for each in record.rounds for case in each.cases]
        if old := [case for each in record.rounds_by_rows for case in each.cases]:
            listed += located(old, record, build.dataset, Identities(_ledger(build)))
        return import_sheet(record, listed, sheet, meanings)


def set_reviews_aside(build: Build) -> list[str]:
    """Record that builds may go on without the reviews that this one cannot use, and give their ids."""
    with build.lock():
        reviews = _reviews(build)
        if cases := reviews.unusable["case_id"].tolist():
            reviews.record.add(SetAside(cases=cases))
        return cases


def _ledger(build: Build) -> Ledger:
    return Ledger.load(build.ensure("transactions").folder)


def _reviews(build: Build) -> Reviews:
    record = ReviewRecord.read(record_path(build.home, build.dataset))
    scored = build.ensure("booster_scores").folder
    partition = pd.read_parquet(build.ensure("partitions").folder / "partitions.parquet")["partition"]
    return Reviews(record, build.dataset, _ledger(build), partition.to_numpy(), scored)

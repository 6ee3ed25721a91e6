"""Drawing a dataset's cases for review, and taking their labels in."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.release import census, scored_rows
from aml_compact_pipeline.review import (
    Focus,
    ReviewRecord,
    Reviews,
    SetAside,
    SheetDrawn,
    SheetImported,
    Words,
    check_sheet_name,
    conflict_sheet,
    draw_sheet,
    import_sheet,
    located,
    record_path,
)
from aml_compact_pipeline.sources import Identities


def draw_review(
    build: Build, size: int, seed: int, out: Path, models: Sequence[str] = (), second: float = 0
) -> SheetDrawn:
    """`models` is the one whose limits are to be settled, by default the first, or two to decide between."""
    check_sheet_name(out)
    with build.lock():
        reviews = _reviews(build)
        if not len(reviews.rows):
            raise UserError(
                f"Every test row of {build.dataset} has a label or an alert, so there is nothing to review."
            )
        focus, words = _focus(build, reviews, models), Words.of(build.home, build.dataset)
        return draw_sheet(reviews, size, seed, out, focus, second=second, words=words)


def import_review(
    build: Build, sheet: Path, reviewer: str | None = None, *, settle: bool = False
) -> SheetImported:
    meanings, known = Words.of(build.home, build.dataset).meanings, cache(lambda: Identities(_ledger(build)))
    with build.lock():
        record = ReviewRecord.read(record_path(build.home, build.dataset))
        listed = [case for each in record.rounds for case in each.cases]
        if old := [case for each in record.rounds_by_rows for case in each.cases]:
            listed += located(old, record, build.dataset, known())
        return import_sheet(
            record, listed, sheet, meanings, reviewer=reviewer, settle=settle, identities=known
        )


def conflicts_of(build: Build, out: Path) -> int:
    """Write a sheet of the open conflicts, if there are any, and give their number."""
    check_sheet_name(out)
    with build.lock():
        return conflict_sheet(_reviews(build), out, Words.of(build.home, build.dataset))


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


def _focus(build: Build, reviews: Reviews, models: Sequence[str]) -> Focus:
    ledger = reviews.identities.ledger
    parts = scored_rows(build.ensure("booster_scores").folder, ledger)
    lines = pd.concat(each[each["label"].isna()] for each in parts).set_index("row").loc[reviews.rows]
    flags = census.flags_by_name(lines)
    if strangers := [name for name in models if name not in flags]:
        raise UserError(f"{build.dataset} has no model {strangers[0]!r}. It has {some(flags, 20)}.")
    if len(set(models)) < len(models):
        raise UserError(f"--between needs two different models. {build.dataset} has {some(flags, 20)}.")
    limits = [name for name, limit in build.settings.limits.model_dump().items() if limit is not None]
    return Focus(flags, tuple(models) or (ledger.info.scorer,), limits)

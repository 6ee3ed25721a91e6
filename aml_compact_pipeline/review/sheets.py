"""Drawing cases for review, and writing their sheets."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, sha256
from aml_compact_pipeline.core.sheets.header import snake_case
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.core.tables import read_tabs, write_csv
from aml_compact_pipeline.review.bands import Bands, Focus, draw_for_review, sheet_places
from aml_compact_pipeline.review.facts import case_facts
from aml_compact_pipeline.review.names import NAME_COLUMNS, described
from aml_compact_pipeline.review.record import (
    ANSWERS,
    FINAL,
    READING,
    SAME_CASE,
    SECOND,
    Event,
    ListedCase,
    ReviewRecord,
    Round,
    packed,
)
from aml_compact_pipeline.review.strata import Reviews
from aml_compact_pipeline.review.words import Words
from aml_compact_pipeline.sources import real_ids

_READ_BACK = {
    "case_id",
    "label",
    "notes",
    "period",
    "time",
    "amount",
    "currency",
    READING,
    ANSWERS,
    SAME_CASE,
    *NAME_COLUMNS,
}
_SECOND_SEED = 2**63 + 2


@dataclass(frozen=True)
class SheetDrawn:
    sheet: str
    record: str
    cases: int
    new: int
    """The others were drawn before, and have no label yet."""
    drawn: int
    """In all rounds."""
    rounds: int
    population: int
    models: list[str]
    """The one whose flags came first, or the two that the draw is between."""
    flagged: int
    """Of the cases, those that one of `models` flags."""
    second_sheet: str | None
    second_cases: int
    conflicts: int
    """Cases that are left off, since their reviewers differ."""


def draw_sheet(
    reviews: Reviews,
    size: int,
    seed: int,
    out: Path,
    focus: Focus | None = None,
    *,
    second: float = 0,
    words: Words | None = None,
) -> SheetDrawn:
    """Write the cases that still await a label, and as many new ones as make `size`.

    The share `second` of them also goes on a sheet for another reviewer.
    """
    check_sheet_name(out)
    reviews.refuse_unusable()
    record, earlier, focus, words = reviews.record, reviews.counting, focus or Focus(), words or Words()
    disputed = earlier["case_id"].isin(record.conflicts)
    waiting = earlier[earlier["label"].isna() & ~disputed]
    new = further_round(reviews, size - len(waiting), seed, focus)
    if not new and waiting.empty:
        raise UserError(_nothing_left(reviews, focus))
    added = new.cases if new else []
    rows = _in_order(reviews, waiting, added)
    files = {out: _sheet(reviews, rows, out, words)}
    twice = rows.iloc[np.sort(np.argsort(shuffle_keys(rows.to_numpy(), _SECOND_SEED))[: _part(second, rows)])]
    other = out.with_stem(f"{out.stem}-second") if len(twice) else None
    if other:
        files[other] = _sheet(reviews, twice, other, words, {READING: SECOND})
    events: list[Event] = []
    if new:
        hashes = dict(zip(("sheet", "second_sheet"), map(_hash, files.values()), strict=False))
        part = list(twice.index) if 0 < len(twice) < len(rows) else None
        events += (each for each in reviews.upgraded if not each.guessed)
        events.append(new.model_copy(update={**hashes, "second_cases": part}))
    _write(record, files, events)
    flagged = np.any([np.zeros(len(reviews.rows)), *(focus.flags[name] for name in focus.models)], axis=0)
    return SheetDrawn(
        sheet=str(out),
        record=str(record.path),
        cases=len(rows),
        new=len(added),
        drawn=len(earlier) + len(added),
        rounds=earlier["round"].nunique() + bool(new),
        population=len(reviews.rows),
        models=list(focus.models),
        flagged=int(rows.isin(reviews.rows[flagged]).sum()),
        second_sheet=str(other) if other else None,
        second_cases=len(twice),
        conflicts=int(disputed.sum()),
    )


def conflict_sheet(reviews: Reviews, out: Path, words: Words) -> int:
    """Write the cases on which reviewers differ, with what each said, and give their number."""
    check_sheet_name(out)
    cases, answers = reviews.cases, reviews.record.answers()
    cases = cases[cases["case_id"].isin(reviews.record.conflicts) & (cases["row"] >= 0)]
    if len(rows := _in_order(reviews, cases, [])):
        notes, choices = _notes(reviews.record), words.choices
        said = [
            "; ".join(
                f"{name or 'first reviewer'}: {choices[1 - own[-1]]}{notes.get((case, name), '')}"
                for name, own in answers[case].items()
                if own[-1] >= 0
            )
            for case in rows.index
        ]
        _write(reviews.record, {out: _sheet(reviews, rows, out, words, {READING: FINAL, ANSWERS: said})}, [])
    return len(rows)


def _notes(record: ReviewRecord) -> dict[tuple[str, str | None], str]:
    """By case and reviewer, from the copies of their sheets."""
    return {
        (str(case).strip().lower(), each.reviewer): f" ({note})"
        for each in record.returned
        for path in record.copies.glob(f"{each.sheet[:12]}*")
        for tab in read_tabs(path, ("case_id", "notes"))
        for case, note in tab.reindex(columns=["case_id", "notes"]).dropna().to_numpy()
    }


def check_sheet_name(out: Path) -> None:
    if out.suffix.lower() not in (".xlsx", ".csv"):
        raise UserError(f"A sheet is a workbook or CSV. Give --out a name such as {out.stem}.xlsx.")


def further_round(reviews: Reviews, size: int, seed: int, focus: Focus | None = None) -> Round | None:
    """It continues the strata that there are, whatever the scores. Rows in none get bands of their own."""
    rows, identities, known = reviews.rows, reviews.identities, np.ones(len(reviews.rows), bool)
    for each, own in zip(reviews.rounds, reviews.bands, strict=True):
        known &= (own < 0) | (not each.guessed)
    bands = Bands.of(reviews.stratum, reviews.score, focus or Focus(), known)
    band, taken = bands.of_rows, np.isin(rows, reviews.counting["row"])
    if size <= 0 or taken[band >= 0].all():
        return None
    chosen = draw_for_review(bands, taken, size, seed)
    # A part of an earlier stratum is recorded even with no new case, since it has none for having had many.
    used = np.union1d(band[chosen], band[(band >= 0) & (reviews.stratum >= 0)])
    cases = [
        ListedCase(case_id=case_id, row=rows[at], band=used.searchsorted(band[at]))
        for case_id, at in zip(identities.case_ids(reviews.dataset, rows[chosen]), chosen, strict=True)
    ]
    return Round(
        seed=seed,
        key=identities.key,
        models=list(bands.focus.models) or None,
        test_from=reviews.test_from,
        cases=described(cases, rows[chosen], identities),
        bands=[packed(identities.of_rows[rows[band == each]]) for each in used],
    )


def _nothing_left(reviews: Reviews, focus: Focus) -> str:
    if len(reviews.counting) == len(reviews.rows):
        return f"All {len(reviews.rows):,} rows below the line have been reviewed. Build the dataset again."
    differ = reviews.rows[np.isin(focus.kinds(len(reviews.rows)), (1, 2))]
    if focus.between and np.isin(differ, reviews.counting["row"]).all():
        return (
            f"No unreviewed row below the line is flagged by only one of {' and '.join(focus.models)}, so "
            "no review can tell more between them. Leave out --between to draw from the other rows."
        )
    return (
        "Version 0.1 drew from these rows under other scores, and did not record their bands. Its reviews "
        "count. To add to them, draw once with the scores and the settings of that round."
    )


def _part(share: float, rows: pd.Series) -> int:
    return math.ceil(round(share * len(rows), 6))


def _in_order(reviews: Reviews, earlier: pd.DataFrame, added: Sequence[ListedCase]) -> pd.Series:
    """Their rows by case id, shuffled."""
    rows = dict(zip(earlier["case_id"], earlier["row"], strict=True))
    rows |= {case.case_id: case.row for case in added}
    first_row = rows | {case.case_id: case.row for each in reviews.rounds for case in each.cases}
    return pd.Series(rows).iloc[np.argsort(sheet_places(np.array([first_row[each] for each in rows])))]


def _sheet(
    reviews: Reviews, rows: pd.Series, out: Path, words: Words, more: dict[str, object] | None = None
) -> bytes:
    ledger = reviews.identities.ledger
    sheet = real_ids(ledger, rows.to_numpy()).assign(**more or {}, label=None)
    sheet.insert(0, "case_id", rows.index)
    if out.suffix.lower() == ".csv":
        return write_csv(sheet).encode()
    from aml_compact_pipeline.review.workbook import workbook

    facts, payments = case_facts(ledger, rows.to_numpy())
    # A bank's own column must not pass for one that an import reads.
    facts = facts.rename(columns=lambda name: name + " (shown)" * (snake_case(name) in _READ_BACK))
    payments = payments.rename(columns=lambda name: name + " (shown)" * (snake_case(name) == "label"))
    sheet = sheet.assign(notes=None, **{SAME_CASE: sheet["case_id"]})
    return workbook(pd.concat([sheet, facts], axis=1), payments, words.choices)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(record: ReviewRecord, files: dict[Path, bytes], events: list[Event]) -> None:
    """A sheet appears only once its draw is on record."""
    for path, content in files.items():
        _refuse_to_overwrite(record, path, _hash(content))
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(atomic(path, private=True)).write_bytes(content)
        if events:
            record.add(*events)


def _refuse_to_overwrite(record: ReviewRecord, out: Path, written: str) -> None:
    """Only a sheet that nobody has touched, or one of which a copy is kept, can go with no loss."""
    drawn = (digest for each in record.rounds for digest in (each.sheet, each.second_sheet))
    safe = {written, *drawn, *map(sha256, record.copies.glob("*.*"))}
    is_copy = out.resolve().parent == record.copies.resolve()
    if out.is_dir() or (out.exists() and out.stat().st_size and (is_copy or sha256(out) not in safe)):
        raise UserError(
            f"{out} holds labels or notes that were not imported, or is no review sheet. "
            "Import it, or choose another --out."
        )

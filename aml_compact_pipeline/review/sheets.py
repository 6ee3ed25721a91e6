"""Writing the review sheet, and taking it back."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic, sha256
from aml_compact_pipeline.core.ids import case_ids
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.sheets.cells import read_flags
from aml_compact_pipeline.core.tables import column_cells, read_table, some_ids, write_csv
from aml_compact_pipeline.sampling import (
    DrawnCase,
    Returned,
    ReviewRecord,
    Round,
    array_hash,
    draw_for_review,
    frame_hash,
    in_sheet_order,
)
from aml_compact_pipeline.sampling.review_bands import review_bands
from aml_compact_pipeline.sources import real_ids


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


@dataclass(frozen=True)
class SheetImported:
    record: str
    kept: str
    """The copy of the sheet."""
    labels: int
    new: int
    corrected: int
    illicit: int
    blank: int
    """Cases drawn in any round from the same rows that still have no label."""


def draw_sheet(
    record: ReviewRecord, dataset: str, ledger: Ledger, scores: pd.DataFrame, size: int, seed: int, out: Path
) -> SheetDrawn:
    """Write the cases that still await a label, and as many new ones as make `size`.

    `scores` has the `row` and `score` of every row that may be drawn.
    """
    rows, band = scores["row"].to_numpy(), review_bands(scores["score"].to_numpy())
    frame, banding = frame_hash(ledger.transactions, rows), array_hash(band)
    earlier = record.drawn(frame)
    waiting = earlier["row"][earlier["label"].isna()].to_numpy()
    more = max(0, min(size - len(waiting), len(rows) - len(earlier)))
    if not more and not len(waiting):
        raise UserError(
            f"All {len(rows):,} rows below the line have been reviewed. Run: aml-compact build {dataset}"
        )
    if len(earlier) + more <= band.max():
        raise UserError(f"Each of the {band.max() + 1} bands of score needs a case. Give a larger --size.")
    if more and any(each.banding != banding for each in record.rounds(frame)):
        raise UserError(
            "The scores have changed since the first draw, so a further round would not continue it. "
            "Draw with the scores and the settings of that round. Its reviews stay valid under any scores."
        )
    _refuse_to_overwrite_answers(record, out)
    chosen = draw_for_review(band, np.isin(rows, earlier["row"]), more, seed) if more else np.zeros(0, int)
    listed = in_sheet_order(np.r_[waiting, rows[chosen]])
    ids = dict(zip(listed.tolist(), case_ids(dataset, ledger.transactions, listed.tolist()), strict=True))
    sheet = real_ids(ledger, listed).assign(label=None)
    sheet.insert(0, "case_id", list(ids.values()))
    with atomic(out) as scratch:
        scratch.write_bytes(write_csv(sheet).encode())
        # The sheet appears only once its draw is on record.
        if more:
            cases = [DrawnCase(case_id=ids[rows[at]], row=rows[at], band=band[at]) for at in chosen]
            sizes = np.bincount(band).tolist()
            record.add(Round(seed=seed, frame=frame, banding=banding, bands=sizes, cases=cases))
    rounds = len(record.rounds(frame))
    return SheetDrawn(str(out), str(record.path), len(sheet), more, len(earlier) + more, rounds, len(rows))


def _refuse_to_overwrite_answers(record: ReviewRecord, out: Path) -> None:
    if out.suffix.lower() != ".csv":
        raise UserError(f"The sheet is written as CSV. Give --out a name such as {out.stem}.csv.")
    if not out.is_file() or not out.stat().st_size or sha256(out) in {each.sheet for each in record.returned}:
        return
    there = read_table(out)
    if "case_id" not in there or "label" not in there or there["label"].notna().any():
        raise UserError(
            f"{out} holds labels that were not imported, or is no review sheet. "
            "Import it, or choose another --out."
        )


def import_sheet(record: ReviewRecord, path: Path, meanings: dict[str, int]) -> SheetImported:
    """Add the sheet's labels to the record, and keep a copy of it. A blank label changes nothing."""
    frames = {case.case_id: each.frame for each in record.rounds() for case in each.cases}
    if not frames:
        raise UserError(f"No draw is recorded in {record.path}. Run `aml-compact review draw` first.")
    given, known = _answers(path, meanings), record.labels
    if unknown := [case for case in given if case not in frames]:
        raise UserError(
            f"{path.name} labels {len(unknown):,} cases that were never drawn: {some_ids(unknown)}. "
            "Only drawn cases are a random sample. Remove those rows, or check the dataset's name."
        )
    changed = {case: label for case, label in given.items() if known.get(case) != label}
    digest = sha256(path)
    kept = record.path.with_suffix("") / f"{digest[:12]}{path.suffix}"
    with atomic(kept) as scratch:
        shutil.copyfile(path, scratch)
    if changed or digest not in {each.sheet for each in record.returned}:
        record.add(Returned.model_validate({"sheet": digest, "labels": changed}))
    corrected, own = sum(case in known for case in changed), {frames[case] for case in given}
    return SheetImported(
        record=str(record.path),
        kept=str(kept),
        labels=len(given),
        new=len(changed) - corrected,
        corrected=corrected,
        illicit=sum(given.values()),
        blank=sum(frame in own and case not in known and case not in given for case, frame in frames.items()),
    )


def _answers(path: Path, meanings: dict[str, int]) -> dict[str, int]:
    table = read_table(path, ("case_id", "label"))
    if missing := [name for name in ("case_id", "label") if name not in table]:
        raise UserError(
            f"{path.name} has no column {some(missing)}. Keep the header that `review draw` wrote."
        )
    problem = "is not a label. Write 1, 0 or a word of the mapping's [labels], or leave it blank."
    label = pd.Series(read_flags(column_cells(table, "label"), meanings, problem), table.index).replace(
        -1, np.nan
    )
    ids = table["case_id"].astype("str").str.strip().str.lower()
    if (nameless := (label.notna() & (ids.isna() | (ids == ""))).sum()) > 0:
        raise UserError(f"{path.name} has {nameless:,} labels with no case_id. Restore that column.")
    answers = pd.DataFrame({"case_id": ids, "label": label}).dropna().drop_duplicates()
    if len(twice := answers["case_id"][answers["case_id"].duplicated()]):
        raise UserError(f"{path.name} gives both labels to {some_ids(twice)}. Keep one row for each case.")
    if answers.empty:
        raise UserError(f"{path.name} has no label filled in. Write 1 or 0 in its column label, and save it.")
    return dict(zip(answers["case_id"], map(int, answers["label"]), strict=True))

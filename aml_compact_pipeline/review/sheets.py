"""Drawing cases for review, and writing their sheet."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, sha256
from aml_compact_pipeline.core.tables import write_csv
from aml_compact_pipeline.review.bands import draw_for_review, review_bands, sheet_places
from aml_compact_pipeline.review.names import described
from aml_compact_pipeline.review.record import ListedCase, ReviewRecord, Round, packed
from aml_compact_pipeline.review.strata import Reviews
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


def draw_sheet(reviews: Reviews, size: int, seed: int, out: Path) -> SheetDrawn:
    """Write the cases that still await a label, and as many new ones as make `size`."""
    if out.suffix.lower() != ".csv":
        raise UserError(f"The sheet is written as CSV. Give --out a name such as {out.stem}.csv.")
    reviews.refuse_unusable()
    record, earlier = reviews.record, reviews.counting
    waiting = earlier[earlier["label"].isna()]
    new = further_round(reviews, size - len(waiting), seed)
    if not new and waiting.empty:
        raise UserError(
            f"All {len(earlier):,} rows below the line have been reviewed. Build {reviews.dataset} again."
            if len(earlier) == len(reviews.rows)
            else "Version 0.1 drew from these rows under other scores, and did not record their bands. Its "
            "reviews count. To add to them, draw once with the scores and the settings of that round."
        )
    added = new.cases if new else []
    rows = dict(zip(waiting["case_id"], waiting["row"], strict=True))
    rows |= {case.case_id: case.row for case in added}
    first_row = rows | {case.case_id: case.row for each in reviews.rounds for case in each.cases}
    ids = np.array(list(rows))[np.argsort(sheet_places(np.array([first_row[each] for each in rows])))]
    sheet = real_ids(reviews.identities.ledger, np.array([rows[each] for each in ids])).assign(label=None)
    text = write_csv(pd.concat([pd.Series(ids, name="case_id"), sheet], axis=1)).encode()
    written = hashlib.sha256(text).hexdigest()
    _refuse_to_overwrite(record, out, written)
    with atomic(out, private=True) as scratch:
        scratch.write_bytes(text)
        # The sheet appears only once its draw is on record.
        if new:
            restated = [each for each in reviews.upgraded if not each.guessed]
            record.add(*restated, new.model_copy(update={"sheet": written}))
    drawn, rounds = len(earlier) + len(added), earlier["round"].nunique() + bool(new)
    return SheetDrawn(str(out), str(record.path), len(sheet), len(added), drawn, rounds, len(reviews.rows))


def further_round(reviews: Reviews, size: int, seed: int) -> Round | None:
    """It continues the strata that there are, whatever the scores. Rows in none get bands of their own."""
    band, identities = reviews.stratum.copy(), reviews.identities
    if (unseen := band < 0).any():
        band[unseen] = band.max() + 1 + review_bands(reviews.score[unseen]).astype(int)
    known = np.ones(len(band), bool)
    for each, own in zip(reviews.rounds, reviews.bands, strict=True):
        known &= (own < 0) | (not each.guessed)
    rows, band = reviews.rows[known], np.unique(band[known], return_inverse=True)[1]
    taken = np.isin(rows, reviews.counting["row"])
    if size <= 0 or taken.all():
        return None
    chosen = draw_for_review(band, taken, size, seed)
    used, ids = np.unique(band[chosen]), identities.case_ids(reviews.dataset, rows[chosen])
    cases = [
        ListedCase(case_id=case_id, row=rows[at], band=used.searchsorted(band[at]))
        for case_id, at in zip(ids, chosen, strict=True)
    ]
    bands = [packed(identities.of_rows[rows[band == each]]) for each in used]
    return Round(seed=seed, key=identities.key, cases=described(cases, rows[chosen], identities), bands=bands)


def _refuse_to_overwrite(record: ReviewRecord, out: Path, written: str) -> None:
    """Only a sheet that nobody has touched, or one of which a copy is kept, can go with no loss."""
    safe = {written, *(each.sheet for each in record.rounds), *map(sha256, record.copies.glob("*.*"))}
    is_copy = out.resolve().parent == record.copies.resolve()
    if out.is_dir() or (out.exists() and out.stat().st_size and (is_copy or sha256(out) not in safe)):
        raise UserError(
            f"{out} holds labels or notes that were not imported, or is no review sheet. "
            "Import it, or choose another --out."
        )

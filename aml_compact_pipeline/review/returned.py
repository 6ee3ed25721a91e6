"""Checking a sheet that has come back against what was drawn, and recording its labels."""

import math
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic, private_folder, sha256
from aml_compact_pipeline.core.sheets.cells import read_flags
from aml_compact_pipeline.core.tables import column_cells, read_table, some_ids
from aml_compact_pipeline.review.bands import sheet_places
from aml_compact_pipeline.review.names import NAME_COLUMNS, has_name
from aml_compact_pipeline.review.record import ListedCase, Returned, ReviewRecord

# Labels are taken for sorted if a shuffled sheet would put them in order less often than once in so many.
_ODDS = 100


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
    """Cases drawn in any round that still have no label."""


def import_sheet(
    record: ReviewRecord, listed: list[ListedCase], path: Path, meanings: dict[str, int]
) -> SheetImported:
    """Add the sheet's labels to the record, and keep a copy of it. A blank label changes nothing."""
    if not (drawn := {case.case_id: case for case in listed}):
        raise UserError(f"No draw is recorded in {record.path}. Run `aml-compact review draw` first.")
    sheet = _read(path, meanings)
    answered, known = sheet[sheet["answer"] >= 0], record.labels
    given = dict(zip(answered["case_id"], answered["answer"].tolist(), strict=True))
    if unknown := [case for case in given if case not in drawn]:
        raise UserError(
            f"{path.name} labels {len(unknown):,} cases that were never drawn: {some_ids(unknown)}. "
            "Only drawn cases are a random sample. Remove those rows, or check the dataset's name."
        )
    _refuse_other_names(sheet[sheet["case_id"].isin(list(drawn))], drawn)
    _refuse_sorted_labels(answered, drawn)
    changed, digest = {case: label for case, label in given.items() if known.get(case) != label}, sha256(path)
    seen = digest in {each.sheet for each in record.returned}
    earlier = {pair for each in record.returned for pair in each.labels.items()}
    if (undone := [pair[0] for pair in changed.items() if pair in earlier]) and (
        seen or len(undone) < len(given)
    ):
        raise UserError(
            f"{path.name} would undo {len(undone):,} corrections of a later sheet: {some_ids(undone)}. "
            "Remove those rows. Or, to go back on the corrections, import a new sheet with only those rows."
        )
    kept = private_folder(record.copies) / f"{digest[:12]}{path.suffix}"
    with atomic(kept, private=True) as scratch:
        shutil.copyfile(path, scratch)
    if changed or not seen:
        record.add(Returned.model_validate({"sheet": digest, "labels": changed}))
    corrected, blank = sum(case in known for case in changed), drawn.keys() - known.keys() - given.keys()
    new, illicit = len(changed) - corrected, sum(given.values())
    return SheetImported(str(record.path), str(kept), len(given), new, corrected, illicit, len(blank))


def _read(path: Path, meanings: dict[str, int]) -> pd.DataFrame:
    """The sheet's own columns as text, and `answer`: 1, 0, or -1 for none."""
    sheet = read_table(path, ("case_id", "label", "period", *NAME_COLUMNS))
    if missing := [name for name in ("case_id", "label") if name not in sheet]:
        raise UserError(
            f"{path.name} has no column {some(missing)}. Keep the header that `review draw` wrote."
        )
    problem = "is not a label. Write 1, 0 or a word of the mapping's [labels], or leave it blank."
    answer = read_flags(column_cells(sheet, "label"), meanings, problem)
    texts = {name: [text.lower() for text in column_cells(sheet, name).text.to_pylist()] for name in sheet}
    sheet = sheet.assign(**texts, answer=answer)
    answers = sheet.loc[answer >= 0, ["case_id", "answer"]]
    if nameless := (answers["case_id"] == "").sum():
        raise UserError(f"{path.name} has {nameless:,} labels with no case_id. Restore that column.")
    ids = answers.drop_duplicates()["case_id"]
    if len(twice := ids[ids.duplicated()]):
        raise UserError(f"{path.name} gives both labels to {some_ids(twice)}. Keep one row for each case.")
    if answers.empty:
        raise UserError(f"{path.name} has no label filled in. Write 1 or 0 in its column label, and save it.")
    return sheet


def _refuse_other_names(sheet: pd.DataFrame, drawn: dict[str, ListedCase]) -> None:
    cases = [drawn[each] for each in sheet["case_id"]]
    wrong = {
        column: [not has_name(case, column, text) for case, text in zip(cases, sheet[column], strict=True)]
        for column in NAME_COLUMNS
        if column in sheet
    }
    if "period" in sheet:
        # A spreadsheet rewrites a month in the manner of its country, but never two months in the same way.
        text, own = sheet["period"], pd.Series([(case.period or "").lower() for case in cases], sheet.index)
        meant = own[own != ""].groupby(text).transform(lambda each: each.mode()[0]).reindex(sheet.index)
        meant = text.where(text.str.fullmatch(r"\d{4}-w?\d\d"), meant)
        wrong["period"] = ((meant != own) & (own != "") & (text != "")).tolist()
    table = pd.DataFrame(wrong, sheet.index)
    if len(lines := table[table.any(axis=1)]):
        cells = column_cells(sheet.loc[lines.index], "case_id")
        raise UserError(
            f"{cells.file}, {cells.place} {cells.lines[0]}: the {lines.iloc[0].idxmax()} is not the one "
            f"drawn for {cells.text[0]}. Lines like it: {len(lines):,}. If a column was sorted without the "
            "others, undo that, and sort only whole rows. If the cell was edited, restore or empty it."
        )


def _refuse_sorted_labels(answered: pd.DataFrame, drawn: dict[str, ListedCase]) -> None:
    """Sorting whole rows by label would have broken the order that the other columns are in."""
    words, count = answered["label"], len(answered)
    grouped = (words != words.shift()).sum() == words.nunique()
    if not grouped or math.comb(count, int(answered["answer"].sum())) < 2 * _ODDS:
        return
    places = pd.Series(sheet_places(np.array([drawn[each].row for each in answered["case_id"]])))
    columns = [answered[name] for name in ("case_id", *NAME_COLUMNS) if name in answered]
    digits = (
        each.map(lambda text: re.sub(r"\d+", lambda found: found[0].zfill(40), text)) for each in columns
    )
    for order in (places, *columns, *digits):
        if order.nunique() > count / 2 and (order.is_monotonic_increasing or order.is_monotonic_decreasing):
            raise UserError(
                f"In {answered.attrs['file']} the labels are in order, and the rows have not moved with "
                "them. So that column seems to have been sorted alone. Undo that, or fill it in again. If "
                "each label is on its right row, sort whole rows by another column, and import that."
            )

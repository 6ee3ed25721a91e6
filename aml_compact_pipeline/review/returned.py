"""Checking a sheet that has come back against what was drawn, and recording its labels."""

import math
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, private_folder, sha256
from aml_compact_pipeline.core.sheets.cells import read_flags
from aml_compact_pipeline.core.tables import column_cells, read_tabs, some_ids
from aml_compact_pipeline.review.agreement import Agreement
from aml_compact_pipeline.review.bands import sheet_places
from aml_compact_pipeline.review.names import NAME_COLUMNS, has_name
from aml_compact_pipeline.review.record import (
    FINAL,
    READING,
    SAME_CASE,
    SECOND,
    WITHDRAWN,
    ListedCase,
    Returned,
    ReviewRecord,
)
from aml_compact_pipeline.review.upgrade import rows_named
from aml_compact_pipeline.sources import Identities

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
    """Cases drawn in any round that nobody has labelled."""
    agreement: Agreement | None


def import_sheet(
    record: ReviewRecord,
    listed: list[ListedCase],
    path: Path,
    meanings: dict[str, int],
    *,
    reviewer: str | None = None,
    settle: bool = False,
    identities: Callable[[], Identities] | None = None,
) -> SheetImported:
    """Add the sheet's labels to the record, and keep a copy of it.

    A blank label changes nothing, and a word for undecided withdraws the reviewer's earlier one.
    `identities` is called only for a sheet that has lost its case ids.
    """
    if not (drawn := {case.case_id: case for case in listed}):
        raise UserError(f"No draw is recorded in {record.path}. Run `aml-compact review draw` first.")
    tabs = [_checked(tab, drawn, meanings, identities) for tab in _tabs(path)]
    lines = pd.concat(tabs)
    said = lines[lines["said"]]
    given, reading = _labels(said[said["answer"] >= 0], path), _reading(said, record, lines["case_id"], path)
    settle, reviewer = settle or reading == FINAL, _reviewer(record, reviewer, reading)
    digest, answers = sha256(path), record.answers()
    if settle:
        known, changed = record.labels, _settled(record, given, path)
    else:
        known = {case: own[reviewer][-1] for case, own in answers.items() if reviewer in own}
        stated = {case: WITHDRAWN for case in said["case_id"] if case in known} | given
        changed = {case: label for case, label in stated.items() if known.get(case) != label}
        _refuse_one_reader_twice(record, digest, reviewer, reading, given, path)
    own = [each for each in record.returned if each.settles] if settle else _sheets_of(record, reviewer)
    seen = digest in {each.sheet for each in own}
    earlier = {pair for each in own for pair in each.labels.items()}
    if not (given or changed):
        raise UserError(f"{path.name} has no label filled in. Fill in its column label, and save it.")
    undone = [
        case
        for case, label in changed.items()
        if case in known and (seen or (known[case] != WITHDRAWN and (case, label) in earlier))
    ]
    if undone and (seen or len(undone) < len(said["case_id"].unique())):
        raise UserError(
            f"{path.name} would undo {len(undone):,} corrections of a later sheet: {some_ids(undone)}. "
            "Remove those rows. Or, to go back on the corrections, import a new sheet with only those rows."
        )
    kept = private_folder(record.copies) / f"{digest[:12]}{path.suffix}"
    with atomic(kept, private=True) as scratch:
        shutil.copyfile(path, scratch)
    if changed or not seen:
        marks = {"reviewer": reviewer, "settles": settle or None, "second": reading == SECOND or None}
        record.add(Returned.model_validate({"sheet": digest, "labels": changed, **marks}))
    corrected, blank = (
        sum(case in known for case in changed),
        drawn.keys() - {*record.labels, *record.conflicts},
    )
    counts = len(given), len(changed) - corrected, corrected, sum(given.values()), len(blank)
    return SheetImported(str(record.path), str(kept), *counts, Agreement.of(record))


def _tabs(path: Path) -> list[pd.DataFrame]:
    """Those that have labels, since analysts may share a sheet out among tabs."""
    tabs = read_tabs(
        path, ("case_id", "label", "period", READING, SAME_CASE, "time", "amount", "currency", *NAME_COLUMNS)
    )
    if labelled := [tab for tab in tabs if "label" in tab and len(tab.columns) > 1]:
        return labelled
    missing = "case_id" if any("label" in tab for tab in tabs) else "label"
    raise UserError(f"{path.name} has no column {missing!r}. Keep the header that `review draw` wrote.")


def _checked(
    sheet: pd.DataFrame,
    drawn: dict[str, ListedCase],
    meanings: dict[str, int],
    identities: Callable[[], Identities] | None,
) -> pd.DataFrame:
    """The sheet's own columns as text, `answer` as 1, 0, or -1 for none, and whether anything is `said`."""
    name = sheet.attrs["file"]
    problem = "is not a label. Write 1, 0 or a word of the mapping's [labels], or leave it blank."
    answer = read_flags(column_cells(sheet, "label"), meanings, problem)
    if "case_id" not in sheet:
        sheet = sheet.assign(case_id=_by_real_ids(sheet, drawn, identities()) if identities else "")
    texts = {key: [text.lower() for text in column_cells(sheet, key).text.to_pylist()] for key in sheet}
    sheet = sheet.assign(**texts, answer=answer, said=~column_cells(sheet, "label").blank() | (answer >= 0))
    answered = sheet[answer >= 0]
    if nameless := (answered["case_id"] == "").sum():
        raise UserError(f"{name} has {nameless:,} labels with no case_id. Restore that column.")
    if unknown := [case for case in answered["case_id"].unique() if case not in drawn]:
        raise UserError(
            f"{name} labels {len(unknown):,} cases that were never drawn: {some_ids(unknown)}. "
            "Only drawn cases are a random sample. Remove those rows, or check the dataset's name."
        )
    if len(answered):
        _refuse_other_names(sheet[sheet["case_id"].isin(list(drawn))], drawn)
        _refuse_sorted_labels(answered, drawn)
    return sheet


def _by_real_ids(sheet: pd.DataFrame, drawn: dict[str, ListedCase], identities: Identities) -> list[str]:
    ids, named = (
        {case.identity: case_id for case_id, case in drawn.items()},
        sheet.drop(columns="label").dropna(),
    )
    rows = pd.Series(rows_named(named, identities.ledger)[0], named.index).reindex(sheet.index, fill_value=-1)
    return [ids.get(int(identities.of_rows[row]), "") if row >= 0 else "" for row in rows]


def _labels(answered: pd.DataFrame, path: Path) -> dict[str, int]:
    ids = answered[["case_id", "answer"]].drop_duplicates()["case_id"]
    if len(twice := ids[ids.duplicated()]):
        raise UserError(f"{path.name} gives both labels to {some_ids(twice)}. Keep one row for each case.")
    return dict(zip(answered["case_id"], answered["answer"].tolist(), strict=True))


def _reading(said: pd.DataFrame, record: ReviewRecord, cases: pd.Series, path: Path) -> str:
    """Whether it is a second reviewer's sheet, or one of conflicts. Its `cases` tell if its mark is lost."""
    seconds = [set(each.second_cases) for each in record.rounds if each.second_cases]
    if READING not in said and set(cases) - {""} in seconds:
        return SECOND
    marks = said.reindex(columns=[READING])[READING]
    found = set(marks.where(marks.isin([SECOND, FINAL]), "")) or {""}
    if len(found) > 1:
        raise UserError(f"{path.name} mixes rows of several reviewers' sheets. Import each sheet by itself.")
    return found.pop()


def _reviewer(record: ReviewRecord, name: str | None, reading: str) -> str | None:
    """A name that differs from an earlier one only in case or spaces is that one."""
    if not (name := " ".join((name or "").split())):
        return "second reviewer" if reading == SECOND else None
    known = (each.reviewer for each in record.returned if each.reviewer)
    return next((each for each in known if each.casefold() == name.casefold()), name)


def _sheets_of(record: ReviewRecord, reviewer: str | None) -> list[Returned]:
    return [each for each in record.returned if each.reviewer == reviewer and not each.settles]


def _refuse_one_reader_twice(
    record: ReviewRecord, digest: str, reviewer: str | None, reading: str, given: dict[str, int], path: Path
) -> None:
    """Either would pass one person's word for two, or let the second reading overwrite the first."""
    for each in record.returned:
        if each.sheet == digest and each.reviewer != reviewer and not (each.reviewer and reviewer):
            whose = f"--reviewer {shlex.quote(each.reviewer)}" if each.reviewer else "no --reviewer"
            raise UserError(
                f"This very file was imported with {whose}, and would now count as a second reading. If it "
                "is one, say so in a column of notes, and import it again."
            )
    for each in _sheets_of(record, reviewer):
        if bool(each.second) != (reading == SECOND) and each.labels.keys() & given.keys():
            raise UserError(
                f"{reviewer} has labelled cases of {path.name} on the other sheet, and a second reading must "
                "be someone else's. Give that person's name as --reviewer."
            )


def _settled(record: ReviewRecord, given: dict[str, int], path: Path) -> dict[str, int]:
    disputed = {
        *record.conflicts,
        *(case for each in record.returned if each.settles for case in each.labels),
    }
    labels = record.labels
    changed = {case: label for case, label in given.items() if labels.get(case) != label}
    if others := [case for case in changed if case not in disputed]:
        raise UserError(
            f"{path.name} would settle {len(others):,} cases that have no conflict: {some_ids(others)}. "
            "Remove those rows, or import it without --settle."
        )
    return changed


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
    if SAME_CASE in sheet:
        wrong["label"] = (
            sheet[SAME_CASE].isin(list(drawn)) & (sheet[SAME_CASE] != sheet["case_id"])
        ).tolist()
    table = pd.DataFrame(wrong, sheet.index)
    if len(lines := table[table.any(axis=1)]):
        cells, column = column_cells(sheet.loc[lines.index], "case_id"), lines.iloc[0].idxmax()
        raise UserError(
            f"{cells.file}, {cells.place} {cells.lines[0]}: the {column} is not the one "
            f"{'written' if column == 'label' else 'drawn'} for {cells.text[0]}. "
            f"Lines like it: {len(lines):,}. If a column was sorted without the others, undo that, and sort "
            "only whole rows. If the cell was edited, restore or empty it."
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

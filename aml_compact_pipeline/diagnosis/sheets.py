"""The audit's sample as a sheet for people to rate, and their ratings read back."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.tables import flags, read_table, write_csv
from aml_compact_pipeline.diagnosis.audit import QUESTIONS, Rater


def export_sheet(sample: pd.DataFrame, path: Path) -> None:
    """The rater is blind: the sheet has no label, outcome, case or predictor, and its order is random."""
    if path.exists():
        raise UserError(f"{path} exists, and may hold ratings. Export to another name, or delete it first.")
    write_csv(sample[["trace"]].assign(**dict.fromkeys(QUESTIONS, "")).reset_index(), path)


def import_sheet(sample: pd.DataFrame, path: Path) -> Rater:
    """One rater's sheet, in any row order. A blank cell or a deleted row is unrated."""
    sheet = read_table(path)
    if missing := [column for column in ("record_id", *QUESTIONS) if column not in sheet]:
        raise UserError(f"{path} has no column {some(missing)}. Fill in a sheet from 'audit --export'.")
    records = sheet["record_id"].astype("string").fillna("").str.strip()
    if len(repeated := records[records.duplicated()]):
        raise UserError(f"{path} rates {some(repeated.unique())} more than once. Give each rater a file.")
    if len(unknown := records[~records.isin(sample.index)]):
        raise UserError(
            f"{path} rates {some(unknown)}, which this sample does not hold. Give the same release, "
            "predictions, --size and --seed as when the sheet was exported."
        )
    ratings = pd.DataFrame({name: flags(sheet, name) for name in QUESTIONS}).astype("boolean")
    if ratings.isna().all(axis=None):
        raise UserError(f"{path} holds no rating. Write yes or no under {some(QUESTIONS)}.")
    return Rater(path.stem, "imported", ratings.set_axis(records))

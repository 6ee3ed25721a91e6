"""Leaving out each booking that was undone, with the reversal that undid it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import mask
from aml_compact_pipeline.sources.bank.bookings import Bookings, where
from aml_compact_pipeline.sources.bank.tables import pick

# A payment has two legs, so no more reversals can mean the same id.
_LEGS = 2


def without_reversals(bookings: Bookings, paths: list[Path]) -> tuple[Bookings, int, int]:
    """The other bookings, and the numbers of reversals and of reversed bookings."""
    rows = bookings.rows
    if "reverses" not in rows:
        return bookings, 0, 0
    named, known = rows["reverses"].to_numpy(), rows["reverses"].isin(rows["id"])
    # Systems fill the column of an ordinary booking with zeros, or with its own id.
    filler = pick(mask(pc.match_substring_regex(bookings.ids, "^[0-]+$")), named, True)
    many = np.bincount(named + 1)[named + 1] > _LEGS
    reversals = rows[~(filler & (many | ~known)) & (named >= 0) & (named != rows["id"])]
    if (many & ~known)[reversals.index].any():
        first = (many & ~known)[reversals.index].idxmax()
        raise UserError(
            f"Many bookings reverse one id that no booking has, the first at {where(rows, [first], paths)}. "
            "Under [bookings], reverses must name a column with the id of the booking that a row undoes."
        )
    undone = _originals(rows, reversals)
    # A reversal that is itself reversed undoes nothing.
    standing = undone
    for _ in range(len(undone)):
        if (left := undone[~undone.index.isin(standing)]).equals(standing):
            break
        standing = left
    originals = np.setdiff1d(standing, reversals.index)
    notes, warnings = [], []
    if alone := len(reversals) - undone.index.nunique():
        said = f"Reversals that name no booking of the files, and are left out alone: {alone:,}."
        if 2 * alone > len(reversals):
            warnings.append(f"{said} Check that id and reverses spell ids alike.")
        else:
            notes.append(said)
    amount = rows["amount"].to_numpy()
    if len(partial := undone.index[amount[undone.index] != amount[undone]]):
        warnings.append(
            f"Reversals of another amount than the booking that they undo: {len(partial):,}, the first on "
            f"line {rows['line'][partial[0]]} of bookings file {rows['file'][partial[0]] + 1}. Both are left "
            "out whole."
        )
    kept = rows.drop(reversals.index.union(originals)).reset_index(drop=True)
    if kept.empty:
        raise UserError("Every booking is a reversal or is reversed. Check reverses under [bookings].")
    rest = replace(bookings, rows=kept, notes=bookings.notes + notes, warnings=bookings.warnings + warnings)
    return rest, len(reversals), len(originals)


def _originals(rows: pd.DataFrame, reversals: pd.DataFrame) -> pd.Series:
    """By the position of a reversal, that of the booking that it undoes."""
    rows, reversals = rows.reset_index(names="original"), reversals.reset_index(names="reversal")
    pairs = reversals[["reversal", "reverses", "account"]].merge(
        rows, left_on="reverses", right_on="id", suffixes=("_reversed", "")
    )
    # Ids may be unique only within an account, or be shared by a payment's legs.
    here = pairs["account_reversed"] == pairs["account"]
    elsewhere = pairs[~pairs["reversal"].duplicated(keep=False) & ~here]
    # Both legs of a reversal may name one leg of the payment. The other is then the nearest that mirrors it.
    mirrored = elsewhere.assign(
        account=elsewhere["account_reversed"], counterparty=elsewhere["account"], debit=~elsewhere["debit"]
    )
    keys = ["account", "counterparty", "debit", "amount"]
    legs = mirrored[["reversal", "time", *keys]].merge(rows[rows["reverses"] < 0], on=keys)
    legs = legs.iloc[(legs["time_x"] - legs["time_y"]).abs().argsort(kind="stable")].drop_duplicates(
        "reversal"
    )
    return pd.concat([each.set_index("reversal")["original"] for each in (pairs[here], elsewhere, legs)])

"""Leaving out each booking that was undone, with the reversal that undid it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import mask
from aml_compact_pipeline.sources.bank.bookings import Bookings, where
from aml_compact_pipeline.sources.bank.tables import pick

# A payment has two legs, so no more reversals can mean the same id.
_LEGS = 2
# Fees and a moved exchange rate may keep this share of a booking from coming back, or add it.
_SLACK = 0.05


def without_reversals(bookings: Bookings, paths: list[Path]) -> tuple[Bookings, int, int]:
    """The other bookings, and the numbers of reversals and of reversed bookings."""
    rows = bookings.rows
    if "reverses" not in rows:
        return bookings, 0, 0
    rows = rows.assign(reverses=_spelt_as_ids(rows, bookings.ids))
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
    left, last = _left(rows, undone), undone.sort_values("reversal").drop_duplicates("original", keep="last")
    last = last[~last["original"].isin(reversals.index)]
    # What came back beyond the booking is a payment in its own right.
    over = last[left[last["original"]] < 0]
    source, surplus = rows.iloc[over["original"]], over["reversal"].to_numpy()
    rows.loc[surplus, "debit"] = source["debit"].to_numpy() ^ over["here"].to_numpy()
    left[reversals.index] = 0
    left[surplus] = -left[over["original"]] / over["share"].to_numpy()
    for name in rows.columns.intersection(["amount", "value"]):
        rows[name] = rows[name].where(left == 1, (rows[name] * left).round(4))
    gone = left <= 0
    notes, warnings = [], []
    if alone := len(reversals) - undone["reversal"].nunique():
        said = f"Reversals that name no booking of the files, and are left out alone: {alone:,}."
        if 2 * alone > len(reversals):
            warnings.append(f"{said} Check that id and reverses spell ids alike.")
        else:
            notes.append(said)
    if uneven := np.count_nonzero(~np.isin(left[last["original"]], (0, 1))):
        notes.append(f"Bookings reversed by another amount, of which the difference is kept: {uneven:,}.")
    kept = rows[~gone].reset_index(drop=True)
    if kept.empty:
        raise UserError("Every booking is a reversal or is reversed. Check reverses under [bookings].")
    rest = replace(bookings, rows=kept, notes=bookings.notes + notes, warnings=bookings.warnings + warnings)
    dropped = int(gone[reversals.index].sum())
    return rest, dropped, int(gone.sum()) - dropped


def _spelt_as_ids(rows: pd.DataFrame, ids: pa.Array) -> np.ndarray:
    """A column with blanks is often saved as numbers while the ids stay text, or the other way round."""
    named = rows["reverses"].to_numpy()
    bare = pc.replace_substring_regex(pc.utf8_upper(ids), r"""^[='"0]+|[", ]""", "").dictionary_encode()
    form, used = bare.indices.to_numpy(), pd.unique(rows["id"][rows["id"] >= 0])
    meant = pd.Series(used, form[used])
    meant = meant[~meant.index.duplicated(keep=False)].reindex(pick(form, named), fill_value=-1).to_numpy()
    return np.where(meant < 0, named, meant)


def _left(rows: pd.DataFrame, undone: pd.DataFrame) -> np.ndarray:
    """The share of each booking that stands. A reversal undoes only as much as stands of itself."""
    left = np.ones(len(rows))
    for _ in range(len(undone)):
        taken = np.bincount(undone["original"], undone["share"] * left[undone["reversal"]].clip(0), len(rows))
        if np.array_equal(now := np.where(abs(1 - taken) <= _SLACK, 0, 1 - taken), left):
            break
        left = now
    return left


def _originals(rows: pd.DataFrame, reversals: pd.DataFrame) -> pd.DataFrame:
    """The position of a `reversal`, of its `original`, and the `share` of that which it undoes."""
    amount, account = rows["amount"].to_numpy(), rows["account"].to_numpy()
    currency = np.asarray(rows.get("currency", np.zeros(len(rows))))
    rows, reversals = rows.reset_index(names="original"), reversals.reset_index(names="reversal")
    pairs = reversals[["reversal", "reverses", "account"]].merge(
        rows, left_on="reverses", right_on="id", suffixes=("_reversed", "")
    )
    # Ids may be unique only within an account, or be shared by a payment's legs.
    here = pairs["account_reversed"] == pairs["account"]
    related = (pairs["counterparty"] == pairs["account_reversed"]) | (
        pairs["amount"] == amount[pairs["reversal"]]
    )
    elsewhere = pairs[~pairs["reversal"].duplicated(keep=False) & ~here & related]
    # Both legs of a reversal may name one leg of the payment. The other is then the nearest that mirrors it.
    mirrored = elsewhere.assign(
        account=elsewhere["account_reversed"], counterparty=elsewhere["account"], debit=~elsewhere["debit"]
    )
    keys = ["account", "counterparty", "debit", "amount"]
    legs = mirrored[["reversal", "time", *keys]].merge(rows[rows["reverses"] < 0], on=keys)
    legs = legs.iloc[(legs["time_x"] - legs["time_y"]).abs().argsort(kind="stable")].drop_duplicates(
        "reversal"
    )
    own = pd.concat([pairs[here], legs])
    found = pd.concat([own, elsewhere[~elsewhere["original"].isin(own["original"])]])
    reversal, original = found["reversal"].to_numpy(), found["original"].to_numpy()
    alike = (currency[reversal] == currency[original]) & (amount[reversal] * amount[original] > 0)
    share = np.divide(amount[reversal], amount[original], out=np.ones(len(found)), where=alike)
    return pd.DataFrame(
        {
            "reversal": reversal,
            "original": original,
            "share": share,
            "here": account[reversal] == account[original],
        }
    )

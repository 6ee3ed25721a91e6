"""Leaving out each booking that was undone, with the reversal that undid it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import rows_of
from aml_compact_pipeline.core.mapped import blocks, unload
from aml_compact_pipeline.core.sheets.cells import mask
from aml_compact_pipeline.sources.bank.bookings import Bookings, where
from aml_compact_pipeline.sources.bank.columns import Columns, frame, recode, tally, without
from aml_compact_pipeline.sources.bank.tables import positions_in

# A payment has two legs, so no more reversals can mean the same id.
_LEGS = 2
# Fees and a moved exchange rate may keep this share of a booking from coming back, or add it.
_SLACK = 0.05


def without_reversals(bookings: Bookings, paths: list[Path]) -> tuple[Bookings, int, int]:
    """The other bookings, and the numbers of reversals and of reversed bookings."""
    columns = bookings.rows
    if "reverses" not in columns:
        return bookings, 0, 0
    is_reversal = _reversals(columns, bookings.ids, paths)
    at = np.flatnonzero(is_reversal | _may_be_undone(bookings, is_reversal))
    rows = frame(columns, at).reset_index(drop=True)
    reversals = rows[is_reversal[at]]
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
    for name in rows.columns.intersection(["debit", "amount", "value"]):
        columns[name][at] = rows[name]
        unload()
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
    kept = without(columns, at[gone])
    if not len(kept["line"]):
        raise UserError("Every booking is a reversal or is reversed. Check reverses under [bookings].")
    rest = replace(bookings, rows=kept, notes=bookings.notes + notes, warnings=bookings.warnings + warnings)
    dropped = int(gone[reversals.index].sum())
    return rest, dropped, int(gone.sum()) - dropped


def _reversals(rows: Columns, ids: pa.Array, paths: list[Path]) -> np.ndarray:
    """By row, whether it is one."""
    named, known = rows["reverses"], tally(rows["id"], len(ids)) > 0
    _spell_as_ids(named, ids, known)
    counts, filler = tally(named, len(ids)), np.zeros(len(known), bool)
    many = counts > _LEGS
    # Systems fill the column of an ordinary booking with zeros, or with its own id.
    odd = np.flatnonzero(((counts > 0) & (many | ~known))[:-1])
    filler[odd] = mask(pc.match_substring_regex(_texts(ids, odd), "^[0-]+$"))
    found = ~filler[named] & (named >= 0) & (named != rows["id"])
    if (nameless := found & (many & ~known)[named]).any():
        raise UserError(
            "Many bookings reverse one id that no booking has, the first at "
            f"{where(rows, [nameless.argmax()], paths)}. "
            "Under [bookings], reverses must name a column with the id of the booking that a row undoes."
        )
    return found


def _spell_as_ids(named: np.ndarray, ids: pa.Array, known: np.ndarray) -> None:
    """A column with blanks is often saved as numbers while the ids stay text, or the other way round."""

    def bare(codes: np.ndarray) -> pa.ChunkedArray:
        return pc.replace_substring_regex(pc.utf8_upper(_texts(ids, codes)), r"""^[='"0]+|[", ]""", "")

    if not len(unknown := np.flatnonzero(((tally(named, len(ids)) > 0) & ~known)[:-1])):
        return
    sought, found = bare(unknown).combine_chunks().dictionary_encode(), []
    for block in blocks(len(ids)):
        used = block.start + np.flatnonzero(known[block])
        form = positions_in(bare(used), sought.dictionary)
        found.append(pd.Series(used[form >= 0], form[form >= 0]))
    forms, codes = pd.concat(found), np.arange(len(ids), dtype=np.int32)
    meant = forms[~forms.index.duplicated(keep=False)].reindex(sought.indices.to_numpy(), fill_value=-1)
    codes[unknown] = np.where(meant < 0, unknown, meant)
    recode(named, codes)


def _texts(ids: pa.Array, codes: np.ndarray) -> pa.ChunkedArray:
    return rows_of(pa.table({"id": ids}), codes)["id"] if len(codes) else pa.chunked_array([ids[:0]])


def _may_be_undone(bookings: Bookings, is_reversal: np.ndarray) -> np.ndarray:
    """By row: a reversal names it, or it may be the other leg of one that is named on another account."""
    rows, accounts = bookings.rows, len(bookings.numbers)
    named = (tally(rows["reverses"], len(bookings.ids), is_reversal) > 0)[rows["id"]]
    reversing, undone = (tally(rows["account"], accounts, each) > 0 for each in (is_reversal, named))
    return named | (reversing[rows["account"]] & undone[rows["counterparty"]])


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

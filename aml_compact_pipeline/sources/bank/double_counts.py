"""Signs that a payment was read twice. They enter the manifest, so they give places and no values."""

import numpy as np
import pandas as pd

# So many accounts of one bank nearly always pay each other at some time.
_MANY_ACCOUNTS = 200


def double_counts(rows: pd.DataFrame, internal: np.ndarray, paired: np.ndarray) -> list[str]:
    """`rows` are bookings. `internal` marks those with an own counterparty, and `paired` the joined legs."""
    found = {
        "Bookings between two own accounts that have no other leg: {}. Each is read as one payment. If its "
        "other leg is there, it now counts twice: check payment_id.": np.flatnonzero(internal & ~paired),
        "Debits that share their payment_id and amount with another own account's credit, but do not name "
        "that account: {}. Each pair is read as two payments. Check that account and counterparty spell "
        "accounts alike.": _misnamed_legs(rows, ~paired & ~internal),
        "Bookings that an earlier file has too: {}. Each counts again. Remove a file that is a copy, or the "
        "rows by which two files overlap.": _in_two_files(rows),
    }
    warnings = [text.format(_count_and_place(rows, at)) for text, at in found.items() if len(at)]
    if not internal.any() and not paired.any() and rows["account"].nunique() >= _MANY_ACCOUNTS:
        warnings.append(
            "No counterparty is one of the bank's own accounts, so a payment between two of them would count "
            "twice. Check that account and counterparty spell accounts alike."
        )
    return warnings


def _count_and_place(rows: pd.DataFrame, at: np.ndarray) -> str:
    line, file = (rows[name].iat[at.min()] for name in ("line", "file"))
    return f"{len(at):,}, the first on line {line} of bookings file {file + 1}"


def alone_with_an_id(rows: pd.DataFrame, among: np.ndarray) -> pd.DataFrame:
    """Each debit (`_x`) beside the credit (`_y`) with which it alone shares a payment id."""
    ids = np.where(among, rows["payment_id"], -1)
    legs = rows[(ids >= 0) & (np.bincount(ids + 1)[ids + 1] == 2)].rename_axis("row").reset_index()
    return legs[legs["debit"]].merge(legs[~legs["debit"]], on="payment_id")


def _misnamed_legs(rows: pd.DataFrame, among: np.ndarray) -> np.ndarray:
    if "payment_id" not in rows:
        return np.empty(0, np.int64)
    pairs = alone_with_an_id(rows, among)
    alike = (pairs["amount_x"] == pairs["amount_y"]) & (pairs["account_x"] != pairs["account_y"])
    return pairs["row_x"][alike].to_numpy()


def _in_two_files(rows: pd.DataFrame) -> np.ndarray:
    """Equal rows within one file are separate payments. Only a time that two files cover is searched."""
    spans = rows.groupby("file")["time"].agg(["min", "max"])
    starts, ends, time = np.sort(spans["min"]), np.sort(spans["max"]), rows["time"].to_numpy()
    shared = rows[starts.searchsorted(time, "right") - ends.searchsorted(time, "left") > 1]
    keys = [name for name in rows if name not in ("file", "line")]
    first = shared.groupby(keys, sort=False)["file"].transform("min")
    return shared.index[shared["file"] > first].to_numpy()

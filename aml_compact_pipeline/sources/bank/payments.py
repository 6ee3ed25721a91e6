"""Bookings as payments: each from its payer to its payee, and each once."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.ledger import (
    ACCOUNTS,
    Ledger,
    Reconciliation,
    SourceInfo,
    Totals,
    category_codes,
)
from aml_compact_pipeline.sources.bank.bookings import BookingReader, Bookings
from aml_compact_pipeline.sources.bank.double_counts import alone_with_an_id, double_counts
from aml_compact_pipeline.sources.bank.tables import Origin
from aml_compact_pipeline.sources.codes import account_notes
from aml_compact_pipeline.sources.datasets import booking_files
from aml_compact_pipeline.sources.disclosure import refuse_disclosure
from aml_compact_pipeline.sources.mapping import SHOW, Mapping
from aml_compact_pipeline.sources.plausibility import free_text
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import DAY
from aml_compact_pipeline.sources.transfers import complete_transactions

BOOKINGS = "bookings"
NO_BANK = "no counterparty"


@dataclass(frozen=True)
class Payments:
    """A ledger of transfers, with what only bookings tell."""

    ledger: Ledger
    own: np.ndarray | None = None
    """By account, whether it has bookings."""
    stand_in: np.ndarray | None = None
    shown: dict[str, pa.Array] = field(default_factory=dict)
    origins: list[Origin] = field(default_factory=list)


def read_payments(files: dict[str, Path], mapping: Mapping, settings: SourceSettings) -> Payments:
    assert mapping.bookings
    paths = booking_files(files)
    bookings = BookingReader(mapping.bookings, mapping.labels, mapping.under(settings)).read(paths)
    rows = bookings.rows
    is_own = np.zeros(len(bookings.numbers) + 1, bool)
    is_own[rows["account"]] = True
    internal = is_own[rows["counterparty"]]
    debits, credits = _legs(rows, internal)

    # A payment is its debit, where it has one. `second` is its other booking, or the same again.
    other = np.arange(len(rows))
    other[debits] = credits
    first = np.delete(np.arange(len(rows)), credits)
    first = first[np.argsort(rows["time"].to_numpy()[first], kind="stable")]
    second = other[first]
    senders, receivers, accounts, original = _ends(bookings, first, second)
    own, stand_in = is_own[original], original < 0

    named = mapping.bookings.wanted()
    categories = {role: book.column(rows[role].to_numpy()) for role, book in bookings.categories.items()}
    paired = np.zeros(len(rows), bool)
    paired[debits] = paired[credits] = True
    warnings = double_counts(rows, internal, paired)
    for role, column in categories.items():
        refuse_disclosure(paths[0], named[role], column, accounts["number"])
        warnings += free_text(f"The column {named[role]!r}", column)
    amount = rows["amount"].to_numpy()
    columns = {"timestamp": pa.array(rows["time"].to_numpy()[first], pa.timestamp("us"))}
    columns |= {"source": senders, "target": receivers}
    columns |= {"amount_paid": amount[first], "amount_received": amount[second]}
    for name, role, leg in (
        ("payment_currency", "currency", first),
        ("receiving_currency", "currency", second),
        ("payment_format", "payment_format", first),
    ):
        if role in categories:
            columns[name] = categories[role].take(leg)
    if "label" in rows:
        label = np.maximum(*(rows["label"].to_numpy()[leg] for leg in (first, second)))
        columns["label"] = pa.array(label, mask=label < 0)
    transactions = complete_transactions(columns)

    info = SourceInfo(
        layout=BOOKINGS,
        private=True,
        simulated="simulated" in files,
        licence=mapping.licence,
        credit=mapping.credit,
        notes=bookings.notes + account_notes(accounts.filter(~stand_in)),
        warnings=warnings,
        reconciliation=Reconciliation(
            files=len(paths),
            bookings=len(rows),
            booked_twice=len(debits),
            payments=len(first),
            no_counterparty=int(np.count_nonzero(stand_in[senders] | stand_in[receivers])),
            totals=_totals(rows, categories.get("currency"), transactions, own),
        ),
    )
    payment = np.empty(len(rows), np.int64)
    payment[first] = payment[second] = np.arange(len(first))
    ends = np.searchsorted(rows["file"], np.arange(len(paths) + 1))
    origins = [
        Origin(BOOKINGS, path, rows["line"].to_numpy()[start:stop], "payment", payment[start:stop])
        for path, start, stop in zip(paths, ends, ends[1:], strict=False)
    ]
    shown = {named[role]: column.take(first) for role, column in categories.items() if role.startswith(SHOW)}
    return Payments(Ledger(transactions, accounts, info), own, stand_in, shown, origins)


def _legs(rows: pd.DataFrame, internal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The debits and the credits that are two bookings of one payment, in pairs."""
    legs = rows[internal].sort_values("time", kind="stable")
    keys = legs[[name for name in ("payment_id", "amount", "currency") if name in legs]].assign(
        payer=np.where(legs["debit"], legs["account"], legs["counterparty"]),
        payee=np.where(legs["debit"], legs["counterparty"], legs["account"]),
    )
    # Only an id can join legs that were booked on different days.
    keys["day"] = np.where(keys.get("payment_id", -1) >= 0, 0, legs["time"] // DAY)
    # Equal payments are separate, and an id such as NOTPROVIDED recurs, so the nth goes with the nth.
    keys["repeat"] = keys.groupby([*keys.columns, legs["debit"]]).cumcount()
    sides = (keys[side].rename_axis("row").reset_index() for side in (legs["debit"], ~legs["debit"]))
    pairs = pd.merge(*sides, on=list(keys.columns))
    debits, credits = pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy()
    if "payment_id" not in rows:
        return debits, credits
    more = _legs_by_id(rows, np.concatenate([debits, credits]))
    return np.concatenate([debits, more["row_x"]]), np.concatenate([credits, more["row_y"]])


def _legs_by_id(rows: pd.DataFrame, taken: np.ndarray) -> pd.DataFrame:
    """Legs that alone share an id, though they differ in currency or amount, or name no counterparty."""
    free = np.ones(len(rows), bool)
    free[taken] = False
    pairs = alone_with_an_id(rows, free)
    to, by = pairs["counterparty_x"], pairs["counterparty_y"]
    names_to, names_by = to == pairs["account_y"], by == pairs["account_x"]
    alike = (pairs["amount_x"] == pairs["amount_y"]) & (pairs["account_x"] != pairs["account_y"])
    return pairs[(names_to & names_by) | (alike & (names_to | (to < 0)) & (names_by | (by < 0)))]


def _ends(
    bookings: Bookings, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, pa.Table, np.ndarray]:
    """Each payment's sender and receiver, the accounts, and their codes in the bookings (-1 for a stand-in).

    One account for all cash would join every customer to every other. So each own account has a stand-in of
    its own for money in and another for money out, which also keeps cash from closing a cycle.
    """
    account, counterparty, debit = (
        bookings.rows[name].to_numpy() for name in ("account", "counterparty", "debit")
    )
    count, own, out = len(bookings.numbers), account[first].astype(np.int64), debit[first]
    other = np.where(first != second, account[second], counterparty[first])
    other = np.where(other < 0, count + 2 * own + out, other)
    codes, used = pd.factorize(
        np.column_stack([np.where(out, own, other), np.where(out, other, own)]).ravel()
    )
    real = used < count
    numbers = bookings.numbers.cast(pa.string()).take(np.where(real, used, (used - count) // 2))
    suffix = pa.array(["", " in", " out"]).take(np.where(real, 0, 1 + (used - count) % 2))
    banks = pa.array([NO_BANK, ""]).take(real.astype(np.int8))
    accounts = pa.table([banks, pc.binary_join_element_wise(numbers, suffix, "")], schema=ACCOUNTS)
    return codes[0::2].astype(np.int32), codes[1::2].astype(np.int32), accounts, np.where(real, used, -1)


def _totals(
    rows: pd.DataFrame, currency: pa.DictionaryArray | None, payments: pa.Table, own: np.ndarray
) -> list[Totals]:
    """The bookings' sums beside the same sums worked out from the finished payments."""
    names = category_codes(payments["payment_currency"])[1]
    booked = np.zeros(len(rows), int) if currency is None else category_codes(pa.chunked_array([currency]))[0]
    sums = {
        side: np.bincount(booked, rows["amount"] * (rows["debit"] == debit), len(names))
        for side, debit in (("debits", True), ("credits", False))
    }
    for side, end, unit in (
        ("paid", "source", "payment_currency"),
        ("received", "target", "receiving_currency"),
    ):
        amounts = payments[f"amount_{side}"].to_numpy() * own[payments[end].to_numpy()]
        sums[side] = np.bincount(category_codes(payments[unit])[0], amounts, len(names))
    return [
        Totals(currency=name, **{side: round(float(values[at]), 2) for side, values in sums.items()})
        for at, name in enumerate(names)
    ]

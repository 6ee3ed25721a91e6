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
from aml_compact_pipeline.core.sheets.cells import plain_word
from aml_compact_pipeline.sources.bank.bookings import BookingReader, Bookings
from aml_compact_pipeline.sources.bank.legs import join_legs
from aml_compact_pipeline.sources.bank.reversals import without_reversals
from aml_compact_pipeline.sources.bank.tables import Origin
from aml_compact_pipeline.sources.codes import account_notes
from aml_compact_pipeline.sources.datasets import booking_files
from aml_compact_pipeline.sources.disclosure import refuse_disclosure
from aml_compact_pipeline.sources.kept_rows import left_out
from aml_compact_pipeline.sources.mapping import SHOW, Mapping
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import complete_transactions, one_category

BOOKINGS = "bookings"
NO_BANK = "no counterparty"
_CURRENCIES = ("payment_currency", "receiving_currency")
# So many accounts of one bank nearly always pay each other at some time.
_MANY_ACCOUNTS = 200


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
    paths, settings = booking_files(files), mapping.under(settings)
    bookings = BookingReader(mapping, settings).read(paths)
    bookings, reversals, undone = without_reversals(bookings, paths)
    rows = bookings.rows
    is_own = np.zeros(len(bookings.numbers) + 1, bool)
    is_own[rows["account"]] = True
    internal = is_own[rows["counterparty"]]
    debits, credits = join_legs(bookings, paths, mapping.bookings.doubtful_legs).T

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
    notes, warnings = left_out(BOOKINGS, bookings.left_out) + bookings.notes, bookings.warnings
    if len(lone := np.flatnonzero(internal[first] & (first == second))):
        file, line = rows.loc[first[lone[0]], ["file", "line"]]
        notes.append(
            "Bookings between two own accounts that have no other leg, and are one payment each: "
            f"{len(lone):,}, the first on line {line} of bookings file {file + 1}."
        )
    if (rows["counterparty"] < 0).all():
        warnings.append("No booking has a counterparty, so the cases will show no counterparty.")
    elif not internal.any() and not len(debits) and is_own.sum() >= _MANY_ACCOUNTS:
        warnings.append(
            "No counterparty is one of the bank's own accounts, which is rare in a whole bank's export. "
            "Check that account and counterparty spell accounts alike."
        )
    for role, column in categories.items():
        refuse_disclosure(paths[0], named[role], column, accounts["number"], checked=settings.categories)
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
    if settings.currency and "currency" not in categories and (rows.get("value", amount) == amount).all():
        columns |= dict.fromkeys(_CURRENCIES, one_category(settings.currency, len(first)))
    transactions = complete_transactions(columns)
    totals = _totals(rows, categories.get("currency"), transactions, own)
    shown = {named[role]: column.take(first) for role, column in categories.items() if role.startswith(SHOW)}
    if "value" in rows:
        value, reporting = rows["value"].to_numpy(), settings.currency or ""
        if "currency" in categories and (foreign := _foreign(columns["payment_currency"], reporting)):
            shown[named["currency"]] = foreign
        columns |= {"amount_paid": value[first], "amount_received": value[second]}
        transactions = complete_transactions(
            columns | dict.fromkeys(_CURRENCIES, one_category(reporting, len(first)))
        )

    info = SourceInfo(
        layout=BOOKINGS,
        private=True,
        simulated="simulated" in files,
        licence=mapping.licence,
        credit=mapping.credit,
        notes=notes + account_notes(accounts.filter(~stand_in)),
        warnings=warnings,
        midnights=bookings.midnights,
        reconciliation=Reconciliation(
            files=len(paths),
            bookings=len(rows) + bookings.left_out + bookings.repeated + reversals + undone,
            left_out=bookings.left_out,
            repeated=bookings.repeated,
            reversals=reversals,
            reversed=undone,
            booked_twice=len(debits),
            payments=len(first),
            no_counterparty=int(np.count_nonzero(stand_in[senders] | stand_in[receivers])),
            totals=totals,
        ),
    )
    payment = np.empty(len(rows), np.int64)
    payment[first] = payment[second] = np.arange(len(first))
    ends = np.searchsorted(rows["file"], np.arange(len(paths) + 1))
    origins = [
        Origin(BOOKINGS, path, rows["line"].to_numpy()[start:stop], "payment", payment[start:stop])
        for path, start, stop in zip(paths, ends, ends[1:], strict=False)
    ]
    return Payments(Ledger(transactions, accounts, info), own, stand_in, shown, origins)


def _foreign(currency: pa.DictionaryArray, reporting: str) -> pa.DictionaryArray | None:
    """The currencies that a value hides, with "" for the reporting one. None if there is no other."""
    names = [
        "" if plain_word(name) == plain_word(reporting) else name for name in currency.dictionary.to_pylist()
    ]
    return pa.array(names).take(currency.indices).dictionary_encode() if any(names) else None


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
    banks = pc.if_else(real, bookings.banks.take(np.where(real, used, 0)), NO_BANK)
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

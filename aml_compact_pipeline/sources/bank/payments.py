"""Bookings as payments: each from its payer to its payee, and each once."""

from dataclasses import dataclass, field, replace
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
from aml_compact_pipeline.core.machine import release_memory
from aml_compact_pipeline.core.mapped import Spool, blocks
from aml_compact_pipeline.core.sheets.cells import plain_word
from aml_compact_pipeline.sources.bank.bookings import BookingReader, Bookings
from aml_compact_pipeline.sources.bank.columns import Columns, spooled, tally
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


def read_payments(
    files: dict[str, Path], mapping: Mapping, settings: SourceSettings, scratch: Path | None = None
) -> Payments:
    """Their columns lie in files in `scratch`, or else in memory."""
    assert mapping.bookings
    paths, settings = booking_files(files), mapping.under(settings)
    bookings = BookingReader(mapping, settings, scratch).read(paths)
    bookings, reversals, undone = without_reversals(bookings, paths)
    bookings = replace(bookings, ids=pa.array([], pa.large_string()))
    rows, count = bookings.rows, len(bookings.rows["line"])
    is_own = tally(rows["account"], len(bookings.numbers)) > 0
    internal = is_own[rows["counterparty"]]
    pairs = join_legs(bookings, paths, mapping.bookings.doubtful_legs, scratch)
    release_memory()
    first, second = _in_time_order(rows["time"], *pairs.T)
    senders, receivers, accounts, original = _ends(bookings, first, second, scratch)
    own, stand_in = is_own[original], original < 0

    def of(column: np.ndarray, leg: np.ndarray = first) -> np.ndarray:
        return spooled(len(leg), lambda at: column[leg[at]], scratch)

    def category(column: pa.DictionaryArray, leg: np.ndarray = first) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(
            of(column.indices.to_numpy(), leg), column.dictionary, safe=False
        )

    named = mapping.bookings.wanted()
    categories = {role: book.column(rows[role], scratch) for role, book in bookings.categories.items()}
    notes, warnings = left_out(BOOKINGS, bookings.left_out) + bookings.notes, bookings.warnings
    if len(lone := np.flatnonzero(internal[first] & (first == second))):
        file, line = (rows[name][first[lone[0]]] for name in ("file", "line"))
        notes.append(
            "Bookings between two own accounts that have no other leg, and are one payment each: "
            f"{len(lone):,}, the first on line {line} of bookings file {file + 1}."
        )
    if (rows["counterparty"] < 0).all():
        warnings.append("No booking has a counterparty, so the cases will show no counterparty.")
    elif not internal.any() and not len(pairs) and is_own.sum() >= _MANY_ACCOUNTS:
        warnings.append(
            "No counterparty is one of the bank's own accounts, which is rare in a whole bank's export. "
            "Check that account and counterparty spell accounts alike."
        )
    for role, column in categories.items():
        refuse_disclosure(paths[0], named[role], column, accounts["number"], checked=settings.categories)
    amount = rows["amount"]
    columns = {"timestamp": pa.array(of(rows["time"]), pa.timestamp("us"))}
    columns |= {"source": senders, "target": receivers}
    columns |= {"amount_paid": of(amount), "amount_received": of(amount, second)}
    for name, role, leg in (
        ("payment_currency", "currency", first),
        ("receiving_currency", "currency", second),
        ("payment_format", "payment_format", first),
    ):
        if role in categories:
            columns[name] = category(categories[role], leg)
    if "label" in rows:
        label = np.maximum(of(rows["label"]), of(rows["label"], second))
        columns["label"] = pa.array(label, mask=label < 0)
    if settings.currency and "currency" not in categories and (rows.get("value", amount) == amount).all():
        columns |= dict.fromkeys(_CURRENCIES, one_category(settings.currency, len(first)))
    transactions = complete_transactions(columns)
    totals = _totals(rows, categories.get("currency"), transactions, own)
    shown = {named[role]: category(column) for role, column in categories.items() if role.startswith(SHOW)}
    if "value" in rows:
        value, reporting = rows["value"], settings.currency or ""
        if "currency" in categories and (foreign := _foreign(columns["payment_currency"], reporting)):
            shown[named["currency"]] = foreign
        columns |= {"amount_paid": of(value), "amount_received": of(value, second)}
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
            bookings=count + bookings.left_out + bookings.repeated + reversals + undone,
            left_out=bookings.left_out,
            repeated=bookings.repeated,
            reversals=reversals,
            reversed=undone,
            booked_twice=len(pairs),
            payments=len(first),
            no_counterparty=int(np.count_nonzero(stand_in[senders] | stand_in[receivers])),
            totals=totals,
        ),
    )
    payment = np.empty(count, np.int32)
    payment[first] = payment[second] = np.arange(len(first), dtype=np.int32)
    payment = spooled(count, payment.__getitem__, scratch)
    ends = rows["file"].searchsorted(np.arange(len(paths) + 1, dtype=np.int32))
    origins = [
        Origin(BOOKINGS, path, rows["line"][start:stop], "payment", payment[start:stop])
        for path, start, stop in zip(paths, ends, ends[1:], strict=False)
    ]
    return Payments(Ledger(transactions, accounts, info), own, stand_in, shown, origins)


def _foreign(currency: pa.DictionaryArray, reporting: str) -> pa.DictionaryArray | None:
    """The currencies that a value hides, with "" for the reporting one. None if there is no other."""
    names = [
        "" if plain_word(name) == plain_word(reporting) else name for name in currency.dictionary.to_pylist()
    ]
    if not any(names):
        return None
    codes = currency.indices.to_numpy()
    used, lookup = pd.unique(codes), np.zeros(len(names), np.int32)
    encoded = pa.array(names).take(used).dictionary_encode()
    lookup[used] = encoded.indices
    return pa.DictionaryArray.from_arrays(lookup[codes], encoded.dictionary)


def _in_time_order(
    time: np.ndarray, debits: np.ndarray, credits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each payment's booking, which is its debit where it has two, and its other one or the same again."""
    first = np.argsort(time, kind="stable").astype(np.int32)
    other = np.arange(len(time), dtype=np.int32)
    other[debits], other[credits] = credits, -1
    first = first[other[first] >= 0]
    return first, other[first]


def _ends(
    bookings: Bookings, first: np.ndarray, second: np.ndarray, scratch: Path | None
) -> tuple[np.ndarray, np.ndarray, pa.Table, np.ndarray]:
    """Each payment's sender and receiver, the accounts, and their codes in the bookings (-1 for a stand-in).

    One account for all cash would join every customer to every other. So each own account has a stand-in of
    its own for money in and another for money out, which also keeps cash from closing a cycle.
    """
    account, counterparty, debit = (bookings.rows[name] for name in ("account", "counterparty", "debit"))
    count, senders, receivers = len(bookings.numbers), Spool(scratch), Spool(scratch)
    codes, used = np.full(3 * count, -1, np.int32), np.empty(0, np.int64)
    for block in blocks(len(first)):
        one, two = first[block], second[block]
        own, out = account[one].astype(np.int64), debit[one]
        other = np.where(one != two, account[two], counterparty[one])
        other = np.where(other < 0, count + 2 * own + out, other)
        ends = np.column_stack([np.where(out, own, other), np.where(out, other, own)])
        new = pd.unique(ends[codes[ends] < 0])
        codes[new], used = len(used) + np.arange(len(new)), np.append(used, new)
        senders.append(codes[ends[:, 0]])
        receivers.append(codes[ends[:, 1]])
    real = used < count
    numbers = bookings.numbers.cast(pa.string()).take(np.where(real, used, (used - count) // 2))
    suffix = pa.array(["", " in", " out"]).take(np.where(real, 0, 1 + (used - count) % 2))
    banks = pc.if_else(real, bookings.banks.take(np.where(real, used, 0)), NO_BANK)
    accounts = pa.table([banks, pc.binary_join_element_wise(numbers, suffix, "")], schema=ACCOUNTS)
    return senders.finish(), receivers.finish(), accounts, np.where(real, used, -1)


def _totals(
    rows: Columns, currency: pa.DictionaryArray | None, payments: pa.Table, own: np.ndarray
) -> list[Totals]:
    """The bookings' sums beside the same sums worked out from the finished payments."""
    names = category_codes(payments["payment_currency"][:1])[1]
    sums = {side: np.zeros(len(names)) for side in ("debits", "credits", "paid", "received")}
    # One by one, so that no sum depends on where a block ends.
    for block in blocks(len(rows["amount"])):
        amounts, debit = rows["amount"][block], rows["debit"][block]
        booked = (
            np.zeros(len(debit), int)
            if currency is None
            else category_codes(pa.chunked_array([currency[block]]))[0]
        )
        np.add.at(sums["debits"], booked, amounts * debit)
        np.add.at(sums["credits"], booked, amounts * ~debit)
    for block in blocks(len(payments)):
        part = payments[block]
        for side, end, unit in zip(("paid", "received"), ("source", "target"), _CURRENCIES, strict=True):
            amounts = part[f"amount_{side}"].to_numpy() * own[part[end].to_numpy()]
            np.add.at(sums[side], category_codes(part[unit])[0], amounts)
    return [
        Totals(currency=name, **{side: round(float(values[at]), 2) for side, values in sums.items()})
        for at, name in enumerate(names)
    ]

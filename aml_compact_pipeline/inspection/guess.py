"""Which column holds what, judged by its name and by its values. Both must fit."""

import re
from collections.abc import Callable
from functools import partial

from aml_compact_pipeline.sources import ColumnSample, nearly_unique, sides_of
from aml_compact_pipeline.sources import column_names as said

# How well a column fits a role: lower is better, and None is not at all.
Fit = tuple[int, ...] | None

# Prompts show the format, so neither a column "Alert Type" nor one that holds "fraud" is guessed for it.
_FINDING = re.compile(r"alert|\bcase\b|fraud|launder|\bsar\b|suspic|illicit|risk|rule|review|label|outcome")
_OTHER_TIME = re.compile(
    r"valid|birth|\bdob\b|open|clos|expir|updat|modif|load|ingest|export|extract|since|\blast\b|report|filed"
)
_OTHER_NUMBER = {"balance", "fee", "tax", "limit", "count", "avg", "average", "mean", "max", "min", "std"}
_PLAIN = said.ACCOUNT | said.PARTY | said.IDENTIFIER | said.PAYMENT | {"name"}


def _reads(pattern: re.Pattern[str], column: ColumnSample) -> bool:
    return bool(pattern.search(" ".join(column.words)))


def _time(column: ColumnSample) -> Fit:
    if _reads(_OTHER_TIME, column) or _reads(_FINDING, column):
        return None
    counted = column.is_number and column.words & said.TIME and column.words <= said.TIME | said.PAYMENT
    if not (column.is_date or counted):
        return None
    varies, of_payment = len(column.counts) > 1, bool(column.words & said.PAYMENT)
    finest = column.has_clock or column.is_like(r"\d{10,}(?:\.\d+)?")
    return not varies, not finest, not column.is_date, not of_payment, len(column.words - said.TIME)


def _clock(column: ColumnSample) -> Fit:
    fits = column.is_clock and not _reads(_OTHER_TIME, column)
    return (not column.words & said.PAYMENT,) if fits else None


def fits_account(side: frozenset[str], column: ColumnSample) -> Fit:
    """Any further word, as in `source_system` or `phoneChangesOrig`, says that it is about something else."""
    rest, rows = column.words - side, len(column.filled.text)
    if (side and not column.words & side) or not rest <= _PLAIN or not (side or rest & said.ACCOUNT):
        return None
    too_few = rows >= 20 and len(column.counts) < min(10, rows / 5)
    if not rows or too_few or column.has_fractions or column.is_date or sides_of(column):
        return None
    if "name" in rest and not column.is_like(r"\S*\d\S*"):
        return None
    return not rest & said.ACCOUNT, "name" in rest, bool(rest & said.PARTY)


def fits_bank(side: frozenset[str], column: ColumnSample) -> Fit:
    named = column.words & side and column.words & said.BANK
    return () if named and column.words <= side | said.BANK | said.IDENTIFIER | {"name"} else None


def _amount(received: bool, column: ColumnSample) -> Fit:
    words = column.words
    if not (words & (said.AMOUNT | said.VALUE) and column.is_number) or words & (_OTHER_NUMBER | said.TIME):
        return None
    if received != bool(words & said.RECEIVED) or _reads(_FINDING, column):
        return None
    return not words & said.AMOUNT, len(words - said.AMOUNT - said.VALUE - said.PAYMENT)


def _currency(received: bool, column: ColumnSample) -> Fit:
    named = column.words & said.CURRENCY and received == bool(column.words & (said.RECEIVED | said.TO))
    # A flag such as `is_foreign_currency` names no currency.
    fits = named and column.is_category(50) and not column.is_flag
    return (len(column.words - said.PAYMENT),) if fits else None


def _typology(column: ColumnSample) -> Fit:
    named = column.words & said.TYPOLOGY or ("type" in column.words and column.words & said.ILLICIT)
    values = column.is_category(50) and not nearly_unique(column.counts)
    return () if named and values and not (column.is_flag and len(column.counts)) else None


def _label(column: ColumnSample) -> Fit:
    words = column.words
    # A class may be one of accounts or of risk, so the rest of its name and its values must agree.
    if words & said.CLASS and not words & (said.ILLICIT | said.OUTCOME - said.CLASS):
        values = column.is_flag or column.is_number or _FINDING.search(" ".join(column.keywords(12)))
        if not (values and words <= said.CLASS | said.PAYMENT | said.ALERT):
            return None
    if not words & (said.ILLICIT | said.OUTCOME) or words & (said.ALERT | said.SCORE | said.IDENTIFIER):
        # "Alert Outcome" is what became of an alert, and so a label.
        return (
            (2,)
            if words & said.OUTCOME and words <= said.OUTCOME | said.ALERT and column.is_category(12)
            else None
        )
    if column.is_date or not column.is_category(12) or (column.is_number and len(column.counts) > 3):
        return None
    return not words & said.ILLICIT, not column.is_flag, len(words - said.ILLICIT - said.OUTCOME)


def _payment_format(column: ColumnSample) -> Fit:
    if not (column.words & said.FORMAT and column.words <= said.FORMAT | said.PAYMENT | said.IDENTIFIER):
        return None
    if _FINDING.search(" ".join(column.keywords(1_000)).replace("_", " ")) or sides_of(column):
        return None
    fits = len(column.counts) and column.is_category(30) and not nearly_unique(column.counts)
    return (
        (not column.words & said.FORMAT - {"type", "action"}, not column.words & said.PAYMENT)
        if fits
        else None
    )


def _attempt(column: ColumnSample) -> Fit:
    kinds = {"attempt", "scheme", "case", "alert", "pattern", "ring"}
    named = column.words & kinds and column.words & (said.IDENTIFIER | {"attempt"})
    return () if named else None


def _alert(column: ColumnSample) -> Fit:
    return () if column.words & said.ALERT and not column.words & said.IDENTIFIER and column.is_flag else None


# The most particular roles choose first.
_FITS: dict[str, Callable[[ColumnSample], Fit]] = {
    "time_zone": lambda column: () if column.words & {"tz", "zone", "timezone"} else None,
    "time": _time,
    "sender_bank": partial(fits_bank, said.FROM),
    "receiver_bank": partial(fits_bank, said.TO),
    "receiving_currency": partial(_currency, True),
    "currency": partial(_currency, False),
    "amount_received": partial(_amount, True),
    "amount": partial(_amount, False),
    "attempt": _attempt,
    "typology": _typology,
    "label": _label,
    "sender": partial(fits_account, said.FROM),
    "receiver": partial(fits_account, said.TO),
    "payment_format": _payment_format,
    "score": lambda column: () if column.words & said.SCORE and column.is_number else None,
    "alert": _alert,
}


def guess_columns(columns: list[ColumnSample]) -> dict[str, list[ColumnSample]]:
    """For each role, the columns that fit it best: none, one, or several that cannot be told apart."""
    free, guessed = list(columns), {}

    def take(fit: Callable[[ColumnSample], Fit]) -> list[ColumnSample]:
        fits = [(rank, column) for column in free if (rank := fit(column)) is not None]
        best = [column for rank, column in fits if rank == min(rank for rank, _ in fits)]
        if len(best) == 1:
            free[:] = [column for column in free if column is not best[0]]
        return best

    for role, fit in _FITS.items():
        guessed[role] = take(fit)
    dates = guessed["time"]
    if dates and all(date.is_date and not date.has_clock for date in dates) and (clocks := take(_clock)):
        guessed |= {"date": dates, "time": clocks}
    # Where every row is a debit, the own account pays its counterparty.
    debits = any((pair := sides_of(column)) and column.keywords(6) == {pair[0]} for column in columns)
    if debits and not guessed["sender"] and not guessed["receiver"]:
        guessed["receiver"] = take(partial(fits_account, said.COUNTERPARTY))
        guessed["sender"] = take(partial(fits_account, frozenset())) if guessed["receiver"] else []
    return guessed

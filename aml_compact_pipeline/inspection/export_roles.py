"""Which column of an export's table holds what, beyond the roles that a file of transfers has too."""

import re

import numpy as np

from aml_compact_pipeline.core.currencies import CURRENCIES
from aml_compact_pipeline.inspection.guess import fits_account, fits_bank, guess_columns
from aml_compact_pipeline.sources import ColumnSample, amount_columns, nearly_unique, sides_of
from aml_compact_pipeline.sources import column_names as said

Guessed = dict[str, list[ColumnSample]]

REPORT = frozenset({"sar", "sars", "str", "strs", "smr", "report", "reports"})
_CUSTOMER = frozenset({"customer", "client", "party", "cust", "cif", "holder"})
_JOINS_LEGS = frozenset({"end", "endtoend", "uetr", "payment", "transfer"})
_NAMES_BOOKING = frozenset({"booking", "posting", "entry", "transaction", "txn", "tx"})
_UNDOES = frozenset({"reverses", "reversed", "reversal", "rvsl", "storno", "undoes", "orig", "original"})
_CODES = frozenset(
    [*(each.code.lower() for each in CURRENCIES), "sek", "nok", "dkk", "pln", "czk", "sgd", "hkd"]
)
_CONVERTED = frozenset({"equiv", "equivalent", "eq", "base", "reporting", "lcy", "converted", "home"})
_WINDOW = frozenset({"lookback", "look", "window", "activity", "period"})
_STARTS, _ENDS = frozenset({"from", "start", "begin", "first"}), frozenset({"to", "end", "until", "last"})
_WHICH_WAY = frozenset({"direction", "side", "sign", "segno", "signe", "sens", "dc", "cd", "drcr", "crdr"})
_CLOSED_AS = frozenset({"resolution", "decision", "result", "conclusion", "closure"})
_TRIPS = frozenset({"trigger", "triggering", "triggered", "observed", "measured"})


def guess_roles(columns: list[ColumnSample]) -> Guessed:
    """For each role of any table, the columns that fit it: none, one, or several that fit alike."""

    def ids(words: frozenset[str], least: float = 0.25) -> list[ColumnSample]:
        named = (c for c in columns if c.words & words and c.words <= words | said.IDENTIFIER | {"to"})
        return [
            c
            for c in named
            if len(c.counts) > least * len(c.cells.lines) and not (c.has_fractions or c.is_date)
        ]

    money = _money(columns)
    taken = {column.position for found in money.values() for column in found}
    guessed = guess_columns([column for column in columns if column.position not in taken])
    if not guessed.get("date") and guessed["time"] and not guessed["time"][0].has_clock:
        guessed["date"] = guessed.pop("time")
    starts, ends = ([c for c in columns if c.words & side and _names_days(c)] for side in (_STARTS, _ENDS))
    periods = [
        c for c in columns if c.words & {"period", "month", "week"} and not c.words & (_STARTS | _ENDS)
    ]
    marks = [c for c in columns if c.words & _WHICH_WAY and len(c.counts) == 2]
    numbers = [c for c in columns if c.is_number and not c.words & (said.IDENTIFIER | said.TIME)]
    return guessed | money | {
        "amount": [] if "debit" in money else guessed["amount"],
        "id": ids(_NAMES_BOOKING),
        "payment_id": ids(_JOINS_LEGS),
        "reverses": [c for c in columns if _names_originals(c)],
        "account": [c for c in columns if fits_account(frozenset(), c)],
        "counterparty": [c for c in columns if fits_account(said.COUNTERPARTY, c)],
        "counterparty_bank": [c for c in columns if fits_bank(said.COUNTERPARTY, c) is not None],
        "customer": [c for c in columns if c.words & _CUSTOMER and c.words <= _CUSTOMER | said.IDENTIFIER],
        "direction": [c for c in columns if sides_of(c)] or marks,
        "period": periods or [c for c in ends if c.words & _WINDOW],
        "from": starts,
        "to": ends,
        "rule": [c for c in columns if _names_rules(c)],
        "alert label": guessed["label"]
        or [c for c in columns if c.words & _CLOSED_AS and c.is_category(12) and not c.is_date],
        "alert id": [c for c in ids(frozenset({"alert", "key"})) if {"alert"} < c.words],
        "alert value": [c for c in numbers if c.words & _TRIPS]
        or [c for c in numbers if c.words & said.VALUE and "threshold" not in c.words],
    }  # fmt: skip


def _money(columns: list[ColumnSample]) -> Guessed:
    """`debit`, `credit` and `value`, where there are such columns. A value stands beside an amount."""
    numbers = [c for c in columns if c.is_number and "balance" not in c.words]
    sums = [
        c
        for c in numbers
        if c.words & (said.AMOUNT | said.VALUE | _CONVERTED) and not c.words & {"rate", "date"}
    ]
    converted = [c for c in sums if c.words & _CONVERTED] or [c for c in sums if c.words & _CODES]
    others = [c for c in numbers if all(c is not each for each in converted)]
    if pair := amount_columns(others):
        return {"debit": [pair[0]], "credit": [pair[1]], "value": converted}
    if pair := amount_columns(numbers):
        return {"debit": [pair[0]], "credit": [pair[1]]}
    return {"value": converted} if guess_columns(others)["amount"] else {}


def _names_rules(column: ColumnSample) -> bool:
    of_a_rule = said.VALUE | said.AMOUNT | said.SCORE | {"threshold", "limit", "version"}
    named = column.words & {"rule", "scenario"} and not column.words & of_a_rule
    return bool(named) and not nearly_unique(column.counts)


def _names_days(column: ColumnSample) -> bool:
    return column.is_date or column.is_like(r"\d{4}-?\d\d")


def _names_originals(column: ColumnSample) -> bool:
    """Few bookings are reversals, while every one has an originator."""
    named = column.words & _UNDOES and column.words <= _UNDOES | _NAMES_BOOKING | said.IDENTIFIER
    filled = int(np.count_nonzero(~column.filled.matches("0+")))
    return bool(named) and 3 * filled < len(column.cells.lines) and not (filled and column.is_flag)


def reporting_currency(roles: dict[str, ColumnSample]) -> str | None:
    """The code in the value's name, or the one currency whose amounts mostly equal their values."""
    value, currency = roles["value"], roles.get("currency")
    if len(codes := value.words & _CODES) == 1:
        return next(iter(codes)).upper()
    if currency is None:
        return None

    def bare(column: ColumnSample) -> np.ndarray:
        return np.array([re.sub(r"^[-+]", "", text) for text in column.cells.text.to_pylist()])

    equal = np.any(
        [bare(roles[role]) == bare(value) for role in roles.keys() & {"amount", "debit", "credit"}], 0
    )
    names = np.array(currency.cells.text.to_pylist())
    found = [
        str(name)
        for name in np.unique(names)
        if np.mean(equal & (names == name)) > np.mean(names == name) / 2
    ]
    return found[0] if len(found) == 1 and re.fullmatch(r"\w+", found[0]) else None

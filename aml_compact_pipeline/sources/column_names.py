"""The words in a column's name, and what ledgers mean by them."""

import re
from functools import cache

from aml_compact_pipeline.core.sheets.header import name_key, snake_case


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FROM = _words(
    "from sender send sending source src orig origin originator originating payer payor debtor dbtr debit "
    "remitter ordering"
)
TO = _words(
    "to receiver receiving recipient target dst dest destination bene benef beneficiary payee creditor cdtr "
    "credit"
)
COUNTERPARTY = _words(
    "counterparty counter counterpart cpty cntrpty contra other partner gegenkonto tegenrekening"
)
ACCOUNT = _words("account acct acc iban wallet")
PARTY = _words("customer client party user entity node key")
IDENTIFIER = _words("id number no nr num code ref")
BANK = _words("bank bic institution")
PAYMENT = _words(
    "transaction transfer txn tx trx tran trans payment paid pay book booking booked posted posting"
)
TIME = _words("timestamp datetime time ts date day hour step epoch unix")
AMOUNT = _words("amount amt betrag bedrag importe importo montant")
VALUE = _words("value sum money")
CURRENCY = _words("currency ccy cur curr")
RECEIVED = _words("received receiving")
FORMAT = _words("format channel method rail type action")
ILLICIT = _words("label laundering sar fraud fraudulent illicit suspicious")
CLASS = _words("class target")
OUTCOME = _words("outcome disposition verdict") | CLASS
ALERT = _words("alert alerted flagged")
TYPOLOGY = _words("typology pattern scenario")
SCORE = _words("score probability prob")
_FILLER = _words("is of the at on utc")
_KNOWN = (
    FROM | TO | COUNTERPARTY | ACCOUNT | PARTY | IDENTIFIER | BANK | PAYMENT | TIME | AMOUNT | VALUE
    | CURRENCY | RECEIVED | FORMAT | ILLICIT | OUTCOME | ALERT | TYPOLOGY | SCORE | _FILLER | {"name"}
)  # fmt: skip
_LONGEST_WORD = 40
_PERSONAL = _words(
    "holder surname address street email phone birth dob analyst reference memo narrative iban"
)
_WHOSE = (
    FROM | TO | COUNTERPARTY | ACCOUNT | PARTY | _words("name first last full given family legal company")
)


def words_of(name: str) -> frozenset[str]:
    """`nameOrig`, `NAME_ORIG` and `nameorig` all give `name` and `orig`."""
    parts = re.findall(r"[^\W\d_]{2,}", snake_case(name))
    return frozenset(word for part in parts for word in _run_together(part) or [part]) - _FILLER


def places(names: list[str], name: str) -> list[int]:
    """The positions of a column in a header: by its very name, or else in any letter case and spacing."""
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if other and name_key(other) == name_key(name)]


def is_personal(name: str) -> bool:
    """`Counterparty Name` is, and `Segment Name` or `Holder Type` is not."""
    words = words_of(name)
    named = bool(words & _PERSONAL) or ("name" in words and words <= _WHOSE)
    return named and not words & {"type", "country", "segment"}


@cache
def _run_together(text: str) -> tuple[str, ...] | None:
    """The fewest known words that spell all of `text`, if any do."""
    if text in _KNOWN:
        return (text,)
    cuts = range(2, len(text) - 1) if len(text) <= _LONGEST_WORD else ()
    ways = [(text[:at], *rest) for at in cuts if text[:at] in _KNOWN and (rest := _run_together(text[at:]))]
    return min(ways, key=len, default=None)

"""Knowing a real id again after a spreadsheet has saved it, though the record holds only hashes of it."""

import re
from decimal import Decimal

import numpy as np

from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ledger import microseconds
from aml_compact_pipeline.review.record import ListedCase
from aml_compact_pipeline.sources import Identities, real_ids

NAME_COLUMNS = ("customer", "account", "node", "sender", "receiver")
_NUMBER = re.compile(r"[-+]?\d{1,40}(\.\d{1,40})?(e[-+]?\d{1,3})?")


def plain_name(text: str) -> str:
    """Without what a spreadsheet adds or drops: quotes, spaces, leading zeros, marks between digits."""
    text = re.sub(r"""^[='"]+|"$|\s""", "", text.casefold())
    text = re.sub(r"[.,]", "", text) if re.fullmatch(r"\d{1,3}([.,]\d{3})+", text) else text.replace(",", ".")
    if not _NUMBER.fullmatch(text):
        return text
    return f"{Decimal(text):.2e}" if re.search("e[-+]", text) else f"{Decimal(text).normalize():f}"


def _forms(name: str) -> set[str]:
    """A long number comes back rounded to six digits, or with zeros after the fifteenth."""
    plain = plain_name(name)
    if not _NUMBER.fullmatch(plain):
        return {plain}
    rounded = (f"{Decimal(plain):.2e}", f"{Decimal(plain) * Decimal('1.000000001'):.5e}")
    return {plain, plain[:15].ljust(len(plain), "0"), *map(plain_name, rounded)}


def _hashed(case_id: str, form: str) -> str:
    return digest([case_id, form])[:8]


def has_name(case: ListedCase, column: str, text: str) -> bool:
    """Whether a sheet's cell agrees with the draw. So it does where either says nothing."""
    return (
        not text or column not in case.names or _hashed(case.case_id, plain_name(text)) in case.names[column]
    )


def described(cases: list[ListedCase], rows: np.ndarray, identities: Identities) -> list[ListedCase]:
    """The cases, with what these rows of the ledger are about."""
    ledger = identities.ledger
    times = microseconds(ledger.transactions.select(["timestamp"]).take(rows)).tolist()
    named, found = real_ids(ledger, rows).to_dict("records"), []
    for case, identity, time, ids in zip(cases, identities.of_rows[rows].tolist(), times, named, strict=True):
        names = {
            column: sorted(_hashed(case.case_id, form) for form in _forms(ids[column]))
            for column in NAME_COLUMNS
            if column in ids
        }
        facts = {"identity": identity, "time": time, "period": ids.get("period"), "names": names}
        found.append(case.model_copy(update=facts))
    return found

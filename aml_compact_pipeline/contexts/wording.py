"""How values, amounts and times are written in any graph text."""

import json
import math
import re
from collections.abc import Iterable
from functools import lru_cache

from aml_compact_pipeline.core.currencies import CURRENCIES

TARGET_MARK = "[TARGET]"

# Only these, and three-letter codes, go unquoted, so nothing that a user wrote can read as our text.
_FORMATS = ("Card", "Cash", "Cheque", "Credit Card", "Reinvestment", "Transfer", "Wire")
PLAIN_NAMES = frozenset({*(each.name for each in CURRENCIES), *_FORMATS})
QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')

_CODE = re.compile("[A-Z]{3}")
_LONGEST_NAME = 60
_UNITS = ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "m"), (60, "m", 1, "s"))


def quote(value: str) -> str:
    """A JSON string on one line, with nothing invisible in it and no way to spell the target's mark."""
    text = json.dumps(value, ensure_ascii=False).replace("[", "\\u005b")
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


@lru_cache(maxsize=4096)
def name(value: str) -> str:
    """A currency or a payment format. A source that has none gives the empty string."""
    if not value or value in PLAIN_NAMES or _CODE.fullmatch(value):
        return value
    return shown_value(value)


def shown_value(value: str) -> str:
    """A user's own text, always in quotes."""
    return quote(value if len(value) <= _LONGEST_NAME else value[:_LONGEST_NAME] + "…")


def money(amount: float, currency: str) -> str:
    """Two decimals, or up to eight where the amount has them, as Bitcoin does."""
    figure = f"{amount:.2f}"
    if float(figure) != amount:
        figure = _finer(amount)
    return f"{figure} {name(currency)}" if currency else figure


def _finer(amount: float) -> str:
    if abs(amount) < 1e-8:
        return f"{amount:.2e}"
    # A double holds 15 digits; more would print the noise of a sum.
    places = min(8, max(2, 15 - len(str(int(amount)))))
    figure = f"{amount:.{places}f}"
    cents = len(figure) - places + 2
    return figure[:cents] + figure[cents:].rstrip("0")


def totals(payments: Iterable[tuple[float, str]], limit: int | None = None) -> str:
    """Sums per currency, the most used first. Currencies past `limit` are only counted."""
    amounts: dict[str, list[float]] = {}
    for amount, currency in payments:
        amounts.setdefault(currency, []).append(amount)
    order = sorted(amounts, key=lambda currency: (-len(amounts[currency]), currency))
    sums = [money(math.fsum(amounts[currency]), currency) for currency in order[:limit]]
    if len(sums) < len(order):
        sums.append(f"other currencies: {len(order) - len(sums)}")
    return ", ".join(sums)


def duration(seconds: float) -> str:
    """The two largest units, cut and not rounded: `2d4h`, `5h13m`, `40s`."""
    for size, unit, part_size, part_unit in _UNITS:
        if seconds >= size:
            part = int(seconds % size // part_size)
            return f"{int(seconds // size)}{unit}" + (f"{part}{part_unit}" if part else "")
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + "s"


@lru_cache(maxsize=1 << 16)
def offset(seconds: float) -> str:
    """A time before or after a reference, which is itself `0`."""
    return "0" if seconds == 0 else ("-" if seconds < 0 else "+") + duration(abs(seconds))

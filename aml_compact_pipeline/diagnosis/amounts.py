"""Sums of money as people write them, and how near a true amount must be to bear one out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from aml_compact_pipeline.core.currencies import CURRENCIES

NUMBER = r"(?<![\w.:/#])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"

HEDGE = 0.05
"""How far "about" stretches, as a share of the amount."""
COARSE = 0.10
"""A rounding further off than this, such as "1k" for 1,400, is not wrong but shows nothing."""

_SCALES = {"k": 1e3, "thousand": 1e3, "M": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9, "billion": 1e9}
# A small "m" is minutes in a case's text.
_SCALE = re.compile(r"(?:[kKMB]|bn| (?:thousand|million|billion))\b")
# Each code's other names, AMLworld's among them. "$", "¥" and "dollar" could be several, and so name none.
_SHORT = {"EUR": ["€"], "GBP": ["pound", "£"], "INR": ["₹"]}
_NAMES = {each.code.lower(): [each.name.lower(), *_SHORT.get(each.code, [])] for each in CURRENCIES}
_CODES = {name: code for code, names in _NAMES.items() for name in (code, *names)}
# Before a figure, SAR is far more often a suspicious activity report than a Saudi riyal.
_MONEY_WORDS = "|".join([*(code for code in _NAMES if code != "sar"), "dollars?|euros?|pounds?"])
_SIGN = re.compile(rf"([$€£¥₹]|\b(?:{_MONEY_WORDS})) ?$", re.IGNORECASE)
_MONEY_VERB = re.compile(r"\b(?:amounts?(?: of| is|:)?|sent|sends|paid|pays|received|receives) $", re.I)
_NOT_MONEY = re.compile(
    r"[\w%:/]|\.\d|[ -]?(?:%|x\b|[smhd]\b|percent|sec|min|hour|hr|day|week|month|year|time|hop|step|token)"
    r"| (?:(?:more|other|further|distinct|different|unique|separate|small|large|incoming|outgoing) )*"
    r"(?:transfer|transaction|payment|deposit|account|node|edge|link|bank|sender|receiver|recipient"
    r"|counterpart|currenc)",
    re.IGNORECASE,
)
_NOT_MONEY_BEFORE = re.compile(
    r"\b(?:probability|confidence|score|ratio|density|rate|degree)\W+(?:\w+ )?$", re.I
)
_HEDGED = re.compile(r"(?:\b(?:about|around|approx\w*\.?|roughly|nearly|almost|some|circa)|[~≈]) ?$", re.I)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:under|below|over|above|than|exceed\w*|up to|at least|at most|between|near|close to"
    r"|threshold(?: of)?|limit(?: of)?)(?: the| a)? |[<>≤≥] ?"
    r"|\d[kKM]? ?(?:-|to) ?|between \S+(?: \w+)? and )$",
    re.IGNORECASE,
)
_BOUND_AFTER = re.compile(r"\+|(?: \w+)? (?:threshold|limit)| ?(?:-|to) ?[$€£]?\d", re.IGNORECASE)
_DERIVED = re.compile(
    r"\b(?:total\w*|sum\w*|combined|altogether|overall|aggregate|average|mean|median|net|difference|fee"
    r"|keep\w*|kept|retain\w*|remaining|balance|volume|in all|equivalent)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Amount:
    text: str
    value: float
    unit: float
    """The place of the last digit that counts: 1,000 for "12k" or "12,000", 0.01 for "12.30"."""
    currency: str | None = None
    hedged: bool = False
    bound: bool = False
    """A threshold or an end of a range, which no transfer need equal."""
    derived: bool = False
    """The words around it speak of totals or averages, so it may be worked out from any transfers."""
    last_digits: str = ""
    """Its digits, if the text stops on them. A token limit may have torn the rest off."""

    def fits(self, amounts: Sequence[float]) -> bool:
        """Whether this is a fair way to cite one of those amounts."""
        return any(
            gap <= COARSE * each and (self._rounds(each) or (self.hedged and gap <= HEDGE * each))
            for each in amounts
            for gap in [abs(each - self.value)]
        )

    def fits_coarsely(self, amounts: Sequence[float]) -> bool:
        return any(map(self._rounds, amounts))

    def begins(self, amounts: Sequence[float]) -> bool:
        """Whether the text may have stopped halfway through one of those amounts."""
        return bool(self.last_digits) and any(f"{each:.8f}".startswith(self.last_digits) for each in amounts)

    def _rounds(self, amount: float) -> bool:
        """Rounded to the nearest unit, or cut short."""
        return -0.5 - 1e-6 <= (amount - self.value) / self.unit < 1 - 1e-6


def read_amount(clause: str, start: int, end: int, currencies: tuple[str, ...]) -> tuple[Amount | None, int]:
    """The number at that span, unless it is a count, a time or a share, and where its wording ends."""
    digits, before = clause[start:end], clause[max(start - 40, 0) : start]
    whole, _, decimals = digits.replace(",", "").partition(".")
    if len(digits) > 30:
        return None, end
    value, unit = float(f"{whole}.{decimals}"), 10.0 ** -len(decimals)
    if not decimals and value:
        unit = 10.0 ** (len(whole) - len(whole.rstrip("0")))
    if scale := _SCALE.match(clause, end):
        factor = _SCALES[scale.group().strip().replace("K", "k")]
        value, unit, end = value * factor, unit * factor, scale.end()
    text = clause[start:end]
    named, sign = _currency_names(currencies).match(clause, end), _SIGN.search(before, len(before) - 8)
    before = before[: sign.start()] if sign else before
    if named:
        text, end = text + named.group(), named.end()
    elif not sign:
        looks_like_money = scale or "," in digits or len(decimals) >= 2 or _MONEY_VERB.search(before)
        if not looks_like_money or _NOT_MONEY.match(clause, end) or _NOT_MONEY_BEFORE.search(before):
            return None, end
    said = named or sign
    return Amount(
        text,
        value,
        unit,
        currency=_currency(said[1].lower(), currencies) if said else None,
        hedged=bool(_HEDGED.search(before)),
        bound=bool(_BOUND_BEFORE.search(before) or _BOUND_AFTER.match(clause, end)),
        derived=bool(_DERIVED.search(clause, max(start - 120, 0), end + 60)),
    ), end


@cache
def _currency_names(currencies: tuple[str, ...]) -> re.Pattern[str]:
    names = "|".join([*(rf"{re.escape(name)}s?" for name in currencies), _MONEY_WORDS])
    return re.compile(rf" ?({names})\b", re.IGNORECASE)


@cache
def _currency(said: str, currencies: tuple[str, ...]) -> str | None:
    """The release's own name for it, if it has one."""
    own = {name.lower(): name for name in currencies}
    by_code = {_CODES[name]: own[name] for name in own if name in _CODES}
    singular = said.removesuffix("s")
    return own.get(said) or own.get(singular) or by_code.get(_CODES.get(said) or _CODES.get(singular, ""))

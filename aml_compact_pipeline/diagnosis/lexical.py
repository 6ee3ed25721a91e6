"""The audit's checks by regular expressions. They see an answer's words, and never its case."""

import re
import unicodedata
from collections.abc import Iterable

FEATURES = {
    "accounts": r"accounts?|nodes?|senders?|receivers?|recipients?|counterpart(?:y|ies)|a\d+",
    "transfers": r"transfers?|transactions?|payments?|edges?|links?|deposits?",
    "amounts": r"amounts?|sums?|totals?|\d{1,3}(?:,\d{3})+|\d+\.\d\d",
    "currencies": r"currenc(?:y|ies)|dollars?|euros?|usd|eur|bitcoin",
    "times": r"tim(?:e|es|ing|estamps?)|seconds?|minutes?|hours?|days?",
    "banks": r"banks?",
    "formats": r"formats?|ach|wire|cheques?|cash|credit card",
    "degrees": r"(?:in|out)-?degrees?|degrees?|incoming|outgoing|inflows?|outflows?",
}

MARKERS = {
    "fan": r"fan(?:s|ned|ning)?[- ]?(?:in|out)|(?:many|multiple|several) (?:\w+ )?"
    r"(?:accounts|senders|receivers|recipients|sources)",
    "cycle": r"cycl(?:e|es|ic|ical)|circular|loops?|round[- ]trip\w*|returns? to",
    "intermediary": r"intermediar(?:y|ies)|layer(?:s|ed|ing)|chains?|pass(?:es|ed)?[- ]through|hops?|mules?",
    "hub": r"hubs?|central (?:account|node)|collector|aggregat\w+|consolidat\w+",
    "speed": r"rapid\w*|quick\w*|bursts?|velocity|immediately|short (?:time|period|window|span)"
    r"|within (?:\S+ )?(?:minutes?|hours?|days?)",
    "amounts": r"(?:similar|identical|equal|same|round|matching) (?:amounts?|sums?)|structur(?:ing|ed)"
    r"|smurf\w*|just (?:under|below)",
    "crossing": r"cross[- ](?:currency|bank|border)|(?:multiple|different) (?:currencies|banks)|conversions?",
}

_DASHES = dict.fromkeys(map(ord, "‐‑‒–—−"), "-")


def plain(text: str) -> str:
    """One kind of hyphen and of space, and no Markdown emphasis."""
    return re.sub(r"[*`]", "", unicodedata.normalize("NFKC", text).translate(_DASHES))


def lexical_checks(answer: str, typologies: Iterable[str]) -> dict[str, bool]:
    """Parse, Recall and Match: two structural features, two typologies and two kinds of marker."""
    text = plain(answer).lower()
    names = [r"[-_ ]?".join(map(re.escape, re.split(r"[-_ ]", name.lower()))) for name in typologies]
    return {
        "parse": _kinds(FEATURES.values(), text) >= 2,
        "recall": _kinds(names, text) >= 2,
        "match": _kinds(MARKERS.values(), text) >= 2,
    }


def _kinds(patterns: Iterable[str], text: str) -> int:
    return sum(bool(re.search(rf"(?<!\w)(?:{pattern})(?!\w)", text)) for pattern in patterns)

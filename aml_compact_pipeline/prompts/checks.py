"""What a release's blocking checks ask of its texts.

Whatever a user wrote stands in quotes, and quoted values are passed over: a bank called "Fraud" cannot
fail a release, and a currency that spells the mark cannot stand in for it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aml_compact_pipeline.contexts import PLAIN_NAMES, QUOTED, TARGET_MARK

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["TARGET_MARK", "label_leaks", "target_marks"]

_LABEL_STEMS = ("label", "licit", "benign", "launder", "suspicious", "fraud", "typolog", "is_sar")

# The longer words that our formats write. A user's typology made of these alone cannot be told from them.
OWN_WORDS = frozenset({
    "account", "accounts", "amount", "anonymous", "are", "bank", "banks", "belongs", "currencies", "edges",
    "features", "first", "flows", "format", "from", "have", "hub", "its", "links", "listed", "money", "more",
    "nearby", "nodes", "not", "other", "others", "out", "paid", "received", "receiver", "repeated", "sender",
    "sent", "span", "summary", "target", "the", "these", "time", "total", "transaction", "transfers", "type",
    "all", "and", "earlier", "exchange", "had", "later", "new", "pair", "unless", "value",
    "before", "counterparties", "counterparty", "customer", "data", "days", "holds", "leave",
    "mean", "moved", "none", "nothing", "over", "period", "periods", "rate", "into", "that", "this",
    "totals", "values", "which", "with", "within",
    *" ".join(PLAIN_NAMES).lower().split(),
})  # fmt: skip


def target_marks(graph_text: str) -> int:
    return QUOTED.sub('""', graph_text).count(TARGET_MARK)


def label_leaks(cases: "pd.DataFrame", typologies: Sequence[str]) -> list[str]:
    """Cases whose graph text names a label or a typology, or whose prompt differs from the rest around it."""
    names = {name.lower(): _whole_word(name.lower()) for name in typologies if _is_telling(name)}
    frames = [
        prompt.replace(text, "\0", 1)
        for prompt, text in zip(cases["prompt"], cases["graph_text"], strict=True)
    ]
    common = max(Counter(frames).items(), key=lambda item: (item[1], -len(item[0])), default=("", 0))[0]

    def leaks(graph_text: str, frame: str) -> bool:
        text = QUOTED.sub('""', graph_text).lower()
        return (
            frame != common
            or any(stem in text for stem in _LABEL_STEMS)
            or any(name in text and pattern.search(text) for name, pattern in names.items())
        )

    checked = zip(cases["case_id"], cases["graph_text"], frames, strict=True)
    return [case_id for case_id, text, frame in checked if leaks(text, frame)]


def _is_telling(typology: str) -> bool:
    """Whether finding this name would mean anything. A short one, such as `A1` or `ACH`, may be ours."""
    words = re.findall(r"[^\W\d_]{3,}", typology.lower())
    return len(typology.strip()) > 3 and sum(map(len, words)) > 3 and not OWN_WORDS.issuperset(words)


def _whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")

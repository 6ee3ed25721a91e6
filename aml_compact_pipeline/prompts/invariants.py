"""What must hold of the cases' texts. Each check says what is wrong, or returns None.

Whatever a user wrote stands in quotes, and quoted values are passed over: a bank called "Fraud" cannot
fail a release, and a currency that spells the mark cannot stand in for it.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts import PLAIN_NAMES, QUOTED, TARGET_MARK
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.ids import prompt_hash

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


def ids_unique(cases: pd.DataFrame) -> str | None:
    return _naming(cases["case_id"][cases["case_id"].duplicated()].tolist(), "is repeated")


def target_marked_once(cases: pd.DataFrame) -> str | None:
    unmarked = cases["graph_text"].map(target_marks) != 1
    unlisted = [
        not pd.isna(row) and list(shown).count(row) != 1
        for row, shown in zip(cases["row"], cases["context_rows"], strict=True)
    ]
    return _naming(
        cases["case_id"][unmarked | np.array(unlisted)].tolist(), "lacks exactly one marked target"
    )


def no_label_in_prompts(cases: pd.DataFrame, typologies: Sequence[str]) -> str | None:
    return _naming(label_leaks(cases, typologies), "has a prompt that can give its label away")


def prompt_hashes_match(cases: pd.DataFrame) -> str | None:
    wrong = cases["prompt"].map(prompt_hash) != cases["prompt_hash"]
    return _naming(cases["case_id"][wrong].tolist(), "has a prompt_hash that is not its prompt's")


def _naming(case_ids: Sequence[str], fault: str) -> str | None:
    return f"Case {some(case_ids)} {fault}." if case_ids else None


def target_marks(graph_text: str) -> int:
    return QUOTED.sub('""', graph_text).count(TARGET_MARK)


def label_leaks(cases: pd.DataFrame, typologies: Sequence[str]) -> list[str]:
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

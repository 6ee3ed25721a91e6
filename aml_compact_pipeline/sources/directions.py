"""The marks that say which way a booking's money went, in a column of their own or beside the amount."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pyarrow.compute as pc

from aml_compact_pipeline.core.sheets.cells import Cells

# Money out, then money in.
SIDES = (
    ("debit", "credit"), ("d", "c"), ("dr", "cr"), ("db", "cr"), ("dbit", "crdt"), ("out", "in"),
    ("outgoing", "incoming"), ("outbound", "inbound"), ("outward", "inward"), ("outflow", "inflow"),
    ("sent", "received"), ("withdrawal", "deposit"), ("soll", "haben"), ("s", "h"), ("af", "bij"),
    ("débit", "crédit"),
)  # fmt: skip
IS_DEBIT = {word: debit for pair in (*SIDES, ("-", "+")) for word, debit in zip(pair, (1, 0), strict=True)}
_GAP = r"[\s\x{a0}\x{202f}]*"


def split_marks(amounts: Cells, words: Iterable[str] = IS_DEBIT) -> tuple[Cells, Cells | None]:
    """`120.00 DR` as `120.00` and `DR`. An amount with no mark has an empty one, unless none has any."""
    mark = "|".join(word for word in words if re.fullmatch(r"[^\W\d_]+", word))
    pattern = rf"(?i)^(?:(.*[^\pL\s\x{{a0}}\x{{202f}}]){_GAP}({mark})\.?|({mark})\.?{_GAP}(\d.*))$"
    if not (marked := pc.match_substring_regex(amounts.text, pattern)).true_count:
        return amounts, None
    bare, marks = (pc.replace_substring_regex(amounts.text, pattern, part) for part in (r"\1\4", r"\2\3"))
    return replace(amounts, text=bare), replace(amounts, text=pc.if_else(marked, marks, ""))

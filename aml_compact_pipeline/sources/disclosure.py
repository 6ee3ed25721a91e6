"""Whether text that a release would show holds one of a private ledger's accounts."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Shorter numbers would match by chance.
_SHORTEST = 6
_NOT_ALPHANUMERIC = "[^0-9A-Za-z]"


def names_an_account(texts: list[str], accounts: pa.ChunkedArray) -> bool:
    """An account without digits may be an everyday word, so it counts only where it stands as one.

    Any other counts anywhere in a text, in any letter case, spacing and punctuation.
    """
    words = {word for text in texts for word in (text, *text.split(), *re.split(r"[\W_]", text))}
    if _any_of(accounts, {word for word in words if len(word) >= _SHORTEST}):
        return True
    squeezed = [re.sub(_NOT_ALPHANUMERIC, "", text).lower() for text in texts if re.search(r"\d", text)]
    if not squeezed:
        return False
    numbered = accounts.filter(pc.match_substring_regex(accounts, r"\d"))
    bare = pc.ascii_lower(pc.replace_substring_regex(numbered, _NOT_ALPHANUMERIC, ""))
    lengths = [length for length in pc.binary_length(bare).unique().to_pylist() if length >= _SHORTEST]
    parts = {text[at : at + n] for text in squeezed for n in lengths for at in range(len(text) - n + 1)}
    return _any_of(bare, parts)


def _any_of(accounts: pa.ChunkedArray, candidates: set[str]) -> bool:
    return bool(pc.any(pc.is_in(accounts, pa.array(list(candidates), pa.string()))).as_py())

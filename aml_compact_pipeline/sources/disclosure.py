"""Whether text that a release would show gives away one of a private ledger's accounts or people."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sources.codes import nearly_unique

# Shorter numbers would match by chance.
_SHORTEST = 6
_NOT_ALPHANUMERIC = "[^0-9A-Za-z]"


def refuse_disclosure(
    path: Path, name: str, column: pa.DictionaryArray, accounts: pa.ChunkedArray, role: str = "it"
) -> None:
    """Category names are printed in prompts, manifests and reports as they are."""
    counts = column.indices.drop_null().value_counts().field("counts").to_numpy()
    if names_an_account(column.dictionary.to_pylist(), accounts):
        problem = "holds account numbers or ids, which would reach the prompts"
    elif nearly_unique(counts):
        problem = (
            f"has {len(counts):,} different values in {counts.sum():,} rows, so it is free text and no "
            "category. It may hold names, which would reach the release"
        )
    else:
        return
    raise UserError(f"{path.name}, column {name!r} {problem}. Take {role} out of the mapping, or clean it.")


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

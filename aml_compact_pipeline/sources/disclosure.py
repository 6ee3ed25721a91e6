"""Whether text that a release would show gives away one of a private ledger's accounts or people."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.sources.codes import nearly_unique

# Shorter numbers would match by chance.
_SHORTEST = 6
_NOT_ALPHANUMERIC = "[^0-9A-Za-z]"
_MOST_VALUES, _MOST_RARE = 50, 8
# A short code, as of a country or a kind of merchant, is no name.
_CODE = re.compile(r"[A-Z0-9]{0,3}|[a-z]{2}|[0-9]{4}")


def refuse_disclosure(
    path: Path,
    name: str,
    column: pa.DictionaryArray,
    accounts: pa.ChunkedArray,
    role: str = "it",
    checked: Collection[str] = (),
) -> None:
    """Category names are printed in prompts, manifests and reports as they are.

    The user has read the values of the columns in `checked`, so that they may be many.
    """
    counts = column.indices.drop_null().value_counts().field("counts").to_numpy()
    values = column.dictionary.to_pylist()
    # A bank's rules have a long tail of rare ones.
    many = len(counts) > _MOST_VALUES or (role != "rule" and (counts <= 2).sum() > _MOST_RARE)
    free_text = nearly_unique(counts) or (many and not all(map(_CODE.fullmatch, values)))
    remedy = f"Take {role} out of the mapping, or clean it."
    if names_an_account(values, accounts):
        problem = "holds account numbers or ids, which would reach the prompts"
    elif free_text and name_key(name) not in map(name_key, checked):
        problem = (
            f"has {len(counts):,} different values in {counts.sum():,} rows, so it may be free text and no "
            "category. Any names in it would reach the release"
        )
        remedy += " If you have read its values and none is personal, list it in source.categories."
    else:
        return
    raise UserError(f"{path.name}, column {name!r} {problem}. {remedy}")


def names_an_account(texts: list[str], accounts: pa.ChunkedArray) -> bool:
    """An account without digits may be an everyday word, so it counts only where it stands as one.

    Any other counts anywhere in a text, in any letter case, spacing and punctuation.
    """
    words = {word for text in texts for word in (text, *text.split(), *re.split(r"[\W_]", text))}
    if _any_of(accounts, {word for word in words if len(word) >= _SHORTEST}):
        return True
    squeezed = [re.sub(_NOT_ALPHANUMERIC, "", text).lower() for text in texts if re.search(r"\d", text)]
    for block in blocks(len(accounts) if squeezed else 0):
        numbered = accounts[block].filter(pc.match_substring_regex(accounts[block], r"\d"))
        bare = pc.ascii_lower(pc.replace_substring_regex(numbered, _NOT_ALPHANUMERIC, ""))
        lengths = [length for length in pc.binary_length(bare).unique().to_pylist() if length >= _SHORTEST]
        parts = {text[at : at + n] for text in squeezed for n in lengths for at in range(len(text) - n + 1)}
        if _any_of(bare, parts):
            return True
    return False


def _any_of(accounts: pa.ChunkedArray, candidates: set[str]) -> bool:
    return bool(pc.any(pc.is_in(accounts, pa.array(list(candidates), pa.string()))).as_py())

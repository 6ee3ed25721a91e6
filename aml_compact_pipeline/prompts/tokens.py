"""Token counts, from a named tokenizer or a stated estimate."""

import math
import string
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aml_compact_pipeline.errors import UserError, require_extra
from aml_compact_pipeline.prompts.settings import tokenizer_file

TokenCounter = Callable[[str], int]

ESTIMATE = "an estimate: a token for every five letters or spaces, and one for each other byte"

_WORD_BYTES = (string.ascii_letters + " ").encode()


def estimate_tokens(text: str) -> int:
    """Made to fit tokenizers that take numbers a digit at a time. Those that group digits count fewer."""
    data = text.encode()
    others = len(data.translate(None, _WORD_BYTES))
    return others + math.ceil((len(data) - others) / 5)


@cache
def token_counter(name: str | Path | None) -> TokenCounter:
    """`name` is a model on the Hub, a `tokenizer.json` or its folder. None gives the estimate."""
    if name is None:
        return estimate_tokens
    tokenizers = require_extra("tokenizers", "tokenizer")
    from huggingface_hub import hf_hub_download

    try:
        path = tokenizer_file(name) or hf_hub_download(str(name), "tokenizer.json")
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # `tokenizers` raises the base class
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The tokenizer {str(name)!r} could not be loaded: {cause} Set prompts.tokenizer to a model on the "
            "Hub that has a tokenizer.json, or to the path of that file, or leave it unset for the estimate."
        ) from error
    # A saved tokenizer may cut or pad its input, which would falsify the count.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def summarise_tokens(counts: Sequence[int], tokenizer: str | Path | None) -> dict[str, Any]:
    """The total and the percentiles. It enters the manifest, so a local tokenizer's path is left out."""
    if tokenizer is None:
        counted_by = ESTIMATE
    else:
        counted_by = "a local tokenizer file" if tokenizer_file(tokenizer) else str(tokenizer)
    shares = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
    return {
        "counted_by": counted_by,
        "tokens": sum(counts),
        **{
            f"tokens_{key}": int(np.percentile(counts, q, method="inverted_cdf")) for key, q in shares.items()
        },
    }

"""Token counts, from a named tokenizer or a stated estimate."""

import json
import math
import string
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from aml_compact_pipeline.contexts.settings import local_tokenizer
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.files import stamp

TokenCounter = Callable[[str], int]

ESTIMATE = "an estimate of one token for each word, digit and mark"

_SPACE, _LETTER, _MARK, _DIGIT = range(4)
_KNOWN = {" ": _SPACE} | dict.fromkeys(string.ascii_letters, _LETTER) | dict.fromkeys(string.digits, _DIGIT)
_KINDS = bytes(_KNOWN.get(chr(byte), _MARK) for byte in range(256))
_LONG_RUN = bytes([_LETTER] * 9)


def estimate_tokens(text: str) -> int:
    """One for each word and each run of nine letters, and one for any other byte but a space.

    It follows tokenizers that take a number, and the space before it, one character at a time. Those
    that group digits count fewer.
    """
    data = f".{text}".encode().translate(_KINDS)
    padded = np.frombuffer(data, np.uint8)
    kind, step = padded[1:], padded[1:] - padded[:-1]
    words = np.count_nonzero((kind == _LETTER) & (step != 0)) + data.count(_LONG_RUN)
    return int(words + np.count_nonzero(kind >= _MARK) + np.count_nonzero(step == _DIGIT - _SPACE))


def token_counter(name: str | Path | None) -> TokenCounter:
    """`name` is a model on the Hub, a `tokenizer.json` or its folder. None gives the estimate."""
    if name is None:
        return estimate_tokens
    tokenizers, path = require_extra("tokenizers", "tokenizer"), tokenizer_file(name)
    return _load(tokenizers, name, path, stamp(path))


@lru_cache(maxsize=1)
def _load(tokenizers: Any, name: str | Path, path: Path, written: tuple[int, ...]) -> TokenCounter:
    """`written` tells the file from one that replaces it while a worker or a notebook lives on."""
    try:
        # A saved tokenizer may cut or pad its input, which would falsify the count.
        saved = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(saved))
        # From version 1 of the library, a tokenizer encodes only once it is compiled.
        encode = (tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer).encode
    except Exception as error:  # before version 1, the library raises a bare Exception
        raise _unusable(name, error) from error
    return lambda text: len(encode(text, add_special_tokens=False))


def tokenizer_file(name: str | Path) -> Path:
    """The `tokenizer.json` that a name stands for, downloaded if it is a model's."""
    from huggingface_hub import hf_hub_download

    try:
        return local_tokenizer(name) or Path(hf_hub_download(str(name), "tokenizer.json"))
    except Exception as error:  # a bad name, the Hub's refusal and the network's have no common base
        raise _unusable(name, error) from error


def _unusable(name: str | Path, error: Exception) -> UserError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return UserError(
        f"The tokenizer {str(name)!r} could not be loaded: {cause}. Set prompts.tokenizer to a model on the "
        "Hub that has a tokenizer.json, or to the path of that file, or leave it unset for the estimate."
    )


def summarise_tokens(counts: Sequence[int], tokenizer: str | Path | None) -> dict[str, Any]:
    """The total and the percentiles. It enters the manifest, so a local tokenizer's path is left out."""
    if tokenizer is None:
        counted_by = ESTIMATE
    else:
        counted_by = "a local tokenizer file" if local_tokenizer(tokenizer) else str(tokenizer)
    ordered = sorted(counts)
    shares = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
    return {
        "tokenizer": counted_by,
        "total_tokens": sum(counts),
        **{f"tokens_{key}": ordered[math.ceil(q * len(ordered) / 100) - 1] for key, q in shares.items()},
    }

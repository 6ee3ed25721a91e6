"""The decoding settings that a request really held. Inspect drops some, and adds others."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# Each setting under Inspect's name, and as providers spell it, in lower case and without underscores.
_SPELLINGS = {
    "temperature": ("temperature",),
    "top_p": ("topp",),
    "max_tokens": ("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens"),
    "seed": ("seed", "randomseed"),
    "reasoning_effort": ("reasoningeffort", "effort", "thinkinglevel"),
    "reasoning_tokens": ("budgettokens", "thinkingbudget"),
    "logprobs": ("logprobs", "responselogprobs"),
}
_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
# Settings lie at the top of a request or in these parts. A tool's schema may use the same words.
_PARTS = re.compile("config$|^(?:extrabody|reasoning|thinking|parameters|completionargs|additional.*fields)$")
_FLAGGED = ("temperature", "top_p", "max_tokens", "seed", "reasoning_effort")


def settings_in(request: Mapping[str, Any]) -> Iterator[tuple[str, float | int | str]]:
    """By Inspect's names. A setting that is missing was not sent."""
    for key, value in request.items():
        spelling = key.lower().replace("_", "")
        if isinstance(value, Mapping) and _PARTS.search(spelling):
            # Under `reasoning`, a count of tokens is the budget for thinking, and not the answer's limit.
            for name, inner in settings_in(value):
                yield "reasoning_tokens" if (spelling, name) == ("reasoning", "max_tokens") else name, inner
        elif spelling in _NAMES and isinstance(value, float | int | str):
            yield _NAMES[spelling], value


def decoding_warnings(asked: Mapping[str, Any], sent: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each way in which the request differed from what the user asked for."""
    for name in _FLAGGED:
        flag, value = f"--{name.replace('_', '-')}", asked.get(name)
        if value is None or _same(value, sent.get(name)):
            continue
        if name in sent:
            yield f"{flag} {value} was sent as {sent[name]}, which is what this model takes."
        elif name == "reasoning_effort" and "reasoning_tokens" in sent:
            yield f"{flag} {value} was sent as a budget of {sent['reasoning_tokens']} tokens."
        else:
            yield f"{flag} {value} was not sent: Inspect leaves it out for this model."
    if "max_tokens" in sent and asked.get("max_tokens") is None:
        yield f"Inspect limits this model's answers to {sent['max_tokens']:,} tokens. See --max-tokens."


def _same(asked: object, sent: object) -> bool:
    # Some clients keep a number in 32 bits, and a choice in capitals.
    if isinstance(asked, float) and isinstance(sent, float | int):
        return abs(asked - sent) < 1e-6
    return str(asked).lower() == str(sent).lower()

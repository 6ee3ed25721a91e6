"""Noticing, from the replies as they come, that a server cannot give this run a meaning."""

from bisect import insort
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Generic, TypeVar

from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.evaluation.endings import LIMIT_REFUSED
from aml_compact_pipeline.scoring import Reply

Key = TypeVar("Key", bound=Hashable)

FIRST_FEW = 8
# A server that has answered gets longer: one that fails 40% at random then stops one run in 100,000.
FAILURES_IN_A_ROW = 24
# Tokenizers do not join words, and take three tokens or so for one of these.
LEAST_TOKENS_A_WORD = 0.9
# Whole prompts of so many lengths, so many tokens apart, do not all count the same.
LEVEL_LENGTHS, LEVEL_SPAN = 5, 20

LONGER_CONTEXT = (
    "Give the server a longer context (llama.cpp: --ctx-size; vLLM: --max-model-len; Ollama: "
    "OLLAMA_CONTEXT_LENGTH), or build with a smaller contexts.token_budget."
)


@dataclass
class ServerCheck(Generic[Key]):
    """`stop` says why no more should be asked. The replies in `void` prove not to be the model's answers."""

    check_counts: bool = True
    stop: str | None = None
    void: dict[Key, str] = field(default_factory=dict)
    _failures: int = 0
    _answered: bool = False
    _fits: bool = False
    _too_long: dict[Key, str] = field(default_factory=dict)
    _counts: list[tuple[int, int, Key]] = field(default_factory=list)
    _ceilings: set[int] = field(default_factory=set)

    def recall(self, key: Key, reply: Reply, prompt: str) -> None:
        """Take in an answer that an earlier command got."""
        self._fits |= reply.from_model or reply.ending == "over_limit"
        # Replies from before the counts were checked have no `sent`, and stay valid.
        if reply.sent is not None:
            self._count(key, reply, prompt)

    def note(self, key: Key, reply: Reply, prompt: str) -> None:
        self._failures = self._failures + 1 if reply.ending == "failed" else 0
        self._answered |= reply.ending != "failed"
        self._fits |= reply.from_model or reply.ending == "over_limit"
        if self._failures >= (FAILURES_IN_A_ROW if self._answered else FIRST_FEW):
            self.stop = self.stop or keeps_failing(reply.text)
        if reply.ending == "too_long":
            self._too_long[key] = reply.text
            if len(self._too_long) >= FIRST_FEW:
                self.check_that_any_fits()
        if self._count(key, reply, prompt):
            self._check_count(reply.input_tokens or 0, prompt)

    def check_that_any_fits(self) -> None:
        if self._too_long and not self._fits:
            self.void |= self._too_long
            self.stop = (
                f"The prompts are too long for the model's context. {LONGER_CONTEXT} "
                f"The server said: {next(iter(self._too_long.values()))}"
            )

    def _count(self, key: Key, reply: Reply, prompt: str) -> bool:
        if not (self.check_counts and reply.from_model and reply.input_tokens):
            return False
        insort(self._counts, (estimate_tokens(prompt), reply.input_tokens, key), key=lambda count: count[0])
        return True

    def _check_count(self, read: int, prompt: str) -> None:
        """A cut shows as far too few tokens, or as the same count for all the longest prompts."""
        level = list(takewhile(lambda count: count[1] == self._counts[-1][1], reversed(self._counts)))
        lengths = {length for length, _, _ in level}
        if len(lengths) >= LEVEL_LENGTHS and max(lengths) - min(lengths) >= LEVEL_SPAN:
            read, size = level[0][1], f"{min(lengths):,} to {max(lengths):,}"
        elif read < LEAST_TOKENS_A_WORD * len(prompt.split()) or read in self._ceilings:
            size = f"{estimate_tokens(prompt):,}"
        else:
            return
        cause = f"The server cuts the prompts: it read {read:,} tokens where about {size} were sent."
        # A prompt that lost only a little shows nothing by itself, but it was cut to the same count.
        self.void |= {key: cause for _, count, key in self._counts if count == read}
        if read not in self._ceilings:
            self._ceilings.add(read)
            self.stop = f"{cause} {LONGER_CONTEXT} If it only miscounts, add --ignore-token-counts."


def keeps_failing(message: str) -> str:
    if message.startswith(LIMIT_REFUSED):
        return message
    return f"Requests keep failing; check the model's name, address and key. {message}"

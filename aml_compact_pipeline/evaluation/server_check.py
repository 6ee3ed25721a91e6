"""Noticing, from the replies as they come, that a server cannot give this run a meaning."""

from bisect import insort
from dataclasses import dataclass, field
from itertools import takewhile

from aml_compact_pipeline.answers import Reply
from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.evaluation.endings import LIMIT_REFUSED, RATE_LIMITED

Key = tuple[int, str]  # a run and a case

FIRST_FEW = 8
# A server that has answered gets longer: one that fails 40% at random then stops one run in 100,000.
FAILURES_IN_A_ROW = 24
# Tokenizers do not join words, and take three tokens or so for one of these.
LEAST_TOKENS_A_WORD = 0.9
# Whole prompts of so many lengths, so many tokens apart, do not all count the same.
LEVEL_LENGTHS, LEVEL_SPAN = 5, 20

LONGER_CONTEXT = (
    "Give the server a longer context (llama.cpp: --ctx-size; vLLM: --max-model-len; Ollama: "
    "OLLAMA_CONTEXT_LENGTH)."
)
MISCOUNTS = "If it only miscounts, add --ignore-token-counts."
THEN = ", then "
"""Between the names that served the turns of one case."""
_HABITS = {
    "no_logprobs": "The server gives no log-probabilities. Turn them on there, or use --confidence stated.",
    "text_calls": "The server leaves the model's tool calls in the text. It needs a tool parser (vLLM: "
    "--enable-auto-tool-choice --tool-call-parser NAME; llama.cpp: --jinja).",
}


@dataclass
class ServerCheck:
    """`stop` says why no more should be asked. The replies in `void` prove not to be the model's answers."""

    check_counts: bool = True
    stop: str | None = None
    void: dict[Key, str] = field(default_factory=dict)
    served: str | None = None
    """The name under which the server first answered."""
    _failures: int = 0
    _answered: bool = False
    _fits: bool = False
    _sound: bool = False
    _habit: dict[Key, str] = field(default_factory=dict)
    _too_long: dict[Key, str] = field(default_factory=dict)
    _counts: list[tuple[int, int, Key]] = field(default_factory=list)
    _ceilings: set[int] = field(default_factory=set)

    def recall(self, key: Key, reply: Reply, prompt: str) -> None:
        """Take in an answer that an earlier command got."""
        self._take(key, reply)
        # Replies from before the counts were checked have no `sent`, and stay valid.
        if reply.sent is not None:
            self._count(key, reply, prompt)

    def note(self, key: Key, reply: Reply, prompt: str) -> None:
        self._failures = self._failures + 1 if reply.ending == "failed" else 0
        self._answered |= reply.ending != "failed"
        self._take(key, reply)
        if self._failures >= (FAILURES_IN_A_ROW if self._answered else FIRST_FEW):
            self.stop = self.stop or keeps_failing(reply.text)
        if reply.fault == "lost_opening":
            self._give_up({key: f"{reply.text} {LONGER_CONTEXT} {MISCOUNTS}"})
        elif reply.ending == "too_long":
            self._too_long[key] = reply.text
            if len(self._too_long) >= FIRST_FEW:
                self._check_that_any_fits()
        if reply.fault in _HABITS:
            self._habit[key] = _HABITS[reply.fault]
            if len(self._habit) >= FIRST_FEW:
                self._give_up(self._habit)
        elif reply.from_model:
            self._habit.clear()
        if self._count(key, reply, prompt):
            self._check_count(reply.input_tokens or 0, prompt)

    def conclude(self) -> None:
        """With nothing in flight, judge even fewer replies than `FIRST_FEW`."""
        self._check_that_any_fits()
        if self._habit and not self._sound:
            self._give_up(self._habit)

    def _give_up(self, causes: dict[Key, str]) -> None:
        self.void |= causes
        self.stop = self.stop or next(iter(causes.values()))

    def _take(self, key: Key, reply: Reply) -> None:
        self._fits |= reply.from_model or reply.ending == "over_limit"
        self._sound |= reply.from_model and reply.fault not in _HABITS
        for name in reply.served.split(THEN) if reply.served and reply.ending != "failed" else []:
            self.served = self.served or name
            if name != self.served:
                cause = (
                    f"The server answered as {self.served!r}, and then as {name!r}. Ask for one version by "
                    "its full name, or give a new --name to evaluate the second from the start."
                )
                self._give_up({key: cause})

    def _check_that_any_fits(self) -> None:
        if self._too_long and not self._fits:
            self.void |= self._too_long
            said = next(iter(self._too_long.values()))
            said = f"{said} {MISCOUNTS}" if said.startswith("The server cut") else f"The server said: {said}"
            self.stop = f"The prompts are too long for the model's context. {LONGER_CONTEXT} {said}"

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
            self.stop = f"{cause} {LONGER_CONTEXT} {MISCOUNTS}"


def keeps_failing(message: str) -> str:
    cause = "Requests keep failing; check the model's name, address and key."
    return message if message.startswith((LIMIT_REFUSED, RATE_LIMITED)) else f"{cause} {message}"

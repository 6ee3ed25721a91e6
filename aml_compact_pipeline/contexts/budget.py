"""Fitting a text to a number of tokens."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from aml_compact_pipeline.contexts.tokens import TokenCounter
from aml_compact_pipeline.core.errors import UserError

# Where the search starts. It need not be right, but it is part of what decides the text.
_TOKENS_PER_LINE = 36
# A text this near its budget is not worth writing again.
_FULL = 0.95


class HasText(Protocol):
    @property
    def text(self) -> str: ...


T = TypeVar("T", bound=HasText)


class BudgetTooSmall(UserError):
    def __init__(self, budget: int, needed: int, setting: str = "token_budget") -> None:
        super().__init__(
            f"contexts.{setting} is {budget:,}, too small for a target alone, which takes up to {needed:,} "
            f"tokens here. Use --set contexts.{setting}={needed} or more."
        )
        self.budget, self.needed, self.setting = budget, needed, setting


def fit(write: Callable[[int], T], items: int, budget: int | None, count: TokenCounter) -> T:
    """`write(n)` within the budget: nearly filling it, or with no room for one more item, or with them all.

    Whole texts are counted, since summaries change with n and a tokenizer's counts do not add up.
    """
    if budget is None:
        return write(items)
    best, fits, fails = None, 0, items + 1
    guess = budget // _TOKENS_PER_LINE
    while fails - fits > 1:
        guess = min(max(guess, fits + 1), fails - 1)
        written = write(guess)
        tokens = count(written.text)
        if tokens <= budget:
            best, fits = written, guess
            if tokens >= _FULL * budget:
                break
        else:
            fails = guess
        guess = int(guess * (1 + _FULL) / 2 * budget / max(tokens, 1))
    if best is None:
        raise BudgetTooSmall(budget, tokens)
    return best

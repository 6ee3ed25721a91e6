"""What tokens cost."""

import math
from dataclasses import dataclass

from pydantic import BaseModel

from aml_compact_pipeline.answers import Reply
from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.core.errors import UserError

# Anthropic and Bedrock charge a quarter more for the tokens that they write to a cache of five minutes.
_CACHE_WRITE_EXTRA = 0.25


class Prices(BaseModel):
    """Money for a million tokens, in any one currency."""

    input: float
    output: float

    def of_tokens(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def of(self, reply: Reply) -> float | None:
        """None where the model answered and the server did not count. A refused request is free."""
        if (reply.from_model or reply.transcript or reply.ending == "over_limit") and not reply.input_tokens:
            return None
        read = (reply.input_tokens or 0) + _CACHE_WRITE_EXTRA * (reply.cache_write_tokens or 0)
        return self.of_tokens(read, reply.output_tokens or 0)


def given_prices(input_price: float | None, output_price: float | None) -> Prices | None:
    if input_price is None and output_price is None:
        return None
    if input_price is None or output_price is None:
        raise UserError("Give both --input-price and --output-price, each for a million tokens.")
    if not (0 <= input_price < math.inf and 0 <= output_price < math.inf):
        raise UserError("--input-price and --output-price must be finite numbers, 0 or more.")
    return Prices(input=input_price, output=output_price)


@dataclass
class Budget:
    """A limit on what an evaluation's replies cost in all, saved ones included."""

    limit: float
    prices: Prices
    max_tokens: int | None = None
    spent: float = 0.0
    spent_up: bool = False
    _dearest: float | None = None
    _rate: float = 0.0
    """The most that the input cost for a token of a prompt, as `estimate_tokens` counts them."""
    _longest: int = 0

    def add(self, reply: Reply, prompt: str) -> None:
        sent, written, cost = estimate_tokens(prompt), reply.output_tokens or 0, self.prices.of(reply)
        if cost is None:
            written = estimate_tokens(reply.text + (reply.reasoning or ""))
            written = max(written, (self.max_tokens or 0) * (reply.ending != "finished"))
            cost = self.prices.of_tokens(sent, written)
        self.spent += cost
        if reply.from_model or reply.ending == "over_limit":
            self._dearest = max(self._dearest or 0, cost)
            self._rate = max(self._rate, (cost - self.prices.of_tokens(0, written)) / max(sent, 1))
            self._longest = max(self._longest, written)

    def allows(self, in_flight: int, prompt: str) -> bool:
        """Each open request is reckoned as the dearest. Until one is known, they go one at a time."""
        sent, written = estimate_tokens(prompt), self.max_tokens or self._longest
        if self._dearest is None:
            fits = not in_flight and self._fits(self.prices.of_tokens(sent, written))
        else:
            self._dearest = max(self._dearest, self._rate * sent + self.prices.of_tokens(0, written))
            fits = self._fits((in_flight + 1) * self._dearest)
        self.spent_up |= not fits and not in_flight
        return fits and not self.spent_up

    def _fits(self, cost: float) -> bool:
        return self.spent + cost <= self.limit * (1 + 1e-9)

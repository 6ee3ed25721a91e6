"""What tokens cost."""

import math
from dataclasses import dataclass

from pydantic import BaseModel

from aml_compact_pipeline.contexts import estimate_tokens
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.scoring import Reply


class Prices(BaseModel):
    """Money for a million tokens, in any one currency."""

    input: float
    output: float

    def of_tokens(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def of(self, reply: Reply) -> float | None:
        """None where the model answered and the server did not count. A refused request is free."""
        if (reply.from_model or reply.transcript) and not reply.input_tokens:
            return None
        return self.of_tokens(reply.input_tokens or 0, reply.output_tokens or 0)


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

    def add(self, reply: Reply, prompt: str) -> None:
        cost = self.prices.of(reply)
        if cost is None:
            cost = self.prices.of_tokens(
                estimate_tokens(prompt), estimate_tokens(reply.text + (reply.reasoning or ""))
            )
        self.spent += cost
        if reply.from_model or reply.ending == "over_limit":
            self._dearest = max(self._dearest or 0, cost)

    def allows(self, in_flight: int, prompt: str) -> bool:
        """Each open request is reckoned as the dearest so far. Until one is known, they go one at a time."""
        if self._dearest is None:
            fits = not in_flight and self._fits(
                self.prices.of_tokens(estimate_tokens(prompt), self.max_tokens or 0)
            )
        else:
            fits = self._fits((in_flight + 1) * self._dearest)
        self.spent_up |= not fits and not in_flight
        return fits and not self.spent_up

    def _fits(self, cost: float) -> bool:
        return self.spent + cost <= self.limit * (1 + 1e-9)

"""The tokens and money that the replies took."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aml_compact_pipeline.core.display import NOTHING
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject, whole_if_so
from aml_compact_pipeline.scoring.predictions.runs import SPENT
from aml_compact_pipeline.scoring.wording import money


@dataclass(frozen=True)
class Spending:
    input_tokens: float | None
    output_tokens: float | None
    """Reasoning is included."""
    reasoning_tokens: float | None
    money: float | None


@dataclass(frozen=True)
class Cost(Spending, ScoreFigure):
    """Totals over the replies that report them, in all runs."""

    replies: int
    per_case: Spending
    """Means, which leave out failed requests."""

    needs_all_cases = False

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        spent = np.array([subject.tally.numbers(column).ravel() for column in SPENT])
        if not (reported := ~np.isnan(spent)).any():
            return None
        inputs, outputs, reasoning, paid = (
            whole_if_so(each[given].sum()) if given.any() else None
            for each, given in zip(spent, reported, strict=True)
        )
        answered = reported & ~subject.tally.failed.ravel()
        means = (
            float(each[given].mean()) if given.any() else None
            for each, given in zip(spent, answered, strict=True)
        )
        return cls(inputs, outputs, reasoning, paid, int(reported.any(axis=0).sum()), Spending(*means))

    def sentences(self) -> Iterator[str]:
        reasoning = f" ({self.reasoning_tokens:,.0f} of them reasoning)" if self.reasoning_tokens else ""
        parts = [
            self.input_tokens is not None and f"{self.input_tokens:,.0f} input tokens",
            self.output_tokens is not None and f"{self.output_tokens:,.0f} output tokens{reasoning}",
            self.money is not None and f"{money(self.money)} at the prices given",
        ]
        yield f"Cost of {self.replies:,} replies: {', '.join(part for part in parts if part)}."

    def cells(self) -> dict[str, str]:
        mean = self.per_case
        tokens = {
            "Input": mean.input_tokens,
            "Output": mean.output_tokens,
            "Reasoning": mean.reasoning_tokens,
        }
        cells = {f"{kind} a case": f"{number:,.0f}" if number else NOTHING for kind, number in tokens.items()}
        return cells | {"Cost of 1,000": NOTHING if mean.money is None else money(1000 * mean.money)}

    def columns(self) -> dict[str, Any]:
        return {f"{name}_per_case": mean for name, mean in vars(self.per_case).items()}

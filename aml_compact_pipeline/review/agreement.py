"""How well two reviewers agree on the cases that both have read."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import BaseModel

from aml_compact_pipeline.review.record import ReviewRecord


class Agreement(BaseModel):
    """Of the first two reviewers' first answers, since a later one may have followed the other's."""

    cases: int
    agreed: int
    share: float
    kappa: float | None
    """Cohen's. None where both gave every case the same label."""
    both_illicit: int
    open_conflicts: int

    @classmethod
    def of(cls, record: ReviewRecord) -> Self | None:
        answers = record.answers().values()
        pairs = np.array(
            [[labels[0] for labels in own.values()][:2] for own in answers if len(own) > 1], bool
        )
        if not len(pairs):
            return None
        agreed, (first, second) = int((pairs[:, 0] == pairs[:, 1]).sum()), pairs.mean(axis=0)
        share, by_chance = agreed / len(pairs), first * second + (1 - first) * (1 - second)
        return cls(
            cases=len(pairs),
            agreed=agreed,
            share=share,
            kappa=None if by_chance == 1 else (share - by_chance) / (1 - by_chance),
            both_illicit=int(pairs.all(axis=1).sum()),
            open_conflicts=len(record.conflicts),
        )

    def sentences(self) -> Iterator[str]:
        """Most cases are plainly benign, so the share alone would flatter them."""
        suspected = self.both_illicit + self.cases - self.agreed
        opening = f"Two reviewers read {self.cases:,} cases, and agreed on {self.agreed:,}"
        if self.kappa is None:
            yield f"{opening}. All had one label, so this says little of how well they agree."
        else:
            yield (
                f"{opening} (Cohen's kappa {self.kappa:.2f}). Of the {suspected:,} that either found "
                f"illicit, both did in {self.both_illicit:,}."
            )
        if self.open_conflicts:
            yield f"Conflicts still open: {self.open_conflicts:,}. Intervals allow for either outcome."

"""Whether a predictor has got worse than a run of it that was saved earlier."""

from dataclasses import dataclass
from typing import Self

from aml_compact_pipeline.core.display import Result
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation import Contest, Metric, leader
from aml_compact_pipeline.scoring.wording import ALONE, BEHIND, listed, points

NEW, SAVED = "new run", "saved run"


@dataclass(frozen=True)
class Regression(Result):
    """Each question raises a false alarm in at most 2.5% of checks, so both together do in at most 5%."""

    name: str
    worse: bool
    gated: Metric | None
    alone: Metric | None
    """The change in F1, on each question that both runs answered."""
    sentence: str

    @classmethod
    def of(cls, name: str, gated: Contest | None, alone: Contest | None) -> Self:
        both = {NEW, SAVED}
        pairs = {
            title: contest.pair(NEW, SAVED)
            for title, contest in ((BEHIND, gated), (ALONE, alone))
            if contest and both <= set(contest.lengths)
        }
        if not pairs:
            raise UserError(
                f"{name} and its saved run answered no question in common. Ask both all the cases."
            )
        changes = {title: pair.lead for title, pair in pairs.items()}
        worse = any(leader(each) < 0 for each in changes.values())
        told = [
            f"{points(each.low)} to {points(each.high)} {title.lower()}" for title, each in changes.items()
        ]
        sentence = (
            f"{name} is {'' if worse else 'not '}established to be worse than its saved run. "
            f"The change in F1, in points, is {listed(told)}."
        )
        counts = [each.counts for pair in pairs.values() for each in (pair.first, pair.second)]
        if not worse and any(each.failed_requests for each in counts):
            sentence += " Failed requests may hide a loss, so ask them again."
        return cls(name, worse, changes.get(BEHIND), changes.get(ALONE), sentence)

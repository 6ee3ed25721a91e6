"""Predictors in tiers, on one of the two questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from aml_compact_pipeline.core.display import NOTHING, Figure, TextTable, percent
from aml_compact_pipeline.estimation import Contest, Question, Ranks
from aml_compact_pipeline.release import Gate
from aml_compact_pipeline.scoring.figures.base import Intervals
from aml_compact_pipeline.scoring.figures.differences import Bar, Difference, Differences
from aml_compact_pipeline.scoring.predictions.saved import Entry
from aml_compact_pipeline.scoring.wording import ALONE, ALONE_MEANING, BEHIND, ends

_TIER_NOTE = "Each predictor in a tier is established above every one in later tiers."
_UNEVEN_NOTE = "Two predictors are compared only on the cases that both have answered."
RANK_NOTE = "A rank gives the places that a predictor could have, from those established above and below it."


@dataclass(frozen=True, kw_only=True)
class Line(Intervals):
    """A predictor's figures on one question."""

    name: str
    cases: int | None = None
    model: str | None = None
    variant: str | None = None
    failed: int = field(default=0, repr=False)
    fixed: bool = field(default=True, repr=False)
    """Whether it is known to give the same answers again, as a baseline is."""
    steady: bool = field(default=True, repr=False)
    bars: Sequence[Bar] = field(default=(), repr=False)

    @staticmethod
    def of(name: str, figures: Intervals, entry: Entry | None = None, **more: Any) -> "Line":
        named = entry._asdict() if entry else {}
        return Line(figures.precision, figures.recall, figures.f1, name=name, **named, **more)

    @property
    def f1_ends(self) -> str:
        interval = ends(self.f1, self.failed)
        return interval + " for these answers" * (interval == "exact" and not self.fixed)

    @property
    def brief(self) -> str:
        """F1 and its interval, in percent without the sign."""
        return f"{percent(self.f1.value)} ({ends(self.f1, self.failed)})".replace("%", "").replace(
            " to ", NOTHING
        )

    def cells(self) -> dict[str, str]:
        return {
            "F1": percent(self.f1.value),
            "95% interval": ends(self.f1, self.failed),
            "Precision": percent(self.precision.value),
            "Recall": percent(self.recall.value),
        }


@dataclass(frozen=True, kw_only=True)
class Place(Line):
    tier: int
    best_rank: int
    worst_rank: int
    """All three count from 1."""
    settled: bool
    """Whether more of its answers are unlikely to change the tiers, or who could be the best."""

    @property
    def rank(self) -> str:
        return " to ".join(map(str, dict.fromkeys((self.best_rank, self.worst_rank))))


@dataclass(frozen=True)
class Leaderboard(Figure):
    share: float | None
    """Of the gate, or None where each predictor judges every row."""
    tiers: list[list[str]]
    contenders: list[str]
    """Those that could be the best, since none is established above them."""
    places: list[Place]
    """By tier, and within one by falling F1."""
    references: list[Line]
    """Predictors that need no model. They get no place, so no verdict depends on which are shown."""
    differences: Differences
    meaning: str
    available: int = field(repr=False)
    """The cases that this question has."""
    judged: int = field(repr=False)
    """The rows that they stand for."""
    gate: str | None = field(repr=False)
    """As --gate takes it."""

    @classmethod
    def of(
        cls,
        contest: Contest,
        lines: Sequence[Line],
        unpaired: Sequence[Line],
        question: Question,
        gate: Gate | None = None,
        meaning: str = ALONE_MEANING,
    ) -> Self:
        """It pairs all of `lines`, and ranks the user's own, or the baselines if there are none."""
        by_name = {each.name: each for each in sorted(lines, key=lambda each: -contest.f1(each.name))}
        ranked = [name for name, each in by_name.items() if not each.fixed] or list(by_name)
        ranks = Ranks.of(contest, ranked)
        places = [
            Place(
                **vars(by_name[name]),
                tier=tier,
                best_rank=best,
                worst_rank=worst,
                settled=name in ranks.settled,
            )
            for tier, names in enumerate(ranks.tiers, 1)
            for name in names
            for best, worst in [ranks.span(name)]
        ]

        def stated(each: Difference) -> Difference:
            pair = each.across_tiers() if each.second in ranks.above.get(each.first, ()) else each
            return pair if by_name[each.first].steady and by_name[each.second].steady else pair.withheld()

        pairs = Differences(contest, list(by_name), ranked, stated)
        references = [*(each for name, each in by_name.items() if name not in ranked), *unpaired]
        contenders = [each.name for each in places if each.best_rank == 1]
        share, option = (gate.share, str(gate.option)) if gate else (None, None)
        found = ranks.tiers, contenders, places, references, pairs
        return cls(share, *found, meaning, len(question.order), question.rows, option)

    @property
    def title(self) -> str:
        return ALONE if self.share is None else BEHIND

    @property
    def settled(self) -> list[str]:
        return [each.name for each in self.places if each.settled]

    @property
    def ranks_say_more(self) -> bool:
        """Whether some predictor is established above another of its own tier, or there is only one tier."""
        spans = {(each.best_rank, each.worst_rank) for each in self.places}
        return len(spans) > len(self.tiers) or len(self.tiers) == 1 < len(self.places)

    def line(self, name: str) -> Line | None:
        return next((each for each in (*self.places, *self.references) if each.name == name), None)

    def lead(self, first: str, second: str) -> Difference | None:
        """Of the first over the second, whichever has the higher F1."""
        return self.differences.between(first, second)

    def rows(self) -> list[dict[str, str]]:
        """Each predictor's cells, and then those of the references."""
        uneven, ranked = any(each.cases != self.available for each in self.places), self.ranks_say_more
        return [
            *(
                {"Predictor": each.name}
                | ({"Tier": str(each.tier)} if len(self.tiers) > 1 else {})
                | ({"Rank": each.rank} if ranked else {})
                | each.cells()
                | ({"Cases": f"{each.cases:,}"} if uneven else {})
                for each in self.places
            ),
            *({"Predictor": each.name, **each.cells()} for each in self.references),
        ]

    def tables(self) -> Iterator[TextTable]:
        yield TextTable.of(self.rows(), self.title)

    def sentences(self) -> Iterator[str]:
        yield from filter(None, [self.meaning, rank_note([self])])


def rank_note(boards: Sequence[Leaderboard]) -> str:
    """What their tiers and ranks mean, as far as they show any."""
    said = [_TIER_NOTE] * any(len(each.tiers) > 1 for each in boards)
    said += [RANK_NOTE] * any(each.ranks_say_more for each in boards)
    uneven = [_UNEVEN_NOTE] * any(len({place.cases for place in each.places}) > 1 for each in boards)
    return " ".join([*said, "All of that holds together at 95%, on each question.", *uneven]) if said else ""

"""Differences between predictors on the same cases, and which of them are established."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from typing import Any

from aml_compact_pipeline.core.display import Result, percent
from aml_compact_pipeline.estimation import ANYTIME, ROUNDING, Answers, Contest, Metric, Sample, leader
from aml_compact_pipeline.scoring.figures.base import METRICS
from aml_compact_pipeline.scoring.figures.by_attempt import ByAttempt
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.withholding import Withholds
from aml_compact_pipeline.scoring.wording import EVERYTHING, OWN, READER, some_of

FEW = 8
"""With more predictors than this, a comparison leaves out details."""
_AHEAD, _UNDECIDED, _LEVEL, _BEHIND = "beats", "cannot be told apart from", "ties with", "falls short of"


@dataclass(frozen=True)
class Difference(Result, Withholds):
    """The first's figures minus the second's."""

    first: str
    second: str
    precision: Metric
    recall: Metric
    f1: Metric
    established: bool
    """The first has the higher F1 on these rows, beyond sampling, answer noise and any failed request."""
    run_margin: float | None
    statement: str
    by_attempt: ByAttempt | None = None
    answer_margin: float = 0
    """The part of the F1 interval that answer noise gives. More runs shrink it, and more cases do not."""

    fragile = ("precision", "f1", "by_attempt")

    def across_tiers(self) -> "Difference":
        """With what a cut between their tiers adds: that the first's lead is above zero."""
        if self.established:
            return self
        f1 = replace(self.f1, low=2 * ROUNDING)
        return replace(self, f1=f1, established=True, statement=_statement(self.first, self.second, f1))

    def reversed(self) -> "Difference":
        """The second minus the first."""
        gaps, alike = (
            _negated(self),
            self.by_attempt and replace(self.by_attempt, **_negated(self.by_attempt)),
        )
        established = leader(gaps["f1"]) > 0
        return replace(
            self, first=self.second, second=self.first, established=established, by_attempt=alike, **gaps
        )


@dataclass(frozen=True, kw_only=True)
class Bar(Difference):
    """A predictor minus one that it has to beat, such as flagging everything or the best shortcut."""

    second_f1: float
    """On all of its own cases, even if the first stopped sooner."""
    called: str = field(default="", repr=False)
    """Other words for the second than its name."""

    @property
    def title(self) -> str:
        if self.called:
            return f"{self.called} ({percent(self.second_f1)})"
        if self.second == EVERYTHING:
            return "flagging everything"
        if self.second == READER:
            return f"the reader ({percent(self.second_f1)})"
        return f"the best shortcut ({self.second}, {percent(self.second_f1)})"


@dataclass(frozen=True)
class Tallies(Contest):
    """A contest of predictors alone, whose cases also say which rows go together."""

    tally: Callable[[str, int], Tally]
    """A predictor's, cut to a length."""

    @classmethod
    def of(cls, tallies: Mapping[str, Tally], interval: str, baselines: Collection[str] = ()) -> "Tallies":
        by_length = {len(each.cases): each for each in tallies.values()}

        @cache
        def tally(name: str, length: int) -> Tally:
            return tallies[name].beside(by_length[length])

        @cache
        def answers(name: str, length: int) -> tuple[Sample, Answers]:
            own = tally(name, length)
            return own.sample, replace(own.answers, fixed=name in baselines)

        def cut(name: str, length: int) -> tuple[Sample, Answers]:
            """`anytime` holds at all lengths at once, so each one's own bounds use all its cases."""
            return answers(name, len(tallies[name].cases) if interval == ANYTIME else length)

        return cls(interval, {name: len(each.cases) for name, each in tallies.items()}, cut, tally)


def comparable(tallies: Mapping[str, Tally], interval: str) -> dict[str, Tally]:
    """Only a design's own interval holds wherever a run may stop. Any other needs the shortest for all."""
    if all(interval == each.sample.design.interval for each in tallies.values()):
        return dict(tallies)
    shortest = min(tallies.values(), key=lambda tally: len(tally.cases))
    return {name: each.beside(shortest) for name, each in tallies.items()}


class Differences(Sequence[Difference]):
    """Every pair of predictors. Each is computed when it is first read, since thirty have 435.

    The intervals among the user's `own` hold together. One with a baseline holds alone, so that no verdict
    depends on which baselines are shown.
    """

    def __init__(
        self,
        contest: Contest,
        names: Sequence[str] | None = None,
        own: Sequence[str] | None = None,
        finish: Callable[[Difference], Difference] = lambda each: each,
    ) -> None:
        """`names` go by falling F1."""
        self._contest, self._finish = contest, finish
        names = list(contest.lengths if names is None else names)
        self._own = names if own is None else own
        self._found: dict[tuple[str, str], Difference | None] = dict.fromkeys(combinations(names, 2))
        self.pairs = list(self._found)

    def between(self, first: str, second: str) -> Difference | None:
        """The first minus the second, whichever has the higher F1."""
        if (first, second) in self._found:
            return self._of(first, second)
        return self._of(second, first).reversed() if (second, first) in self._found else None

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, at: Any) -> Any:
        return (
            [self._of(*each) for each in self.pairs[at]]
            if isinstance(at, slice)
            else self._of(*self.pairs[at])
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(list(self))

    def _of(self, a: str, b: str) -> Difference:
        if (found := self._found[a, b]) is None:
            among = self._own if a in self._own and b in self._own else ()
            # Resampling is slow, so among many it is done only for the first two.
            alike = len(self._own) <= FEW or [a, b] == self._own[:2]
            found = self._found[a, b] = self._finish(_difference(self._contest, a, b, among, alike=alike))
        return found


def bars(contest: Contest, name: str, rivals: Iterable[Sequence[str]]) -> list[Bar]:
    """The contest's `OWN` against the best of each group of rivals, which the same cases chose.

    Its lead over the truly best is the least of its leads. So the least lower bound needs no correction
    (an intersection–union test), and the upper bound is corrected for the choice.
    """
    found = []
    for group in rivals:
        pairs = {rival: contest.pair(OWN, rival) for rival in group}
        scores = {rival: contest.f1(rival) for rival in group}
        best = max(scores, key=scores.__getitem__)
        low = min(pair.lead.low for pair in pairs.values())
        gap = _difference(contest, OWN, best, [OWN, *group], least_f1=low)
        gap = replace(gap, first=name, statement=_statement(name, best, gap.f1))
        found.append(Bar(**vars(gap), second_f1=scores[best]))
    return found


def standing_sentence(name: str, rivals: Mapping[str, Difference]) -> str:
    """How one predictor stands against each rival, which is given by the words for it."""
    grouped: dict[str, list[str]] = {_AHEAD: [], _LEVEL: [], _UNDECIDED: [], _BEHIND: []}
    for title, pair in rivals.items():
        side = leader(pair.f1) * (1 if pair.first == name else -1)
        level = _LEVEL if pair.f1.low == pair.f1.high else _UNDECIDED
        grouped[(level, _AHEAD, _BEHIND)[side]].append(title)
    clauses = [
        f"{verb} {some_of(titles, 'or' if verb == _UNDECIDED else 'and')}"
        for verb, titles in grouped.items()
        if titles
    ]
    return f"{name} {', '.join(clauses[:-1])}{', and ' if len(clauses) > 1 else ''}{clauses[-1]}."


def _negated(figures: object) -> dict[str, Any]:
    own = ((name, getattr(figures, name)) for name in METRICS)
    return {name: Metric(-each.value, -each.high, -each.low) for name, each in own if each}


def _difference(
    contest: Contest, a: str, b: str, among: Sequence[str], least_f1: float | None = None, alike: bool = True
) -> Difference:
    pair = contest.pair(a, b, among)
    pairing, first, second = pair.pairing, pair.first, pair.second
    rows = {name: pairing.on_rows(name, first, second) for name in ("precision", "recall")}
    gaps = {name: pairing.with_noise(name, first, second, each) for name, each in rows.items()}
    rows["f1"] = pair.rows
    f1 = gaps["f1"] = pair.lead if least_f1 is None else replace(pair.lead, low=least_f1)
    return Difference(
        a,
        b,
        precision=gaps["precision"],
        recall=gaps["recall"],
        f1=f1,
        established=leader(f1) > 0,
        run_margin=pairing.run_margin(first, second),
        statement=_statement(a, b, f1),
        by_attempt=_by_attempt(contest, (a, b), rows, gaps)
        if alike and isinstance(contest, Tallies)
        else None,
        answer_margin=pair.margin,
    )


def _statement(first: str, second: str, f1: Metric) -> str:
    if side := leader(f1):
        return f"{first} has a {'higher' if side > 0 else 'lower'} F1 than {second}."
    if f1.low == f1.high:
        return f"{first} and {second} have the same F1."
    return f"No difference in F1 between {first} and {second} is established."


def _by_attempt(
    contest: Tallies, names: tuple[str, str], rows: dict[str, Metric], gaps: dict[str, Metric]
) -> ByAttempt | None:
    """Resampled clusters hold the answer noise too. So they widen `rows`, and at least as far as `gaps`."""
    length = min(contest.lengths[name] for name in names)
    shared = [contest.tally(name, length) for name in names]
    if not (clusters := shared[0].attempts):
        return None
    counts = [contest.cut(name, length)[1].counts for name in names]
    false = [float(each.false_positives.mean()) for each in counts]
    spreads = clusters.metrics(*zip((tally.expected for tally in shared), false, strict=True))
    unknown, alike = bool(shared[0].sample.unknown or any(each.failed for each in counts)), {}
    for name, spread in spreads.items():
        wider = spread.around(rows[name], additive=unknown, floor=-1)
        alike[name] = replace(
            wider, low=min(wider.low, gaps[name].low), high=max(wider.high, gaps[name].high)
        )
    counted = clusters.attempts, clusters.lone_cases, clusters.too_few
    return ByAttempt(*counted, alike.get("precision"), alike["recall"], alike.get("f1"))

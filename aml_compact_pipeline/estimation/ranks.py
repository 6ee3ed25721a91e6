"""Tiers and ranges of ranks among many predictors. See docs/methods/comparisons.md."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.estimation.census import Lines
from aml_compact_pipeline.estimation.intervals import Metric
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.question import Question
from aml_compact_pipeline.estimation.sample import Sample


class Entrant(NamedTuple):
    """A predictor's answers so far."""

    flags: np.ndarray
    failed: np.ndarray
    """Both are runs × all cases."""
    answered: np.ndarray
    """By case, whether every run has reached it."""
    baseline: str | None = None
    lines: Lines | None = None
    declined: np.ndarray | None = None
    """Runs × all cases: the replies that gave no verdict. They are not flagged."""


@dataclass(frozen=True)
class Pair:
    """Two predictors on the cases that both reached."""

    pairing: Pairing
    first: Answers
    second: Answers

    @cached_property
    def rows(self) -> Metric:
        """The first's lead in F1, if each would give the same answers again."""
        return self.pairing.on_rows("f1", self.first, self.second)

    @cached_property
    def lead(self) -> Metric:
        """The same, allowing for the noise of the answers."""
        return self.pairing.with_noise("f1", self.first, self.second, self.rows)

    @cached_property
    def margin(self) -> float:
        return self.pairing.answer_margin("f1", self.first, self.second)

    def promises(self, doubt: bool) -> bool:
        """Whether more cases should decide it, if it is open. They leave the noise of the answers as it is.

        With the benefit of the `doubt`, it is enough that the sampling of rows could hide such a lead.
        """
        if leader(self.lead) or not (self.first.counts.is_estimated or self.second.counts.is_estimated):
            return False
        return max(abs(self.rows.value), doubt * (self.rows.high - self.rows.low) / 2) > self.margin


@dataclass(frozen=True)
class Contest:
    """Predictors that have answered one question, each as far as it got."""

    interval: str
    lengths: Mapping[str, int]
    cut: Callable[[str, int], tuple[Sample, Answers]]
    """A predictor's answers as they are set against those of one that stopped at this length."""
    _pairs: dict[tuple[str, str, int, int], Pair] = field(default_factory=dict, init=False)

    @classmethod
    def on(
        cls, question: Question, entrants: Mapping[str, Entrant], interval: str | None = None
    ) -> "Contest":
        """Of those entrants that have reached a look."""
        reached = {name: look for name, each in entrants.items() if (look := question.reached(each.answered))}
        looks = {look.length: look for look in reached.values()}

        @cache
        def cut(name: str, length: int) -> tuple[Sample, Answers]:
            look, own = looks[length], entrants[name]
            return look.sample, look.answers(own.flags, own.failed, baseline=own.baseline, lines=own.lines)

        return cls(question.interval(interval), {name: look.length for name, look in reached.items()}, cut)

    def answers(self, name: str) -> Answers:
        return self.cut(name, self.lengths[name])[1]

    def pair(self, first: str, second: str, among: Collection[str] = ()) -> Pair:
        """Its intervals hold together with those of all pairs `among` some."""
        family = [self.answers(name) for name in among or (first, second)]
        known = sum(each.counts.known_false_positives is not None for each in family)
        if (key := (first, second, len(family), known)) not in self._pairs:
            length = min(self.lengths[first], self.lengths[second])
            (sample, a), (_, b) = self.cut(first, length), self.cut(second, length)
            pairing = replace(Pairing.of(sample, self.interval, [a, b]), predictors=len(family), known=known)
            self._pairs[key] = Pair(pairing, a, b)
        return self._pairs[key]


@dataclass(frozen=True)
class Ranks:
    """What is established of the order of some predictors by F1. All of it holds together at 95%."""

    tiers: list[list[str]]
    """Best first. Each member of a tier is established above every member of every later one."""
    above: dict[str, list[str]]
    """By predictor, those that it is established above."""
    settled: list[str]
    """Those whose further answers are unlikely to split a tier, or to show which is the best."""

    @classmethod
    def of(cls, contest: Contest, names: Sequence[str] | None = None) -> "Ranks":
        """Within a tier, predictors keep the order of `names`."""
        names = list(contest.lengths if names is None else names)
        beats, likely, possible = np.zeros((3, len(names), len(names)), bool)
        for i, j in combinations(range(len(names)), 2):
            pair = contest.pair(names[i], names[j], names)
            beats[i, j], beats[j, i] = leader(pair.lead) > 0, leader(pair.lead) < 0
            likely[i, j] = likely[j, i] = pair.promises(doubt=False)
            possible[i, j] = possible[j, i] = pair.promises(doubt=True)

        # Those before a cut have more wins than those after it, so this order shows every cut.
        order = np.argsort(-beats.sum(axis=1), kind="stable")
        cuts, could_be_best = [0], ~beats.any(axis=0)
        unsettled = could_be_best & possible[:, could_be_best].any(axis=1)
        for place in range(1, len(names)):
            across = np.ix_(order[:place], order[place:])
            if beats[across].all():
                cuts.append(place)
            elif (beats | likely)[across].all():
                unsettled[order[:place]] |= likely[across].any(axis=1)
                unsettled[order[place:]] |= likely[across].any(axis=0)
        return cls(
            [[names[at] for at in sorted(order[start:end])] for start, end in pairwise([*cuts, len(names)])],
            {name: [names[at] for at in np.flatnonzero(row)] for name, row in zip(names, beats, strict=True)},
            [name for name, open_ in zip(names, unsettled, strict=True) if not open_],
        )

    def span(self, name: str) -> tuple[int, int]:
        """The best and the worst rank that it could have, from 1."""
        return 1 + sum(name in each for each in self.above.values()), len(self.above) - len(self.above[name])

"""Tiers and ranges of ranks among many predictors. See docs/methods/comparisons.md."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.estimation.census import Lines
from aml_compact_pipeline.estimation.intervals import Metric
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.question import Question
from aml_compact_pipeline.estimation.sample import Sample

# Among more predictors than this, the cuts between tiers gain from having half of alpha to themselves.
_TESTED_BY_PAIRS = 6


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
        return self.pairing.with_noise("f1", self.first, self.second, self.rows, self.margin)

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
    _pairs: dict[tuple[str, str, int, int, int | None], Pair] = field(default_factory=dict, init=False)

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

    def f1(self, name: str) -> float:
        """The estimate, even where it is too unsteady to be stated."""
        return self.answers(name).counts.figures["f1"]

    def pair(self, first: str, second: str, among: Collection[str] = (), *, for_cut: bool = False) -> Pair:
        """Its intervals hold together with those of all pairs `among` some, and with the cuts between tiers.

        A wrong cut needs a wrong verdict on one of the links that join each predictor to every one as good
        or better. Of m predictors, 1.5 m − 1 links do that, so a test `for_cut` is corrected for only those.
        """
        count = len(among) or 2
        known = len(self._known.intersection(among or (first, second)))
        pairs = count + count // 2 - 1 if for_cut else 2 * math.comb(count, 2)
        if (
            key := (first, second, count, known, pairs if count > _TESTED_BY_PAIRS else None)
        ) not in self._pairs:
            length = min(self.lengths[first], self.lengths[second])
            (sample, a), (_, b) = self.cut(first, length), self.cut(second, length)
            pairing = Pairing.of(sample, self.interval, [a, b])
            self._pairs[key] = Pair(replace(pairing, predictors=count, known=known, pairs=key[-1]), a, b)
        return self._pairs[key]

    @cached_property
    def _known(self) -> set[str]:
        return {name for name in self.lengths if self.answers(name).counts.known_false_positives is not None}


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
    def of(cls, contest: Contest, names: Collection[str] | None = None) -> "Ranks":
        """Within a tier, predictors go by falling F1."""
        order = sorted(contest.lengths if names is None else names, key=lambda name: -contest.f1(name))
        above: dict[str, set[str]] = {name: set() for name in order}
        pairs = {(a, b): contest.pair(a, b, order) for a, b in combinations(order, 2)}
        for (a, b), pair in pairs.items():
            if side := leader(pair.lead):
                above[a if side > 0 else b].add(b if side > 0 else a)

        cuts, unsettled = [0], set()
        for place in range(1, len(order)):
            across, waiting = product(reversed(order[:place]), order[place:]), set()
            for a, b in ((a, b) for a, b in across if b not in above[a]):
                pair = contest.pair(a, b, order, for_cut=True)
                if pair.promises(doubt=False):
                    waiting |= {a, b}
                elif leader(pair.lead) < 1:
                    break
            else:
                unsettled |= waiting
                cuts += [] if waiting else [place]
        tiers = [order[start:end] for start, end in pairwise([*cuts, len(order)])]
        for earlier, later in combinations(tiers, 2):
            for name in earlier:
                above[name].update(later)

        beaten = set().union(*above.values())
        for both, pair in pairs.items():
            if beaten.isdisjoint(both) and pair.promises(doubt=True):
                unsettled.update(both)
        return cls(
            tiers,
            {name: [other for other in order if other in above[name]] for name in order},
            [name for name in order if name not in unsettled],
        )

    def span(self, name: str) -> tuple[int, int]:
        """The best and the worst rank that it could have, from 1."""
        return 1 + sum(name in each for each in self.above.values()), len(self.above) - len(self.above[name])

"""What would settle each limit that a baseline leaves undecided: reviews, closed alerts or more periods."""

import math
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.core.display import NOTHING, Block, Figure, TextTable
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import Manifest, census, labelling_of
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.validation.cells import number
from aml_compact_pipeline.scoring.validation.committee import sitting_of
from aml_compact_pipeline.scoring.validation.findings import Finding
from aml_compact_pipeline.scoring.validation.futures import RULES_FIND, SHOWN, Futures, can_plan
from aml_compact_pipeline.scoring.validation.gaps import short_periods, some_parties
from aml_compact_pipeline.scoring.validation.outcomes import (
    BY_REVIEW,
    LimitResult,
    Outcome,
    Sitting,
    outcome_of,
)

AFFORDABLE = 2_000
_MOST_REVIEWS, _MOST_PERIODS = 50_000, 36
# The futures that must be settled, and the chance that gives. Real banks vary more than the futures do.
_GOALS, _EVEN = {SHOWN * 9 // 10: 0.8, SHOWN // 2: 0.5}, 0.5
# Each about a twelfth above the last, in two digits.
_SIZES = sorted({int(float(f"{each:.2g}")) for each in np.geomspace(5, _MOST_REVIEWS, 120)})


@dataclass(frozen=True)
class Route:
    reviews: int
    """The size of the next sheet, with any cases that still await a label."""
    chance: float
    likely: Outcome


@dataclass(frozen=True)
class LimitPlan:
    name: str
    title: str
    limit: float
    outcome: Outcome
    remedy: str
    """What would settle it, in words for a committee. It is empty once the limit is settled."""
    reviews: int | None = 0
    """As in `Route`, with the open alerts as they are. None where no affordable number would do."""
    chance: float | None = None
    likely: Outcome | None = None
    once_closed: Route | None = None
    """With the open alerts closed first, where that helps."""
    more_periods: int | None = None

    @property
    def cell(self) -> str:
        if self.reviews is not None:
            return f"{self.reviews:,}" if self.remedy else NOTHING
        if self.once_closed and self.once_closed.reviews:
            return f"{self.once_closed.reviews:,}, with alerts closed"
        return "unlikely to settle it" if self.name.endswith(BY_REVIEW) else "cannot settle it"


@dataclass(frozen=True)
class ReviewPlan(Figure):
    dataset: str
    version: str
    baseline: str
    limits: list[LimitPlan]
    reviews: int
    """The size of the sheet that `command` draws."""
    command: str | None
    close_first: bool
    """Whether that size supposes that the open alerts are closed too."""
    unreviewed: int
    open_alerts: int
    affordable: int
    assumption: str | None

    def blocks(self) -> Iterator[Block]:
        rows = [[each.title, number(each.name, each.limit), each.outcome, each.cell] for each in self.limits]
        yield from (TextTable([f"Limits of {self.baseline}", "Set at", "Now", "Reviews"], rows).trimmed(), "")
        undecided = [each for each in self.limits if each.remedy]
        yield from (f"{each.title} {number(each.name, each.limit)}: {each.remedy}" for each in undecided)
        if not undecided:
            yield "Every limit is settled, so no review is needed."
        yield from ("", self.assumption) if self.assumption else ()
        if self.command:
            yield from (f"Next{', close the open alerts, and run' * self.close_first}:", f"  {self.command}")


def plan_reviews(
    benchmark: Benchmark, name: str, affordable: int | None = None, rules_find: float | None = None
) -> ReviewPlan:
    """For a baseline that has a flag on every row, as one does whose `Committee` has a `plan`."""
    subject, release = benchmark.baseline_subject(name, benchmark.interval(None)), benchmark.release
    assert release
    affordable, rules_find = affordable or AFFORDABLE, RULES_FIND if rules_find is None else rules_find
    if not (manifest := release.manifest).limits:
        raise UserError(
            f"{release.dataset} has no limits to settle. Add some to its settings, such as min_recall = 0.5 "
            "under [limits], and build it again."
        )
    if not 0 < rules_find < 1:
        raise UserError("Give --rules-find a share between 0 and 1, such as 0.5.")
    flags = census.flags_by_name(benchmark.sample.census.table)
    if not can_plan(subject):
        remedy = f"Plan for one of {some(flags, 20)}." if flags else f"Build {release.dataset} again."
        raise UserError(f"A plan needs the flags of every row, and those of {name} are not known. {remedy}")
    case_flags = {each: benchmark.baseline_entrant(each).flags[0] for each in flags}
    futures = Futures(subject, case_flags, manifest.limits, rules_find)
    planner = _Planner(manifest, subject, futures, affordable)
    limits = [planner.plan(each) for each in sitting_of(manifest, subject, None).overall().limits]
    (size, close_first), other = _size(limits), name != manifest.source.scorer
    words = ["--baseline", name] * other + ["--size", str(size), "--out", "sheet.xlsx"]
    guessed = any(each.remedy and each.name.endswith(BY_REVIEW) for each in limits) and futures.left
    return ReviewPlan(
        dataset=release.dataset,
        version=release.version,
        baseline=name,
        limits=limits,
        reviews=size,
        command=shlex.join(["aml-compact", "review", "draw", release.dataset, *words]) if size else None,
        close_first=close_first,
        unreviewed=futures.left + planner.waiting,
        open_alerts=int(futures.open.sum()),
        affordable=affordable,
        assumption=_assumption(rules_find, futures) if guessed else None,
    )


def _size(limits: list[LimitPlan]) -> tuple[int, bool]:
    """For every limit that reviews have a good chance to settle, and whether alerts must be closed for it."""
    good = [each.reviews for each in limits if each.reviews and (each.chance or 0) > _EVEN]
    closed = [each.once_closed.reviews for each in limits if each.once_closed and each.once_closed.reviews]
    size = max(good or closed or [each.reviews or 0 for each in limits], default=0)
    return size, bool(closed and not good)


def _assumption(rules_find: float, futures: Futures) -> str:
    return (
        f"These are forecasts. They suppose that about {rules_find:.0%} of the laundering is known "
        "already, and that the rest scores as that does"
        + (", and correct this by the reviews so far." if futures.answered.any() else ".")
        + " No result rests on that."
    )


class _Wait(NamedTuple):
    remedy: str
    periods: int | None = None


class _Planner:
    def __init__(self, manifest: Manifest, subject: Subject, futures: Futures, affordable: int) -> None:
        self.manifest, self.subject, self.futures, self.affordable = manifest, subject, futures, affordable
        reviews = labelling_of(manifest).reviews
        self.conflicts = reviews.conflicts if reviews else 0
        self.waiting = reviews.blank - self.conflicts if reviews else 0
        self.open = f"the {count:,} open alerts" if (count := futures.open.sum()) > 1 else "the open alert"

    def plan(self, limit: LimitResult) -> LimitPlan:
        plan = LimitPlan(limit.name, limit.title, limit.limit, limit.outcome, "")
        if limit.outcome != "undecided":
            return plan
        if obstacle := self._obstacle(limit):
            return replace(plan, reviews=None, remedy=obstacle)
        if limit.name.endswith(BY_REVIEW) and len(self.futures.sizes):
            return self._by_review(limit, replace(plan, reviews=None))
        assert limit.finding
        wait = self._wait(limit, limit.finding)
        if not (self.futures.open.any() and limit.finding.low < limit.finding.high):
            remedy = f", and {wait.remedy}" if wait else ". Give the rows of unknown outcome a label."
        elif wait:
            remedy = f". Even with {self.open} closed, {wait.remedy}"
        else:
            remedy = f". Closing {self.open} would probably settle it."
        periods = wait.periods if wait else None
        return replace(plan, reviews=None, remedy=f"No review bears on it{remedy}", more_periods=periods)

    def _obstacle(self, limit: LimitResult) -> str | None:
        if limit.name.endswith("per_period") and some_parties(self.manifest):
            return f"A count cannot pass while the test holds only some {self.manifest.unit}s. Test by time."
        if limit.name.endswith("per_period") and (short := short_periods(self.manifest)):
            return (
                f"The payments do not span {some(short)}. End the export with a whole {self.subject.period}."
            )
        if limit.finding is None and not (limit.name.endswith(BY_REVIEW) and len(self.futures.sizes)):
            return "No case bears on it yet. Test more periods."
        if limit.finding and limit.finding.alike is None:
            return "The cases do not say whose each row is, so nothing can be claimed of other periods."
        return None

    def _by_review(self, limit: LimitResult, plan: LimitPlan) -> LimitPlan:
        route = self._route(limit, self.affordable, closed=False)
        closed = self._route(limit, self.affordable, closed=True) if self.futures.open.any() else None
        if route and closed and closed.reviews > 0.8 * route.reviews and closed.chance <= route.chance:
            closed = None
        sentences = [f"Settle the {self.conflicts:,} conflicts between reviewers."] * bool(self.conflicts)
        if route:
            plan = replace(plan, reviews=route.reviews, chance=route.chance, likely=route.likely)
            sentences.append(
                _said(f"About {route.reviews:,} reviews have" if route.reviews else "That has", route)
            )
        if closed and route and (closed.chance, closed.likely) == (route.chance, route.likely):
            fewer = f"about {closed.reviews:,}" if closed.reviews else "none"
            sentences.append(f"With {self.open} closed first, {fewer} would be needed.")
        elif closed:
            reviews = f" and about {closed.reviews:,} reviews have" if closed.reviews else " has"
            sentences.append(_said(f"Closing {self.open}{reviews}", closed))
        if route or closed:
            return replace(plan, remedy=" ".join(sentences), once_closed=closed)
        sentences.append("No affordable number of reviews is likely to settle it.")
        if dear := self._route(limit, _MOST_REVIEWS, closed=True):
            closing = f", with {self.open} closed" * bool(self.futures.open.any())
            return replace(
                plan, remedy=" ".join([*sentences, f"It would take about {dear.reviews:,}{closing}."])
            )
        if self.futures.left > _MOST_REVIEWS:
            return replace(plan, remedy=" ".join([*sentences, f"It would take more than {_MOST_REVIEWS:,}."]))
        future = self.futures.after(self.futures.left, limit.name[4:], closed=True)[SHOWN // 2]
        finding = self._finding(limit, future)
        wait = finding and self._wait(limit, finding)
        sentences += [f"Even with every outcome known, {wait.remedy}"] if wait else []
        return replace(plan, remedy=" ".join(sentences), more_periods=wait.periods if wait else None)

    def _route(self, limit: LimitResult, most: int, *, closed: bool) -> Route | None:
        """The fewest reviews that reach the highest goal that `most` can."""
        if (top := min(most - self.waiting, self.futures.left)) < 0:
            return None
        sizes = [0, *(each for each in _SIZES if each < top), top]
        futures = cache(lambda new: self.futures.after(new, limit.name[4:], closed=closed))

        @cache
        def outcome(new: int, at: int) -> Outcome:
            return outcome_of(limit.name, limit.limit, self._finding(limit, futures(new)[at]))

        def reaches(goal: int, new: int) -> bool:
            """A future that is no nearer the limit than a settled one is settled too."""
            if (worst := outcome(new, SHOWN - goal)) == outcome(new, SHOWN - 1) != "undecided":
                return True
            best = outcome(new, goal - 1)
            if best == outcome(new, 0) != "undecided":
                return True
            ends = {worst, best, outcome(new, 0), outcome(new, SHOWN - 1)}
            return {"pass", "fail"} <= ends and sum(
                outcome(new, at) != "undecided" for at in range(SHOWN)
            ) >= goal

        for goal, chance in _GOALS.items():
            if reaches(goal, top):
                new = sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda new: reaches(goal, new))]
                seen = Counter(outcome(new, at) for at in range(SHOWN))
                likely: Outcome = "pass" if seen["pass"] >= seen["fail"] else "fail"
                return Route(new + self.waiting, chance, likely)
        return None

    def _finding(self, limit: LimitResult, future: tuple[np.ndarray, ...]) -> Finding | None:
        return Sitting(self.manifest, self.futures.subject_of(*future), None, {}, None).headline(
            limit.name[4:]
        )

    def _wait(self, limit: LimitResult, finding: Finding) -> _Wait | None:
        """The periods that it takes with every outcome known, or None if those at hand would do.

        The long run's share of an interval shrinks with the root of their number.
        """
        alike, gap = finding.alike or Metric(0, 0, 0), abs(finding.value - limit.limit)
        spread = finding.low - alike.low if finding.value > limit.limit else alike.high - finding.high
        if spread <= gap and finding.low < finding.high:
            return None
        periods, period = self.subject.periods, self.subject.period
        factor = (spread / gap) ** 2 if gap else math.inf
        if periods * (factor - 1) > _MOST_PERIODS:
            return _Wait("the figure lies too near the limit for a test of any useful length to tell.")
        if period is None:
            return _Wait(f"it would take a test about {math.ceil(factor)} times as large.")
        more = max(math.ceil(periods * (factor - 1)), 1)
        return _Wait(f"it would take about {more} more {period}{'s' * (more > 1)} of data.", more)


def _said(opening: str, route: Route) -> str:
    chance = "a good" if route.chance > _EVEN else "an even"
    return f"{opening} {chance} chance of settling it, most likely as a {route.likely}."

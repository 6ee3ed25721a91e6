"""Looking at a sequential run as it goes: how sure it is so far, and how many cases a goal would take."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.anytime import Schedule
from aml_compact_pipeline.estimation.census import Lines
from aml_compact_pipeline.estimation.intervals import ANYTIME, Estimate, Metric, estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.sample import Sample, describe_sample
from aml_compact_pipeline.estimation.steadiness import is_steady
from aml_compact_pipeline.sampling import turns

# A forecast tries lengths that are 5% apart, in strides of several, and up to a limit.
_STEP, _STRIDE, _FURTHEST = 1.05, 24, 2_000_000
# The root of a count has a standard deviation near 0.5, so a lucky reading is two of those from the count.
_LUCK = 1.0

Size = TypeVar("Size", int, float)


@dataclass(frozen=True)
class Seen:
    """A predictor's answers to the first cases, in their `order`: one run, or runs × cases."""

    flags: np.ndarray
    failed: np.ndarray | None = None
    precision: float | None = None
    recall: float | None = None
    """Both are on the rows that the ledger labels, where they are known."""
    lines: Lines | None = None
    fixed: bool = False
    """Whether it is a baseline."""

    def __len__(self) -> int:
        return self.flags.shape[-1]

    @property
    def marks(self) -> np.ndarray:
        """Flags and failures: 2 × runs × cases."""
        flags = np.atleast_2d(self.flags).astype(bool)
        failed = np.zeros_like(flags) if self.failed is None else np.atleast_2d(self.failed).astype(bool)
        return np.array([flags, failed])


@dataclass(frozen=True)
class Look:
    cases: int
    estimate: Estimate
    difference: Metric | None = None
    """F1, less the rival's."""

    @property
    def width(self) -> float:
        return self.estimate.f1.high - self.estimate.f1.low

    @property
    def decided(self) -> bool:
        return self.difference is not None and leader(self.difference) != 0


@dataclass(frozen=True)
class Outlook:
    """How many cases a goal takes. None means that neither two million nor every row would meet it."""

    cases: int | None
    """If the answers go on as they have so far."""
    soonest: int | None
    """If chance has so far made the goal look harder than it is."""
    benign_ratio: float | None
    """What to build, to have `cases`."""
    in_reach: bool
    """Whether `soonest` is within the limit."""


class Watch:
    """The cases of a sequential release, ready for a look at any length."""

    def __init__(self, cases: pd.DataFrame, census: pd.DataFrame | None = None) -> None:
        """`census` is the release's, where some rows have no known outcome."""
        sample = describe_sample(cases)
        if sample.schedule is None or sample.order is None:
            raise UserError(
                "A run can stop on its results only if built with --set coreset.design=sequential."
            )
        self._schedule, self._census = sample.schedule, census
        self._certain = len(cases) - len(sample.schedule.zone)
        self._illicit = sample.illicit[sample.order[: self._certain]]
        self.least, self.total, self.rows = self._certain + 1, len(cases), sample.rows

    def look(self, seen: Seen, rival: Seen | None = None) -> Look:
        """The figures of `score`, and of a comparison of these two alone."""
        predictors = [seen] if rival is None else [seen, rival]
        if not all(self.least <= len(each) <= self.total for each in predictors):
            raise UserError(f"A look needs answers to the first {self.least:,} to {self.total:,} cases.")
        return self._look(self._schedule, predictors)

    def outlook(
        self, seen: Seen, *, width: float | None = None, rival: Seen | None = None, limit: int | None = None
    ) -> Outlook:
        """Forecast the cases that an F1 interval of `width`, or a decision against `rival`, would take.

        A rival with fewer answers than that is taken to be asked further too.
        """
        now = self.look(seen, rival)

        def met(look: Look) -> bool:
            return look.decided if width is None else look.width <= width

        if met(now):
            return Outlook(now.cases, now.cases, self._ratio(now.cases), True)
        both = [seen] if rival is None or width is not None else [seen, rival]
        shared, last = min(map(len, both)), min(self.rows, _FURTHEST)
        steps = math.ceil(math.log(max(last, shared) / shared, _STEP))
        lengths = [min(last, math.ceil(shared * _STEP**step)) for step in range(1, steps + 1)]

        def needed(lucky: int | None, lengths: list[int]) -> int | None:
            return first_enough(lengths, lambda n: met(self._look(*self._continued(both, n, lucky))))

        soonest = cases = needed(None, lengths)
        for lucky in range(len(both)):
            soonest = needed(lucky, [n for n in lengths if soonest is None or n < soonest]) or soonest
        in_reach = soonest is not None and soonest <= min(limit or self.total, self.total)
        return Outlook(cases, soonest, None if cases is None else self._ratio(cases), in_reach)

    def _ratio(self, cases: int) -> float:
        illicit = int(self._illicit.sum())
        return float(math.ceil((cases - illicit) / illicit))

    def _look(self, schedule: Schedule, predictors: list[Seen]) -> Look:
        answers = []
        for seen in predictors:
            sampled = len(seen) - self._certain
            own = (
                schedule if sampled == len(schedule.zone) else replace(schedule, zone=schedule.zone[:sampled])
            )
            sample = Sample.sequential(
                np.r_[self._illicit, np.zeros(sampled, bool)], np.arange(len(seen)), own
            ).with_census(self._census)
            flags, failed = seen.marks
            answers.append(
                replace(
                    Answers.of(sample, flags, failed, seen.precision, seen.recall, lines=seen.lines),
                    fixed=seen.fixed,
                )
            )
        lead = Pairing.of(sample, ANYTIME, answers).difference("f1", *answers) if len(answers) > 1 else None
        if lead and not all(is_steady(each.counts) for each in answers):
            lead = replace(lead, value=math.nan)
        return Look(
            len(predictors[0]), estimate_counts(answers[0].counts, ANYTIME, sample.design.name).stated(), lead
        )

    def _continued(self, predictors: list[Seen], n: int, lucky: int | None) -> tuple[Schedule, list[Seen]]:
        """Answers to `n` cases, in which each zone repeats those that it has had.

        The `lucky` predictor repeats fewer of the false positives that it alone gave.
        """
        shared, certain = min(map(len, predictors)), self._certain
        schedule = replace(self._schedule, zone=turns(self._schedule.population, n - certain))
        marks = [each.marks[:, :, :shared] for each in predictors]
        flagged = [each[0].any(axis=0) for each in marks]
        alone = np.zeros(shared, bool) if lucky is None else flagged[lucky] & (np.sum(flagged, axis=0) == 1)
        source, dropped = np.arange(n), np.zeros(n, bool)
        for zone in range(len(schedule.population)):
            own = certain + np.flatnonzero(schedule.zone == zone)
            past, future = own[own < shared], own[own >= shared]
            # The first sampled case stands in for a zone that has had none.
            source[future] = np.resize(past if len(past) else certain, len(future))
            if hits := int(alone[past].sum()):
                repeats = future[alone[source[future]]]
                kept = np.floor(np.arange(len(repeats) + 1) * (1 - _LUCK / math.sqrt(hits)) ** 2)
                dropped[repeats[np.diff(kept) == 0]] = True
        return schedule, [
            replace(each, flags=flags[:, source] & ~dropped, failed=failed[:, source])
            for (flags, failed), each in zip(marks, predictors, strict=True)
        ]


def first_enough(lengths: list[Size], enough: Callable[[Size], bool]) -> Size | None:
    """The first of rising lengths that is enough. Long ones cost more, so the search works up to them."""
    for start in range(0, len(lengths), _STRIDE):
        end = min(start + _STRIDE, len(lengths)) - 1
        if enough(lengths[end]):
            return lengths[bisect_left(lengths, True, start, end, key=enough)]
    return None

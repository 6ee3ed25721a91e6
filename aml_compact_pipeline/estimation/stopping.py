"""Looking at a run as it goes: how sure it is so far, and how many cases a goal would take."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from aml_compact_pipeline.estimation.intervals import ANYTIME, Estimate, Metric, estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.question import Known, Question
from aml_compact_pipeline.estimation.ranks import Entrant
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.steadiness import is_steady
from aml_compact_pipeline.sampling import turns

# A forecast tries lengths that are 5% apart, in strides of several, and up to a limit.
_STEP, _STRIDE, _FURTHEST = 1.05, 24, 2_000_000
# The root of a count has a standard deviation near 0.5, so a lucky reading is two of those from the count.
_LUCK = 1.0

Size = TypeVar("Size", int, float)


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
    """How many cases a goal takes. None means that no draw of up to two million would meet it."""

    cases: int | None
    """If the answers go on as they have so far."""
    soonest: int | None
    """If chance has so far made the goal look harder than it is."""

    def within(self, limit: float) -> int | None:
        """The cases to aim for, if the limit leaves any hope."""
        return next((each for each in (self.cases, self.soonest) if each and each <= limit), None)


@dataclass(frozen=True)
class Goal:
    """An F1 interval of `width` or less, or an established difference from `rival`."""

    question: Question
    width: float | None = None
    rival: Entrant | None = None

    def met(self, look: Look) -> bool:
        return bool(look.decided if self.rival else self.width is not None and look.width <= self.width)

    def look(self, own: Entrant) -> Look:
        """The figures of `score`, and of a comparison of these two alone."""
        entrants, question = self._with_rival(own), self.question
        looks = [self._reached(each.answered) for each in entrants]
        estimate = question.estimate(_answers(looks[0], own)).stated()
        if self.rival is None:
            return Look(looks[0].length, estimate)
        # Only the anytime interval can set runs of two lengths against each other.
        uneven = question.behind is None and question.interval() == ANYTIME
        paired = looks if uneven else [min(looks, key=lambda look: look.length)] * 2
        answers = list(map(_answers, paired, entrants))
        return Look(looks[0].length, estimate, self._lead(paired[0].sample, answers))

    def outlook(self, own: Entrant) -> Outlook:
        """A rival with fewer answers than the forecast is taken to be asked further too."""
        if self.met(now := self.look(own)):
            return Outlook(now.cases, now.cases)
        entrants = self._with_rival(own)
        past = self._reached(np.logical_and.reduce([each.answered for each in entrants]))
        futures = dict(self._futures(past))

        def met(lucky: int | None, cases: int) -> bool:
            sample = futures[cases]()
            answers = _continued(past, entrants, sample, lucky)
            estimate = estimate_counts(answers[0].counts, self.question.interval())
            return self.met(Look(cases, estimate, self._lead(sample, answers) if self.rival else None))

        soonest = cases = first_enough(list(futures), partial(met, None))
        for lucky in range(len(entrants)):
            sooner = [each for each in futures if soonest is None or each < soonest]
            soonest = first_enough(sooner, partial(met, lucky)) or soonest
        return Outlook(cases, soonest)

    def _with_rival(self, own: Entrant) -> list[Entrant]:
        return [own] if self.rival is None else [own, self.rival]

    def _reached(self, answered: np.ndarray) -> Question:
        look = self.question.reached(answered)
        assert look, "The answers are no sample yet."
        return look

    def _lead(self, sample: Sample, answers: list[Answers]) -> Metric:
        lead = Pairing.of(sample, self.question.interval(), answers).difference("f1", *answers)
        return lead if all(is_steady(each.counts) for each in answers) else replace(lead, value=math.nan)

    def _futures(self, past: Question) -> Iterator[tuple[int, Callable[[], Sample]]]:
        """The later places where a run may stop, in these cases and in larger draws, with their samples."""
        question, whole = self.question, self.question.sample
        if whole.schedule:
            used, last = len(past.sample.illicit), min(whole.rows, _FURTHEST)
            for step in range(1, math.ceil(math.log(max(last, used) / used, _STEP)) + 1):
                length = min(last, math.ceil(used * _STEP**step))
                yield round(length * past.length / used), partial(_longer, whole, length)
            return
        for length in question.looks:
            if length > past.length and (look := question.at(length)):
                yield length, partial(getattr, look, "sample")
        strata = whole.stratification
        sampled = strata.sampled
        for factor, share in whole.design.larger_draws(question.cases):
            if (sampled >= strata.population).all() or sampled.sum() > _FURTHEST:
                return
            sampled = np.minimum(strata.population, strata.sampled * factor).round().astype(int)
            cases = round(sampled.sum() * question.length / strata.sampled.sum())
            yield cases, partial(_larger, whole, sampled, share)


def first_enough(lengths: list[Size], enough: Callable[[Size], bool]) -> Size | None:
    """The first of rising lengths that is enough. Long ones cost more, so the search works up to them."""
    for start in range(0, len(lengths), _STRIDE):
        end = min(start + _STRIDE, len(lengths)) - 1
        if enough(lengths[end]):
            return lengths[bisect_left(lengths, True, start, end, key=enough)]
    return None


def _answers(look: Question, entrant: Entrant) -> Answers:
    return look.answers(entrant.flags, entrant.failed, baseline=entrant.baseline, lines=entrant.lines)


def _longer(whole: Sample, length: int) -> Sample:
    assert whole.schedule and whole.order is not None
    certain = len(whole.illicit) - len(whole.schedule.zone)
    schedule = replace(whole.schedule, zone=turns(whole.schedule.population, length - certain))
    illicit = np.r_[whole.illicit[whole.order[:certain]], np.zeros(length - certain, bool)]
    return Sample.sequential(illicit, np.arange(length), schedule).with_census(whole.stratification.lines)


def _larger(whole: Sample, sampled: np.ndarray, alpha_share: float) -> Sample:
    codes = np.repeat(np.arange(len(sampled)), sampled)
    strata = replace(whole.stratification, sampled=sampled, codes=codes, alpha_share=alpha_share)
    return Sample(codes == 0, strata, whole.design)


def _continued(past: Question, entrants: list[Entrant], future: Sample, lucky: int | None) -> list[Answers]:
    """Answers to a larger sample, in which each stratum repeats those that it has had.

    The `lucky` predictor repeats fewer of the false positives that it alone gave.
    """
    marks = [(np.array([each.flags, each.failed]) & past.needed)[..., past.used] for each in entrants]
    flagged = [flags.any(axis=0) for flags, _ in marks]
    alone = np.zeros_like(flagged[0]) if lucky is None else flagged[lucky] & (np.sum(flagged, axis=0) == 1)
    source, dropped = np.zeros(len(future.illicit), int), np.zeros(len(future.illicit), bool)
    before = _by_stratum(past.sample)
    for name, own in _by_stratum(future).items():
        # The lowest stratum stands in for one that has had no case.
        earlier = before.get(name, [*before.values()][-1])
        source[own] = np.resize(earlier, len(own))
        if name and (hits := int(alone[earlier].sum())):
            later = own[len(earlier) :]
            repeats = later[alone[source[later]]]
            kept = np.floor(np.arange(len(repeats) + 1) * (1 - _LUCK / math.sqrt(hits)) ** 2)
            dropped[repeats[np.diff(kept) == 0]] = True
    answers = []
    for (flags, failed), each in zip(marks, entrants, strict=True):
        known = past.baselines.get(each.baseline or "", Known())
        exact = [(known.figures or {}).get(name) for name in ("precision", "recall")]
        lines = None if future.stratification.lines is None else each.lines or known.lines
        flags, failed = flags[:, source] & ~dropped, failed[:, source]
        own_answers = Answers.of(future, flags, failed if failed.any() else None, exact[0], exact[1], lines)
        answers.append(replace(own_answers, fixed=each.baseline is not None))
    return answers


def _by_stratum(sample: Sample) -> dict[str | None, np.ndarray]:
    """The positions of each stratum's cases, as they are asked. The illicit ones are under None."""
    order = np.arange(len(sample.illicit)) if sample.order is None else sample.order
    return {name: order[sample.strata_codes[order] == at] for at, name in enumerate([None, *sample.strata])}

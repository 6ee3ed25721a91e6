"""How large a coreset must be for an interval of a wanted width, or to establish a wanted difference."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation.anytime import Schedule, Trail
from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.intervals import ANYTIME, Metric, estimate_counts
from aml_compact_pipeline.estimation.noise import Verdicts
from aml_compact_pipeline.estimation.paired import Answers, Pairing, lead, leader
from aml_compact_pipeline.estimation.question import Question
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.stopping import first_enough
from aml_compact_pipeline.sampling import Sampler, benign_budget, turns

# A plan meets its goal in this share of simulated draws.
ASSURANCE = 0.8
_DRAWS = 100
# The anytime interval reads every case, so long samples get fewer draws.
_FEWEST_DRAWS, _SIMULATED_CASES = 10, 2_000_000
# With fewer cases of a class than this, its rate can be off by some 20 points.
_FAIR_TRIAL = 30
# The kinds of case in a comparison: flagged by both, by the first alone, the second alone, or neither.
_KINDS = np.array([[1, 1, 0, 0], [1, 0, 1, 0]])


@dataclass(frozen=True)
class Forecast:
    """A predictor as we expect it to behave, on the rows that it judges."""

    question: Question
    design: Sampler
    flag_rates: np.ndarray
    """By benign stratum."""
    recall: float
    """On the illicit rows that it judges."""
    interval: str
    warnings: tuple[str, ...] = ()

    @property
    def sample(self) -> Sample:
        return self.question.sample

    @property
    def illicit(self) -> int:
        return int(self.question.whole.illicit.sum())

    @property
    def judged(self) -> int:
        """The illicit rows that a gate passes."""
        return int(self.sample.illicit.sum())

    @property
    def false_positives(self) -> float:
        return float(self.flag_rates @ self.sample.population)

    @property
    def f1(self) -> float:
        caught = self.recall * self.judged
        return float(f1_of_counts(caught, self.illicit - caught, self.false_positives))

    def sampled(self, ratio: float) -> np.ndarray:
        """The cases of each stratum that is judged. One that a gate cuts has its share of them."""
        whole, own = self.question.whole, self.sample
        sizes = dict(zip(whole.strata, whole.population.astype(int).tolist(), strict=True))
        budget = max(len(sizes), benign_budget(self.illicit, ratio))
        rates = {q.stratum: q.sampled / q.population for q in self.design.quotas(sizes, self.illicit, budget)}
        return np.maximum((own.population * [rates[name] for name in own.strata]).round(), 1).astype(int)

    def width(self, sampled: np.ndarray) -> float:
        """The width that the F1 interval of one run stays within, in `ASSURANCE` of draws."""
        if (sampled == self.sample.population).all():
            return 0.0
        random = np.random.default_rng(0)
        draws = random.binomial(sampled, self.flag_rates, (self._draws(sampled), len(sampled)))
        kinds = np.stack([draws, sampled - draws], axis=2)
        caught = np.full((len(draws), 1), round(self.recall * self.judged))
        f1 = [
            estimate_counts(answers.counts, self.interval).f1
            for (answers,) in self._answers(sampled, kinds, np.array([[1, 0]]), caught, random)
        ]
        return float(np.quantile([each.high - each.low for each in f1], ASSURANCE))

    def power(self, sampled: np.ndarray, difference: float, correlation: float) -> float:
        """How often `compare` tells it from a rival with the same flag rates, and so much less F1."""
        rival_f1 = self.f1 - difference
        rival_recall = rival_f1 * (self.illicit + self.false_positives) / (2 - rival_f1) / self.judged
        if round(rival_recall * self.judged) == round(self.recall * self.judged):
            raise UserError(
                f"A difference of {difference:g} is less than one illicit case makes. Ask for a larger one."
            )
        rate, random = self.flag_rates, np.random.default_rng(0)
        chances, count = _chances(rate, rate, correlation), self._draws(sampled)
        draws = random.multinomial(sampled, chances, (count, len(rate)))
        finds = random.multinomial(self.judged, _chances(self.recall, rival_recall, correlation), count)
        # Groups go by stratum and then by kind, with the illicit ones last.
        strata = np.repeat(np.arange(len(rate) + 1), _KINDS.shape[1])
        illicit, paces = strata == len(rate), np.zeros(len(rate) + 1)
        if schedule := self.sample.schedule:
            paces[bool(schedule.certain) : -1] = schedule.pace
        weights = np.r_[self.sample.population / sampled, 1][strata]
        wrong = (np.tile(_KINDS, len(rate) + 1) != illicit)[:, None]

        def established(kinds: np.ndarray, found: np.ndarray, pair: list[Answers]) -> bool:
            cases, pairing = (
                np.r_[kinds.ravel(), found],
                Pairing(strata[~illicit], kinds.ravel(), self.interval),
            )
            first, second = (
                replace(each, verdicts=Verdicts(own, own, illicit, weights, cases, paces[strata]))
                for each, own in zip(pair, wrong, strict=True)
            )
            value = lead("f1", first.counts, second.counts)
            low = min(pairing.least_lead("f1", first, second), value) if first.counts.is_estimated else value
            return low > 0 and leader(pairing.with_noise("f1", first, second, Metric(value, low, value))) > 0

        pairs = self._answers(sampled, draws, _KINDS, finds @ _KINDS.T, random)
        return float(np.mean(list(map(established, draws, finds, pairs))))

    def least_ratio(self, enough: Callable[[np.ndarray], bool]) -> float:
        """The least of 120 benign ratios, up to a census, whose sample sizes are `enough`."""
        census = math.ceil(self.question.whole.population.sum() / self.illicit)
        if not enough(self.sampled(census)):
            return float(census)
        least = len(self.question.whole.strata) / self.illicit
        steps = {float(f"{ratio:.2g}") for ratio in np.geomspace(max(0.1, least), max(census, least), 120)}
        ratios = sorted(ratio for ratio in steps if least <= ratio < census)
        return first_enough(ratios, lambda ratio: enough(self.sampled(ratio))) or float(census)

    def _draws(self, sampled: np.ndarray) -> int:
        if self.interval != ANYTIME or (sampled == self.sample.population).all():
            return _DRAWS
        return int(np.clip(_SIMULATED_CASES // sampled.sum(), _FEWEST_DRAWS, _DRAWS))

    def _answers(
        self,
        sampled: np.ndarray,
        draws: np.ndarray,
        predictors: np.ndarray,
        finds: np.ndarray,
        random: np.random.Generator,
    ) -> Iterator[list[Answers]]:
        """From draws × strata × kinds of case, and each predictor's flags by kind and finds by draw."""
        schedule = self._schedule(sampled)
        if schedule:
            place = np.r_[
                np.arange(schedule.certain), schedule.certain + schedule.zone.argsort(kind="stable")
            ]
        for kinds, found in zip(draws, finds, strict=True):
            if schedule:
                kind = np.empty(len(place), np.int8)
                kind[place] = np.concatenate([random.permutation(np.arange(len(n)).repeat(n)) for n in kinds])
            answers = []
            for flags, caught in zip(predictors, found[:, None], strict=True):
                trail = Trail(schedule, *[flags.astype(bool)[kind][None]] * 2) if schedule else None
                counts = Counts(
                    self.sample.population,
                    sampled,
                    (kinds @ flags)[None],
                    caught,
                    self.illicit,
                    trail=trail,
                    alpha_share=self.sample.stratification.alpha_share,
                )
                answers.append(Answers(counts, np.tile(flags, (1, len(sampled)))))
            yield answers

    def _schedule(self, sampled: np.ndarray) -> Schedule | None:
        census = (sampled == self.sample.population).all()
        if self.interval != ANYTIME or self.sample.schedule is None or census:
            return None
        certain = self.sample.schedule.certain
        zones = self.sample.population[bool(certain) :].astype(int)
        return Schedule(certain, zones, turns(zones, sampled.sum() - certain))


def _chances(first: np.ndarray | float, second: np.ndarray | float, correlation: float) -> np.ndarray:
    """Of each kind of case, from two rates of which the first is no lower. At 1, the flags are nested."""
    alone = (1 - correlation) * second * (1 - first)
    return np.stack([second - alone, first - second + alone, alone, 1 - first - alone], axis=-1).clip(0, 1)


def forecast_from_trial(
    question: Question, design: Sampler, runs: list[pd.DataFrame], interval: str
) -> Forecast:
    """Take recall and each stratum's flag rate from runs that may cover only some of the cases."""
    cases, sample, answers = (
        question.cases[question.used],
        question.sample,
        pd.concat(runs, ignore_index=True),
    )
    answers = answers[answers["case_id"].isin(cases["case_id"])]
    # A failed request says nothing of the predictor.
    answers = answers[~answers.reindex(columns=["status"])["status"].isin(["error"])]
    at = pd.Index(cases["case_id"]).get_indexer(answers["case_id"])
    asked = np.bincount(at, minlength=len(cases))
    flagged = np.bincount(at, answers["prediction"].to_numpy(float, na_value=0), len(cases))
    illicit, benign = sample.illicit, ~sample.illicit
    if not asked[illicit].any() or not asked[benign].any():
        raise UserError(
            "The trial needs answers to both illicit and benign cases. Try the first hundred of the release."
        )
    hits, tries = np.bincount(sample.codes, flagged[benign]), np.bincount(sample.codes, asked[benign])
    overall = np.average(hits / np.maximum(tries, 1), weights=sample.population * (tries > 0))
    recall = float(flagged[illicit].sum() / asked[illicit].sum())
    # A sequential run begins with the highest scores, which say little of the other benign rows.
    telling = sample.codes >= bool(sample.schedule and sample.schedule.certain)
    sizes = {"illicit": asked[illicit] > 0, "benign": asked[benign][telling] > 0}
    warnings = tuple(
        f"The trial's {kind} cases number only {reached.sum()}, so this plan is a rough guess. "
        "Try a larger trial."
        for kind, reached in sizes.items()
        if reached.sum() < min(_FAIR_TRIAL, len(reached))
    )
    # One case's worth of the overall rate stands in for strata that the trial barely reached.
    return Forecast(question, design, (hits + overall) / (tries + 1), recall, interval, warnings)

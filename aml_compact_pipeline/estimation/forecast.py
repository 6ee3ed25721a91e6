"""How large a coreset must be for an interval of a wanted width, or to establish a wanted difference."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.intervals import estimate_counts
from aml_compact_pipeline.estimation.paired import Answers, Pairing
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.sampling.allocation import allocate, benign_budget

# A plan meets its goal in this share of simulated draws.
ASSURANCE = 0.8
_DRAWS = 100
# With fewer cases of a class than this, its rate can be off by some 20 points.
_FAIR_TRIAL = 30
# The kinds of benign case in a comparison: flagged by both, by the first alone, the second alone, or neither.
_FIRST, _SECOND = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])


@dataclass(frozen=True)
class Forecast:
    """A predictor as we expect it to behave, on the strata of `sample`."""

    sample: Sample
    flag_rates: np.ndarray
    """By benign stratum."""
    recall: float
    interval: str
    warnings: tuple[str, ...] = ()

    @property
    def illicit(self) -> int:
        return int(self.sample.illicit.sum())

    @property
    def false_positives(self) -> float:
        return float(self.flag_rates @ self.sample.population)

    @property
    def f1(self) -> float:
        caught = self.recall * self.illicit
        return float(f1_of_counts(caught, self.illicit - caught, self.false_positives))

    def sampled(self, ratio: float) -> np.ndarray:
        sizes = dict(zip(self.sample.strata, self.sample.population.astype(int).tolist(), strict=True))
        budget = max(len(sizes), benign_budget(self.illicit, ratio))
        return np.array([quota.sampled for quota in allocate(sizes, self.sample.design, budget)])

    def width(self, sampled: np.ndarray) -> float:
        """The width that the F1 interval of one run stays within, in `ASSURANCE` of draws."""
        draws = np.random.default_rng(0).binomial(sampled, self.flag_rates, (_DRAWS, len(sampled)))
        f1 = [
            estimate_counts(self._counts(sampled, flagged, self.recall), self.interval).f1
            for flagged in draws
        ]
        return float(np.quantile([each.high - each.low for each in f1], ASSURANCE))

    def power(self, sampled: np.ndarray, difference: float, correlation: float) -> float:
        """How often `compare` tells it from a rival with the same flag rates, and so much less F1."""
        rival_f1 = self.f1 - difference
        rival_recall = rival_f1 * (self.illicit + self.false_positives) / (2 - rival_f1) / self.illicit
        if round(rival_recall * self.illicit) == round(self.recall * self.illicit):
            raise UserError(
                f"A difference of {difference:g} is less than one illicit case makes. Ask for a larger one."
            )
        if (sampled == self.sample.population).all():
            return 1.0
        rate = self.flag_rates
        alone = (1 - correlation) * rate * (1 - rate)
        chances = np.column_stack([rate - alone, alone, alone, 1 - rate - alone]).clip(0, 1)
        strata = np.repeat(np.arange(len(rate)), len(_FIRST))
        found = 0
        for kinds in np.random.default_rng(0).multinomial(sampled, chances, (_DRAWS, len(rate))):
            first, second = (
                Answers(self._counts(sampled, kinds @ flags, recall), np.tile(flags, (1, len(rate))))
                for flags, recall in ((_FIRST, self.recall), (_SECOND, rival_recall))
            )
            found += Pairing(strata, kinds.ravel(), self.interval).least_lead("f1", first, second) > 0
        return found / _DRAWS

    def least_ratio(self, enough: Callable[[np.ndarray], bool]) -> float:
        """The least of 120 benign ratios, up to a census, whose sample sizes are `enough`."""
        census = math.ceil(self.sample.population.sum() / self.illicit)
        least = len(self.sample.strata) / self.illicit
        steps = {float(f"{ratio:.2g}") for ratio in np.geomspace(max(0.1, least), max(census, least), 120)}
        ratios = [*sorted(ratio for ratio in steps if least <= ratio < census), float(census)]
        return ratios[bisect_left(ratios, True, hi=len(ratios) - 1, key=lambda r: enough(self.sampled(r)))]

    def _counts(self, sampled: np.ndarray, flagged: np.ndarray, recall: float) -> Counts:
        caught = np.array([round(recall * self.illicit)])
        return Counts(self.sample.population, sampled, flagged[None], caught, self.illicit)


def forecast_from_trial(
    cases: pd.DataFrame, sample: Sample, runs: list[pd.DataFrame], interval: str
) -> Forecast:
    """Take recall and each stratum's flag rate from runs that may cover only some of the cases."""
    answers = pd.concat(runs)
    at = pd.Index(cases["case_id"]).get_indexer(answers["case_id"])
    asked = np.bincount(at, minlength=len(cases))
    flagged = np.bincount(at, answers["prediction"].to_numpy(float, na_value=0), len(cases))
    illicit, benign = sample.illicit, ~sample.illicit
    if not asked[illicit].any() or not asked[benign].any():
        raise UserError(
            "The trial needs both illicit and benign cases. Try the first hundred of the release."
        )
    overall = (flagged * sample.weights)[benign].sum() / (asked * sample.weights)[benign].sum()
    # One case's worth of the overall rate stands in for strata that the trial barely reached.
    hits, tries = np.bincount(sample.codes, flagged[benign]), np.bincount(sample.codes, asked[benign])
    recall = float(flagged[illicit].sum() / asked[illicit].sum())
    sizes = {"illicit": asked[illicit] > 0, "benign": asked[benign] > 0}
    warnings = tuple(
        f"The trial's {kind} cases number only {reached.sum()}, so this plan is a rough guess. "
        "Try a larger trial."
        for kind, reached in sizes.items()
        if reached.sum() < min(_FAIR_TRIAL, len(reached))
    )
    return Forecast(sample, (hits + overall) / (tries + 1), recall, interval, warnings)

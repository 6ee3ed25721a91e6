"""Intervals for the difference between two predictors on the same cases. docs/estimation.md argues them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric, false_positive_bounds

# The share of alpha that bounds each predictor alone. The rest bounds each pair's disagreements.
_OWN_SHARE = {"guaranteed": 0.25, "envelope": 0.25, "model": 0.9}
_BETS = 5
_SLICES = 1024


@dataclass(frozen=True)
class Answers:
    """A predictor's runs on the benign cases, or on groups of cases that every predictor answers alike."""

    counts: Counts
    flags: np.ndarray
    """Runs × groups."""


@dataclass(frozen=True)
class Pairing:
    """What the predictors of one comparison share."""

    stratum: np.ndarray
    """By group, its place among the benign strata."""
    cases: np.ndarray
    """By group, how many cases it stands for."""
    interval: str
    predictors: int = 2
    """How many are compared. The intervals of all their pairs hold together with probability 95%."""

    def differences(self, first: Answers, second: Answers) -> dict[str, Metric]:
        """First minus second, in precision, recall and F1."""
        a, b = first.counts, second.counts
        alpha = _OWN_SHARE[self.interval] * ALPHA / self.predictors
        own_a, own_b = (false_positive_bounds(each, self.interval, alpha, by_run=True) for each in (a, b))
        excess_a, excess_b = self._excess(first, second), self._excess(second, first)
        recall = float((a.true_positives.mean() - b.true_positives.mean()) / a.illicit)

        def difference(metric: str) -> Metric:
            value = a.curve(metric).mean(a.false_positives) - b.curve(metric).mean(b.false_positives)
            if not a.partial.any():
                return Metric(value, value, value)
            low = _least_lead(metric, a, own_a, b, own_b, excess_a)
            high = -_least_lead(metric, b, own_b, a, own_a, excess_b)
            return Metric(value, min(low, value), max(high, value))

        return {
            "precision": difference("precision"),
            "recall": Metric(recall, recall, recall),
            "f1": difference("f1"),
        }

    def _excess(self, first: Answers, second: Answers) -> float:
        """An upper bound on the first's false positives per true positive, less the second's.

        That is the population total of a value y that is near zero wherever the two agree. For any bet λ
        that keeps its factors positive, Π(1 − λ·w·y) over the sample has expectation at most
        (1 − λ·total / n)ⁿ, so by Markov's inequality a mixture of bets rules out any total that it beats
        1 / alpha times over.
        """
        counts, costs, rival_costs = first.counts, _costs(first.counts), _costs(second.counts)
        if not counts.partial.any() or not costs.any():
            return math.inf
        alpha = (1 - _OWN_SHARE[self.interval]) * ALPHA / (self.predictors * (self.predictors - 1))
        value = costs @ first.flags - rival_costs @ second.flags
        sampled = counts.partial[self.stratum]
        census = value[~sampled] @ self.cases[~sampled]
        weighted, cases = (value * counts.weight[self.stratum])[sampled], self.cases[sampled]
        n = cases.sum()

        # The bold bet suits predictors that seldom disagree, the timid one those that often do.
        bold = 0.9 / costs.sum()
        timid = min(bold, 2 * math.sqrt(-math.log(alpha) / n) / max(costs.sum(), rival_costs.sum()))
        bets = np.geomspace(bold, timid, _BETS) / counts.weight.max()
        winnings = np.log1p(-bets[:, None] * weighted) @ cases

        def evidence(total: float) -> float:
            mixture = np.logaddexp.reduce(winnings - n * np.log1p(-bets * total / n)) - math.log(_BETS)
            return mixture + math.log(alpha)

        greatest = costs.sum() * counts.population[counts.partial].sum()
        return math.inf if evidence(greatest) <= 0 else census + brentq(evidence, weighted @ cases, greatest)


def _costs(counts: Counts) -> np.ndarray:
    """What one false positive of each run adds to the mean of false positives per true positive."""
    caught = counts.true_positives
    return np.divide(1, counts.runs * caught, out=np.zeros(counts.runs), where=caught > 0)


def _least_lead(metric: str, a: Counts, own_a: Bounds, b: Counts, own_b: Bounds, excess: float) -> float:
    """The least that a's metric exceeds b's by, within their own bounds and the bound on a's excess.

    The range of b's false positives per true positive is cut into slices, and each slice is taken at its worst.
    """
    costs_a, costs_b = _costs(a), _costs(b)
    last = costs_b @ own_b.high
    edges = np.linspace(np.clip(costs_a @ own_a.low - excess, costs_b @ own_b.low, last), last, _SLICES + 1)
    worst_a = a.curve(metric).least(own_a, costs_a, edges[1:] + excess)
    best_b = b.curve(metric).most(own_b, costs_b, edges[:-1])
    return float((worst_a - best_b).min())

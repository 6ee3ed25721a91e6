"""Intervals for the difference between two predictors on the same cases. docs/estimation.md argues them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from aml_compact_pipeline.estimation.counts import Counts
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

    def difference(self, metric: str, first: Answers, second: Answers) -> Metric:
        """First minus second, in `precision`, `recall` or `f1`."""
        a, b = first.counts, second.counts
        if metric == "recall":
            value = float((a.true_positives.mean() - b.true_positives.mean()) / a.illicit)
        else:
            value = a.curve(metric).mean(a.false_positives) - b.curve(metric).mean(b.false_positives)
        if metric == "recall" or not a.partial.any():
            return Metric(value, value, value)
        low, high = self.least_lead(metric, first, second), -self.least_lead(metric, second, first)
        return Metric(value, min(low, value), max(high, value))

    def least_lead(self, metric: str, first: Answers, second: Answers) -> float:
        """The least difference that each one's own bounds and the bound on the first's excess allow."""
        a, b = first.counts, second.counts
        alpha = _OWN_SHARE[self.interval] * ALPHA / self.predictors
        own_a, own_b = (false_positive_bounds(each, self.interval, alpha, by_run=True) for each in (a, b))
        costs_a, costs_b, excess = _costs(a), _costs(b), self._excess(first, second)

        # Cut the range of the second's false positives per true positive into slices, each at its worst.
        last = costs_b @ own_b.high
        start = np.clip(costs_a @ own_a.low - excess, costs_b @ own_b.low, last)
        edges = np.linspace(start, last, _SLICES + 1)
        worst_a = a.curve(metric).least(own_a, costs_a, edges[1:] + excess)
        best_b = b.curve(metric).most(own_b, costs_b, edges[:-1])
        return float((worst_a - best_b).min())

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

"""Intervals for the difference between two predictors on the same cases. See docs/methods/comparisons.md."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.census import Lines
from aml_compact_pipeline.estimation.clusters import Spread
from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE
from aml_compact_pipeline.estimation.intervals import (
    ALPHA,
    ANYTIME,
    ROUNDING,
    Metric,
)
from aml_compact_pipeline.estimation.noise import Losses, Verdicts, answer_margin, beats_chance, run_margin
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.sampled_illicit import difference_ends

# The share of alpha that bounds each predictor alone. The rest bounds each pair's disagreements.
_OWN_SHARE = 0.25
# Against known figures a predictor's own bounds do most of the work, and its lower one as much as its upper.
_OWN_SHARE_AGAINST_KNOWN, _UPPER_SHARE_AGAINST_KNOWN = 0.85, 0.4
# From the boldest bet to the most timid, on a scale of logarithms.
_BET_STEPS = np.linspace(0, 1, 5)
_SLICES = np.linspace(0, 1, 1025)


@dataclass(frozen=True, eq=False)
class Answers:
    """A predictor's runs on the benign cases, or on groups of cases that every predictor answers alike."""

    counts: Counts
    flags: np.ndarray
    """Runs × groups."""
    failed: np.ndarray | bool = False
    verdicts: Verdicts | None = None
    """On the illicit cases too. Without them, a difference allows for the sampling of rows alone."""
    fixed: bool = False
    """Whether it is known to give the same answers every time, as a baseline does."""
    _losses: dict[str, Losses] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        sample: Sample,
        flags: np.ndarray,
        failed: np.ndarray | None = None,
        precision: float | None = None,
        recall: float | None = None,
        lines: Lines | None = None,
    ) -> "Answers":
        """From the arguments of `Sample.counts`."""
        counts, benign = sample.counts(flags, failed, precision, recall, lines=lines), ~sample.illicit
        verdicts, fixed = Verdicts.of(sample, flags, failed), precision is not None
        if failed is None:
            return cls(counts, flags[:, benign], False, verdicts, fixed)
        return cls(counts, (flags & ~failed)[:, benign], failed[:, benign], verdicts, fixed)

    @cached_property
    def most_costs(self) -> np.ndarray:
        """By group, what it adds to the false positives per true positive if failed requests are wrong."""
        return self.counts.worst.false_positive_costs @ (self.flags | self.failed)

    @cached_property
    def least_costs(self) -> np.ndarray:
        """The same, if they are right."""
        return self.counts.best.false_positive_costs @ self.flags

    def losses(self, metric: str) -> Losses:
        """Kept, since each of its pairs needs them again."""
        assert self.verdicts
        if metric not in self._losses:
            self._losses[metric] = Losses.of(metric, self.counts, self.verdicts)
        return self._losses[metric]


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
    known: int = 0
    """How many of those have been scored on every row."""
    unknown: bool = False
    """Whether some rows have no known outcome."""
    pairs: int | None = None
    """Into how many equal parts alpha is cut, if not one for each pair."""
    _excesses: dict[tuple[Answers, Answers], float] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, sample: Sample, interval: str | None, answers: Collection[Answers]) -> "Pairing":
        interval = sample.interval(interval)
        if interval != ANYTIME and any(each.flags.shape[1] != len(sample.codes) for each in answers):
            raise UserError(
                f"The {interval} interval cannot compare runs of different lengths. Use the anytime interval."
            )
        known = sum(each.counts.known_false_positives is not None for each in answers)
        return cls(
            sample.codes,
            np.ones(len(sample.codes)),
            interval,
            len(answers),
            known,
            bool(sample.unknown),
        )

    def difference(self, metric: str, first: Answers, second: Answers) -> Metric:
        """First minus second, in `precision`, `recall` or `f1`, allowing for sampling and answer noise."""
        return self.with_noise(metric, first, second, self.on_rows(metric, first, second))

    def with_noise(
        self, metric: str, first: Answers, second: Answers, rows: Metric, margin: float | None = None
    ) -> Metric:
        """Widen an interval that takes the answers as fixed. A lead in F1 must also beat a toss of coins."""
        a, b = first.verdicts, second.verdicts
        margin = self.answer_margin(metric, first, second) if margin is None else margin
        if not (a and b and margin):
            return rows
        unknown = self.unknown or bool(first.counts.failed or second.counts.failed)
        wider = Spread(margin, margin).around(rows, additive=unknown, floor=-1)
        if metric != "f1" or first.fixed or second.fixed or not (side := leader(wider)):
            return wider
        ahead, behind = (a, b) if side > 0 else (b, a)
        if beats_chance(
            ahead, behind, first.counts.alpha_share * self.pair_alpha / 2, anytime=self.interval == ANYTIME
        ):
            return wider
        return replace(wider, low=min(wider.low, 0), high=max(wider.high, 0))

    def answer_margin(self, metric: str, first: Answers, second: Answers) -> float:
        if not (first.verdicts and second.verdicts) or (first.fixed and second.fixed):
            return 0.0
        return answer_margin(first.losses(metric), second.losses(metric), self.pair_alpha)

    def run_margin(self, first: Answers, second: Answers) -> float | None:
        return run_margin("f1", first.counts, second.counts, self.pair_alpha)

    def on_rows(self, metric: str, first: Answers, second: Answers) -> Metric:
        """The difference, if each would give the same answers again."""
        a, b = first.counts, second.counts
        value = lead(metric, a, b)
        if a.cells and b.cells:
            alphas = ALPHA / 2 / self.predictors, self.pair_alpha / 2
            low, high = difference_ends(metric, a.cells, b.cells, self.interval, *alphas)
            # With no sampling error, the ends differ from the estimate by rounding alone.
            low, high = (value, value) if math.isclose(low, high, abs_tol=ROUNDING) else (low, high)
        elif metric == "recall" or not (a.is_estimated or b.is_estimated):
            low, high = lead(metric, a.worst, b.best), lead(metric, a.best, b.worst)
        else:
            low, high = self.least_lead(metric, first, second), -self.least_lead(metric, second, first)
        return Metric(value, min(low, value), max(high, value))

    def least_lead(self, metric: str, first: Answers, second: Answers) -> float:
        """The least difference that each one's own bounds and the bound on the first's excess allow."""
        a, b = first.counts, second.counts
        own_a, own_b = self._own_bounds(a), self._own_bounds(b)
        if (first, second) not in self._excesses:  # Precision and F1 share it.
            self._excesses[first, second] = self._excess(first, second)
        return least_difference(metric, a.worst, b.best, own_a, own_b, self._excesses[first, second])

    @property
    def pair_alpha(self) -> float:
        return ALPHA / (self.pairs or math.comb(self.predictors, 2))

    @property
    def _own_share(self) -> float:
        if not self.known:
            return _OWN_SHARE
        alone = self.predictors - self.known == 1
        return _OWN_SHARE_AGAINST_KNOWN if alone else (_OWN_SHARE + _OWN_SHARE_AGAINST_KNOWN) / 2

    @property
    def upper_share(self) -> float:
        return _UPPER_SHARE_AGAINST_KNOWN if self.known else UPPER_SHARE

    @property
    def own_alpha(self) -> float:
        """For the bounds of each predictor whose figures are not known."""
        return self._own_share * ALPHA / (self.predictors - self.known)

    @property
    def excess_alpha(self) -> float:
        """For each direction of each pair that holds such a predictor."""
        every = math.perm(self.predictors, 2) - math.perm(self.known, 2)
        return (1 - self._own_share) * ALPHA / (2 * self.pairs if self.pairs else every)

    def _own_bounds(self, counts: Counts) -> Bounds:
        if (key := (self.interval, self.own_alpha, self.upper_share)) not in counts.bounded:
            counts.bounded[key] = false_positive_bounds(counts, *key[:2], by_run=True, upper_share=key[2])
        return counts.bounded[key]

    def _excess(self, first: Answers, second: Answers) -> float:
        """An upper bound on the first's false positives per true positive, less the second's.

        That is the population total of a value y that is near zero wherever the two agree. For any bet λ
        that keeps its factors positive, Π(1 − λ·w·y) over the sample has expectation at most
        (1 − λ·total / n)ⁿ, so by Markov's inequality a mixture of bets rules out any total that it beats
        1 / alpha times over.
        """
        counts, rival, alpha = first.counts, second.counts, self.excess_alpha * first.counts.alpha_share
        costs, rival_costs = counts.worst.false_positive_costs, rival.best.false_positive_costs
        if not costs.any():
            return math.inf
        if self.interval == ANYTIME and counts.trail and rival.trail:
            return float(counts.trail.excess(costs, rival.trail, rival_costs, alpha)[0])
        value = first.most_costs - second.least_costs
        sampled = counts.partial[self.stratum]
        census = value[~sampled] @ self.cases[~sampled]
        weighted, cases = (value * counts.weight[self.stratum])[sampled], self.cases[sampled]
        n = cases.sum()

        # The bold bet suits predictors that seldom disagree, the timid one those that often do.
        cost = costs.sum()
        bold = 0.9 / cost
        timid = min(bold, 2 * math.sqrt(-math.log(alpha) / n) / max(cost, rival_costs.sum()))
        bets = bold * (timid / bold) ** _BET_STEPS / counts.weight.max()
        winnings = np.log1p(-bets[:, None] * weighted) @ cases
        greatest = cost * counts.population[counts.partial].sum()
        return census + least_ruled_out(bets.tolist(), winnings.tolist(), float(n), alpha, float(greatest))


def least_ruled_out(bets: list[float], winnings: list[float], n: float, alpha: float, total: float) -> float:
    """The least total that a mixture of the bets beats 1 / alpha times over, or infinity if `total` is not.

    The logarithm of the mixture rises and is convex, so each step of Newton's method stays above the root.
    """
    found = math.inf
    while True:
        logs = [won - n * math.log1p(-bet * total / n) for bet, won in zip(bets, winnings, strict=True)]
        top = max(logs)
        parts = [math.exp(each - top) for each in logs]
        evidence = top + math.log(sum(parts) * alpha / len(bets))
        if total >= found or evidence <= 0:
            return total if found < math.inf else found
        slope = sum(part * bet / (1 - bet * total / n) for bet, part in zip(bets, parts, strict=True))
        found, total = total, total - evidence * sum(parts) / slope


def lead(metric: str, first: Counts, second: Counts) -> float:
    if metric == "recall":
        return (first.figures["found"] - second.figures["found"]) / max(first.illicit, 1)
    return first.figures[metric] - second.figures[metric]


def leader(gap: Metric) -> int:
    """1 if the first is established as higher, −1 if the second is, or else 0."""
    return int(gap.low > ROUNDING) - int(gap.high < -ROUNDING)


def least_difference(
    metric: str, first: Counts, second: Counts, own_first: Bounds, own_second: Bounds, excess: float
) -> float:
    """The first's least lead, with false positives within each one's own bounds and within `excess`."""
    costs, rival_costs = first.false_positive_costs, second.false_positive_costs
    # Cut the range of the second's false positives per true positive into slices, each at its worst.
    last = rival_costs @ own_second.high
    start = min(max(costs @ own_first.low - excess, rival_costs @ own_second.low), last)
    edges = start + (last - start) * _SLICES
    worst = first.curve(metric).least(own_first, costs, edges[1:] + excess)
    best = second.curve(metric).most(own_second, rival_costs, edges[:-1])
    return float((worst - best).min())

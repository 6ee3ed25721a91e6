"""The default interval, which holds for any fixed predictions. See docs/methods/intervals.md."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from aml_compact_pipeline.estimation.counts import Bounds, Counts
from aml_compact_pipeline.estimation.envelope import envelope_bounds

# The share of alpha that the upper bound takes. A good predictor's interval is wide because false positives
# may hide in unsampled rows, and only that bound answers for those.
UPPER_SHARE = 0.86
_BETS = 5
# Chernoff's parameter, times the largest weight. Any value gives a valid bound, and the best one is kept.
_TILTS = np.geomspace(2e-3, 30, 56)


def guaranteed_bounds(
    counts: Counts, alpha: float, *, by_run: bool = False, upper_share: float = UPPER_SHARE
) -> Bounds:
    """Bound the false positives from below in each run, and from above on average over runs or `by_run`."""
    population, sampled = counts.population[counts.partial], counts.sampled[counts.partial]
    if _exact_is_narrower(population, sampled, counts.runs, alpha):
        return envelope_bounds(counts, alpha)
    chernoff = _chernoff(tuple(population.tolist()), tuple(sampled.tolist()))
    census, rows = counts.census_false_positives, population.sum()
    estimated = counts.false_positives - census
    seen = counts.flagged.sum(axis=1)
    possible = seen + rows - sampled.sum()

    # A lower bound on the flagged rows is an upper bound on the others.
    tail = (1 - upper_share) / 2 * alpha / counts.runs
    low = np.maximum(rows - chernoff.upper(rows - estimated, tail), _lower_by_betting(counts, tail))
    low = np.clip(census + low, seen, possible)
    if by_run or counts.runs == 1:
        high = census + chernoff.upper(estimated, upper_share * alpha / counts.runs)
        return Bounds(low, np.minimum(high, possible))
    mean_high = census.mean() + chernoff.upper(estimated.mean(keepdims=True), upper_share * alpha)[0]
    return Bounds(low, possible, mean_high)


def _lower_by_betting(counts: Counts, alpha: float) -> np.ndarray:
    """Credit many hits in well-sampled strata, which the weighted sum cannot tell from a few lucky ones.

    For any bet λ > 0, Π(1 + λw) over the flagged cases has expectation at most (1 + λ·total / n)ⁿ.
    """
    weight, n = counts.weight[counts.partial], counts.sampled[counts.partial].sum()
    bets = 0.6 / weight.max() * (5 * weight.max() / weight.min()) ** np.linspace(0, 1, _BETS)
    winnings = counts.flagged[:, counts.partial] @ np.log1p(weight[:, None] * bets)
    return (n / bets * np.expm1((winnings + math.log(alpha / _BETS)) / n)).max(axis=1)


def _exact_is_narrower(population: np.ndarray, sampled: np.ndarray, runs: int, alpha: float) -> bool:
    """Whether exact bounds by stratum beat Chernoff's, as they do for few or heavily sampled strata.

    The choice rests on the design alone. One that looked at the answers would void the guarantee.
    """
    if not len(population):
        return True
    variance = population * (population / sampled)
    quantile = -NormalDist().inv_cdf(alpha / (2 * runs * len(population)))
    exact = quantile * np.sqrt(variance * (1 - sampled / population)).sum()
    return bool(exact < math.sqrt(2 * math.log(2 / alpha) * variance.sum()))


class _Chernoff:
    """The largest population total that Chernoff's bound cannot rule out, however it is spread over strata.

    With rate p, weight w and n cases in a stratum, and q = 1 − exp(−λw), a weighted sum as low as s has
    probability at most exp(λs − Σ n·drop), where drop = −log(1 − pq) (Hoeffding, 1963, theorems 1 and 4).
    The total Σ N·p is greatest for a given Σ n·drop when drop = clip(level − log(q / w), 0, λw) at one common
    level, and Σ n·drop is linear in that level between the knots at which a stratum starts or fills.
    """

    def __init__(self, population: np.ndarray, sampled: np.ndarray) -> None:
        weight = population / sampled
        self.population = population
        self.tilt = _TILTS / weight.max()
        self.full = self.tilt[:, None] * weight
        self.q = -np.expm1(-self.full)
        start = np.log(self.q / weight)
        knots = np.sort(np.hstack([start, start + self.full]))
        self.drops = np.clip(knots[:, :, None] - start[:, None], 0, self.full[:, None])
        self.spent = self.drops @ sampled

    def upper(self, estimates: np.ndarray, alpha: float) -> np.ndarray:
        allowed = estimates[:, None] * self.tilt - math.log(alpha)
        tilts = np.arange(len(self.tilt))
        after = np.minimum((self.spent <= allowed[:, :, None]).sum(axis=2), self.spent.shape[1] - 1)
        left, right = self.spent[tilts, after - 1], self.spent[tilts, after]
        along = np.minimum((allowed - left) / np.maximum(right - left, 1e-200), 1)[:, :, None]
        drop = (1 - along) * self.drops[tilts, after - 1] + along * self.drops[tilts, after]
        total = ((-np.expm1(-drop) / self.q) @ self.population).min(axis=1)
        # Rounding must not exclude a total that lies on the bound.
        return total * (1 + 1e-12)


@lru_cache(maxsize=64)
def _chernoff(population: tuple[float, ...], sampled: tuple[int, ...]) -> _Chernoff:
    return _Chernoff(np.array(population, float), np.array(sampled, float))

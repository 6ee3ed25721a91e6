"""All that an estimate needs to know of a predictor's answers: counts by stratum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Counts:
    """One predictor's runs on one draw. Benign strata go from the highest scores to the lowest."""

    population: np.ndarray
    """Rows in each benign stratum."""
    sampled: np.ndarray
    """Cases drawn from each."""
    flagged: np.ndarray
    """Of those, how many each run flagged: runs × strata."""
    true_positives: np.ndarray
    """Illicit rows that each run flagged."""
    illicit: int

    @property
    def runs(self) -> int:
        return len(self.true_positives)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.population / self.sampled

    @cached_property
    def partial(self) -> np.ndarray:
        """Which strata are not a census, and so have sampling error."""
        return self.sampled < self.population

    @cached_property
    def false_positives(self) -> np.ndarray:
        """Each run's Horvitz–Thompson total."""
        return (self.flagged * self.weight).sum(axis=1)

    @cached_property
    def census_false_positives(self) -> np.ndarray:
        return self.flagged[:, ~self.partial].sum(axis=1)

    def curve(self, metric: str) -> "Curve":
        """`precision` or `f1` as a function of the false positives, the one count that is not exact."""
        caught = self.true_positives.astype(float)
        return Curve(caught, caught) if metric == "precision" else Curve(2 * caught, caught + self.illicit)


@dataclass(frozen=True)
class Bounds:
    """What an interval method says of a predictor's false positives in the population, all at once."""

    low: np.ndarray
    high: np.ndarray
    """By run."""
    mean_high: float = np.inf
    """A bound on the mean over runs, where that says more than `high` does."""


@dataclass(frozen=True)
class Curve:
    """By run, a metric that equals `scale / (offset + false positives)`: falling and convex."""

    scale: np.ndarray
    offset: np.ndarray

    def by_run(self, false_positives: np.ndarray) -> np.ndarray:
        # A denominator below 1 means that nothing was flagged, and then the metric is zero.
        return self.scale / np.maximum(self.offset + false_positives, 1)

    def mean(self, false_positives: np.ndarray) -> float:
        return float(self.by_run(false_positives).mean())

    def least(self, bounds: Bounds, costs: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The least mean metric within `bounds` where costs · false positives ≤ total, for each total."""
        # At the optimum, offset + false positives = level · sqrt(scale / cost) for every run that is not at
        # one of its bounds. That is linear in the level between the levels at which some run meets a bound.
        live = self.scale > 0
        if not live.any():
            return np.zeros(len(totals))
        slope = np.sqrt(np.divide(self.scale, costs, out=np.zeros(len(costs)), where=live))
        levels = np.sort(((np.array([bounds.low, bounds.high]) + self.offset)[:, live] / slope[live]).ravel())

        def spread(level: np.ndarray) -> np.ndarray:
            return np.clip(level[:, None] * slope - self.offset, bounds.low, bounds.high)

        return self.by_run(spread(np.interp(totals, spread(levels) @ costs, levels))).mean(axis=1)

    def most(self, bounds: Bounds, costs: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """A bound on the greatest mean metric within `bounds` where costs · false positives ≥ total."""
        live = (costs > 0) & (bounds.high > bounds.low)
        top = self.mean(bounds.low)
        if not live.any():
            return np.full(len(totals), top)
        owed = totals - costs @ bounds.low
        if live.sum() == 1:
            added = owed[:, None] * live / costs[live]
            return self.by_run(np.clip(bounds.low + added, bounds.low, bounds.high)).mean(axis=1)
        # A convex curve lies under its chord, and along chords the best plan fills the flattest run first.
        room = (costs * (bounds.high - bounds.low))[live]
        fall = (self.by_run(bounds.low) - self.by_run(bounds.high))[live] / len(costs)
        order = np.argsort(fall / room)
        return top - np.interp(owed, np.r_[0, room[order].cumsum()], np.r_[0, fall[order].cumsum()])

"""All that an estimate needs to know of a predictor's answers: counts by stratum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aml_compact_pipeline.estimation.anytime import Trail
from aml_compact_pipeline.estimation.cells import LabelCells


@dataclass(frozen=True)
class Failures:
    """Cases whose requests failed. The predictor has an answer to each, and we do not know it."""

    benign: np.ndarray
    """Runs × strata."""
    illicit: np.ndarray
    """By run."""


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
    illicit: float
    """Illicit rows. With `cells` this is an estimate, and `true_positives` counts only cases."""
    failures: Failures | None = None
    """None of these is among the flagged."""
    known_false_positives: np.ndarray | None = None
    """By run, where the predictor has been scored on every row."""
    trail: Trail | None = None
    """The answers in their order, if the sample is sequential."""
    cells: LabelCells | None = None
    """The answers by case, if the illicit rows are sampled too."""
    alpha_share: float = 1
    """As in `Stratification`."""
    likely: np.ndarray | None = None
    """Estimates of the true and the false positives, 2 × runs, where a gate makes the counts mislead."""
    undecided: int = 0
    """How many of the `failures` are no failed requests, but flags on cases that may lie outside a gate."""

    @cached_property
    def bounded(self) -> "dict[tuple[str, float, float], Bounds]":
        """Its own bounds so far, which each of its pairs needs again."""
        return {}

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

    @property
    def is_estimated(self) -> bool:
        """Whether the false positives have sampling error, or with `cells` any total has."""
        if self.cells:
            strata = self.cells.strata
            return bool(
                ((strata.sampled < strata.population) & (strata.mixed | (not self.cells.known))).any()
            )
        return self.known_false_positives is None and bool(self.partial.any())

    @cached_property
    def false_positives(self) -> np.ndarray:
        """Each run's Horvitz–Thompson total. A failed case counts as the answered ones of its stratum do."""
        if self.likely is not None:
            return self.likely[1]
        if self.cells:
            return self.cells.rows(False, True)
        if self.known_false_positives is not None:
            return self.known_false_positives
        seen = (self.flagged * self.weight).sum(axis=1)
        if self.failures is None:
            return seen
        answered = self.sampled - self.failures.benign
        overall = seen / np.maximum(answered @ self.weight, 1)
        rate = np.where(answered > 0, self.flagged / np.maximum(answered, 1), overall[:, None])
        return seen + (rate * self.failures.benign) @ self.weight

    @cached_property
    def found(self) -> np.ndarray:
        """Each run's true positives. A failed case counts as the answered illicit ones do."""
        if self.likely is not None:
            return self.likely[0]
        if self.cells:
            return self.cells.rows(True, True)
        if self.failures is None:
            return self.true_positives
        return self.true_positives * self.illicit / np.maximum(self.illicit - self.failures.illicit, 1)

    @property
    def failed(self) -> int:
        return int(self.failures.benign.sum() + self.failures.illicit.sum()) if self.failures else 0

    @property
    def failed_requests(self) -> int:
        return self.failed - self.undecided

    @cached_property
    def worst(self) -> "Counts":
        """As if every failed case had been answered wrongly."""
        if self.failures is None:
            return self
        return replace(
            self, flagged=self.flagged + self.failures.benign, failures=None, trail=None, likely=None
        )

    @cached_property
    def best(self) -> "Counts":
        """As if every failed case had been answered rightly."""
        if self.failures is None:
            return self
        caught = self.true_positives + self.failures.illicit
        return replace(self, true_positives=caught, failures=None, trail=None, likely=None)

    @property
    def unweighted(self) -> "Counts":
        """As if the cases were the whole population."""
        illicit = int(self.cells.of_label(True).sum()) if self.cells else self.illicit
        return Counts(self.sampled, self.sampled, self.flagged, self.true_positives, illicit, self.failures)

    @cached_property
    def census_false_positives(self) -> np.ndarray:
        return self.flagged[:, ~self.partial].sum(axis=1)

    @cached_property
    def false_positive_costs(self) -> np.ndarray:
        """What one false positive of each run adds to the mean of false positives per true positive."""
        caught = self.true_positives
        return np.divide(1, self.runs * caught, out=np.zeros(self.runs), where=caught > 0)

    @cached_property
    def figures(self) -> dict[str, float]:
        """The means over runs of `precision`, `f1` and `found`."""
        curves = {name: self.curve(name).mean(self.false_positives) for name in ("precision", "f1")}
        return curves | {"found": float(self.found.mean())}

    def curve(self, metric: str) -> "Curve":
        """`precision` or `f1` as a function of the false positives, the one count that is not exact."""
        caught = self.found.astype(float)
        return Curve(caught, caught) if metric == "precision" else Curve(2 * caught, caught + self.illicit)


@dataclass(frozen=True)
class Bounds:
    """What an interval method says of a predictor's false positives in the population, all at once."""

    low: np.ndarray
    high: np.ndarray
    """By run."""
    mean_high: float = np.inf
    """A bound on the mean over runs, where that says more than `high` does."""

    def clip(self, false_positives: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(false_positives, self.low), self.high)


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
        if len(costs) == 1 and costs[0]:
            return self.by_run(bounds.clip(totals / costs))
        slope = np.sqrt(np.divide(self.scale, costs, out=np.zeros(len(costs)), where=live))
        levels = np.sort(((np.array([bounds.low, bounds.high]) + self.offset)[:, live] / slope[live]).ravel())

        def spread(level: np.ndarray) -> np.ndarray:
            return bounds.clip(level[:, None] * slope - self.offset)

        return self.by_run(spread(np.interp(totals, spread(levels) @ costs, levels))).mean(axis=1)

    def most(self, bounds: Bounds, costs: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """A bound on the greatest mean metric within `bounds` where costs · false positives ≥ total."""
        live = (costs > 0) & (bounds.high > bounds.low)
        top = self.mean(bounds.low)
        if not live.any():
            return np.full(len(totals), top)
        owed = totals - costs @ bounds.low
        if len(costs) == 1:
            return self.by_run(bounds.clip(bounds.low + owed / costs))
        if live.sum() == 1:
            added = owed[:, None] * live / costs[live]
            return self.by_run(bounds.clip(bounds.low + added)).mean(axis=1)
        # A convex curve lies under its chord, and along chords the best plan fills the flattest run first.
        room = (costs * (bounds.high - bounds.low))[live]
        fall = (self.by_run(bounds.low) - self.by_run(bounds.high))[live] / len(costs)
        order = np.argsort(fall / room)
        return top - np.interp(owed, np.r_[0, room[order].cumsum()], np.r_[0, fall[order].cumsum()])

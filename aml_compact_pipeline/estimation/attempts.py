"""Intervals for data like this, from resampling whole laundering attempts.

The transfers of one attempt are found or missed together, so the attempt is the unit that repeats.
docs/methods/other-data.md gives the method and its measured coverage.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric

FEWEST_ATTEMPTS = 10
"""With fewer, an interval's coverage is not known to be near 95%."""

_DRAWS, _SEED = 4000, 0


@dataclass(frozen=True)
class Spread:
    """How far below and above its value a figure may lie on other attempts."""

    below: float
    above: float

    def around(self, rows: Metric, *, additive: bool = False, floor: float = 0) -> Metric:
        """Widen the interval for these rows.

        Sampling the benign rows is independent of which attempts occurred, so the distances add in squares
        (Zou and Donner's MOVER). Where failed requests widened `rows`, they are no chance error, and
        `additive` adds the distances in full.
        """
        add = np.add if additive else np.hypot
        low = rows.value - add(rows.value - rows.low, self.below)
        high = rows.value + add(rows.high - rows.value, self.above)
        return Metric(rows.value, float(max(low, floor)), float(min(high, 1)))


@dataclass(frozen=True)
class AttemptGroups:
    """The illicit cases, by attempt. One with no known attempt is a group of its own."""

    codes: np.ndarray
    """By case, its group, or -1 if it is left out. Known attempts come first."""
    known: int

    @classmethod
    def of(cls, cases: pd.DataFrame) -> "AttemptGroups | None":
        """None if no illicit case has an `attempt`."""
        if "attempt" not in cases:
            return None
        illicit = (pd.to_numeric(cases["label"]) == 1).to_numpy()
        codes, names = pd.factorize(cases["attempt"].replace("", None).where(illicit), sort=True)
        lone = illicit & (codes < 0)
        codes[lone] = len(names) + np.arange(lone.sum())
        return cls(codes, len(names)) if len(names) else None

    def among(self, chosen: np.ndarray) -> "AttemptGroups":
        """The groups of the cases that a mask chooses."""
        return AttemptGroups(np.where(chosen, self.codes, -1), self.known)

    @property
    def attempts(self) -> int:
        return len(np.unique(self.codes[(self.codes >= 0) & (self.codes < self.known)]))

    @property
    def lone_cases(self) -> int:
        return int((self.codes >= self.known).sum())

    @property
    def too_few(self) -> bool:
        """Lone cases make up for attempts only where there is no attempt at all."""
        return (self.attempts or self.lone_cases) < FEWEST_ATTEMPTS

    def metrics(self, flags: np.ndarray, false_positives: float) -> dict[str, Spread]:
        """For precision, recall and F1. `flags` is runs × cases; `false_positives` is in the population."""
        columns = [np.ones(len(self.codes)), flags.mean(axis=0)]
        return self._spreads(columns, [false_positives], _metrics, worst=[1, 0], best=[1, 1])

    def differences(
        self, flags: np.ndarray, false_positives: float, other_flags: np.ndarray, other_false_positives: float
    ) -> dict[str, Spread]:
        """For the first predictor's precision, recall and F1 minus the other's, on the same attempts."""

        def gaps(totals: np.ndarray) -> dict[str, np.ndarray]:
            first, other = _metrics(totals[[0, 1, 3]]), _metrics(totals[[0, 2, 4]])
            return {name: first[name] - other[name] for name in first}

        columns = [np.ones(len(self.codes)), flags.mean(axis=0), other_flags.mean(axis=0)]
        false = [false_positives, other_false_positives]
        return self._spreads(columns, false, gaps, worst=[1, 0, 1], best=[1, 1, 0])

    def macro_f1(self, truth: np.ndarray, said: np.ndarray) -> Spread:
        """For the mean F1 over typologies. `truth` is by case and `said` is runs × cases."""
        kept = self.codes >= 0
        names = np.union1d(truth[kept], said[:, kept])
        true = truth == names[:, None]
        named = (said == names[:, None, None]).mean(axis=1)

        def mean_f1(totals: np.ndarray) -> dict[str, np.ndarray]:
            found, missed, false = np.split(totals, 3)
            return {"f1": f1_of_counts(found, missed, false).mean(axis=0)}

        shares, none = true[:, kept].mean(axis=1), np.zeros(len(names))
        columns = [*(true * named), *(true * (1 - named)), *(~true * named)]
        worst, best = [*none, *shares, *shares], [*shares, *none, *none]
        return self._spreads(columns, [], mean_f1, worst=worst, best=best)["f1"]

    def _spreads(
        self,
        columns: list[np.ndarray],
        false_positives: list[float],
        figures: Callable[[np.ndarray], Mapping[str, np.ndarray]],
        *,
        worst: list[float],
        best: list[float],
    ) -> dict[str, Spread]:
        """A Bayesian bootstrap, with one unseen attempt that goes wholly against each end.

        `figures` gets the totals of `columns` and then of `false_positives`. Without the unseen attempt, a
        predictor that found every attempt so far would get an interval of no width. With it, groups of one
        case give the Clopper–Pearson interval.
        """
        kept = self.codes >= 0
        by_group = pd.DataFrame(np.array(columns, float).T[kept]).groupby(self.codes[kept])
        sizes = by_group.size().to_numpy()
        # Equal groups share one draw, since a sum of exponential weights has a gamma distribution.
        kinds, repeats = np.unique(by_group.sum().to_numpy(), axis=0, return_counts=True)
        rng = np.random.default_rng(_SEED)
        totals = kinds.T @ rng.standard_gamma(repeats[:, None], (len(kinds), _DRAWS))
        false = rng.standard_gamma(np.array(false_positives)[:, None], (len(false_positives), _DRAWS))
        # The unseen attempt is as large as the one that a case belongs to, on average.
        unseen = rng.standard_exponential(_DRAWS) * (sizes @ sizes / sizes.sum())
        values = figures(np.r_[repeats @ kinds, false_positives])
        lows, highs = (figures(np.r_[totals + np.outer(end, unseen), false]) for end in (worst, best))
        return {
            name: Spread(
                below=max(float(value - np.quantile(lows[name], ALPHA / 2)), 0),
                above=max(float(np.quantile(highs[name], 1 - ALPHA / 2) - value), 0),
            )
            for name, value in values.items()
        }


def _metrics(totals: np.ndarray) -> dict[str, np.ndarray]:
    illicit, found, false = totals
    return {
        "precision": found / np.maximum(found + false, np.finfo(float).tiny),
        "recall": found / illicit,
        "f1": f1_of_counts(found, illicit - found, false),
    }

"""Intervals for other data like this, from resampling whole clusters. See docs/methods/other-data.md.

The transfers of one attempt are found or missed together, and a party's ordinary rows are flagged together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric

FEWEST_ATTEMPTS = 10
"""With fewer, an interval's coverage is not known to be near 95%."""

_PARTY_COLUMNS = ("party", "customer", "account")
_DRAWS, _SEED = 4000, 0
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Spread:
    """How far below and above its value a second source of chance may move a figure."""

    below: float
    above: float

    def around(self, rows: Metric, *, additive: bool = False, floor: float = 0, ceiling: float = 1) -> Metric:
        """Widen the interval for these rows.

        Independent errors add in squares (Zou and Donner's MOVER). Where failed requests or unknown labels
        widened `rows`, that is no chance error, and `additive` adds the distances in full.
        """
        add = np.add if additive else np.hypot
        low = rows.value - add(rows.value - rows.low, self.below)
        high = rows.value + add(rows.high - rows.value, self.above)
        return Metric(rows.value, float(max(low, floor)), float(min(high, ceiling)))


class Column(NamedTuple):
    """A count of rows of one label."""

    illicit: bool
    marks: np.ndarray
    """By case, from 0 to 1."""
    worst: float
    best: float
    """What each row of an unseen cluster adds, at the lower end of the figures and at the upper."""
    total: float | None = None
    """Where more is known of it than the weighted cases say."""


@dataclass(frozen=True)
class Clusters:
    """The illicit cases by attempt, or failing that by party, and the benign ones by party."""

    illicit: np.ndarray
    weights: np.ndarray
    codes: np.ndarray
    """By case, its cluster among those of its label, or -1 if it is left out. Known attempts come first."""
    known: int
    has_parties: bool

    @classmethod
    def of(cls, cases: pd.DataFrame, weights: np.ndarray) -> "Clusters | None":
        """None if the cases name neither attempts nor parties."""
        illicit = (pd.to_numeric(cases["label"]) == 1).to_numpy()

        def numbered(column: str, chosen: np.ndarray | bool = True) -> np.ndarray:
            names = cases[column].replace("", None) if column in cases else pd.Series(None, cases.index)
            return pd.factorize(names.where(np.broadcast_to(chosen, len(cases))))[0]

        parties = (codes for codes in map(numbered, _PARTY_COLUMNS) if codes.max() >= 0)
        party, attempt = next(parties, np.full(len(cases), -1)), numbered("attempt", illicit)
        if attempt.max() < 0:
            attempt = np.where(illicit, party, -1)
        if not (known := int(attempt.max()) + 1):
            return None
        # Cases with a blank party might all be one party's. Where none has a party, each stands alone.
        others = known + (party + 1 if party.max() >= 0 else np.arange(len(cases)))
        has_parties = bool((party[~illicit] >= 0).any())
        return cls(illicit, weights, np.where(attempt >= 0, attempt, others), known, has_parties)

    def among(self, chosen: np.ndarray) -> "Clusters":
        return replace(self, codes=np.where(chosen, self.codes, -1))

    @property
    def attempts(self) -> int:
        return len(np.unique(self.codes[(self.codes >= 0) & (self.codes < self.known)]))

    @property
    def lone_cases(self) -> int:
        return int((self.codes[self.illicit] >= self.known).sum())

    @property
    def too_few(self) -> bool:
        """Lone cases make up for attempts only where there is no attempt at all."""
        lone = np.unique(self.codes[self.illicit & (self.codes >= self.known)])
        return (self.attempts or len(lone)) < FEWEST_ATTEMPTS

    def metrics(self, *predictors: tuple[np.ndarray, float]) -> dict[str, Spread]:
        """For the figures of one predictor, or of the first less the second. Without parties, only recall.

        Each gives its flags, as runs × cases, and its false positives in the population.
        """
        columns = [Column(True, np.ones(len(self.codes)), 1, 1)]
        for second, (flags, false) in enumerate(predictors):
            marks = flags.mean(axis=0)
            columns.append(Column(True, marks, second, 1 - second))
            columns.append(Column(False, marks * self.has_parties, 1 - second, second, false))

        def figures(totals: np.ndarray) -> dict[str, np.ndarray]:
            illicit, found, false = totals[0], totals[1::2], totals[2::2]
            each = {"recall": found / illicit}
            if self.has_parties:
                each["precision"] = found / np.maximum(found + false, _TINY)
                each["f1"] = f1_of_counts(found, illicit - found, false)
            return {name: values[0] - values[1:].sum(axis=0) for name, values in each.items()}

        return self.spreads(columns, figures)

    def macro_f1(self, truth: np.ndarray, said: np.ndarray) -> Spread:
        """For the mean F1 over typologies. `truth` is by case and `said` is runs × cases."""
        kept = self.illicit & (self.codes >= 0)
        columns = []
        for name in np.union1d(truth[kept], said[:, kept]):
            true, named = truth == name, (said == name).mean(axis=0)
            share = true[kept].mean()
            columns.append(Column(True, true * named, 0, share))
            columns.append(Column(True, true * (1 - named), share, 0))
            columns.append(Column(True, ~true * named, share, 0))

        def mean_f1(totals: np.ndarray) -> dict[str, np.ndarray]:
            return {"f1": f1_of_counts(totals[::3], totals[1::3], totals[2::3]).mean(axis=0)}

        return self.spreads(columns, mean_f1)["f1"]

    def spreads(
        self, columns: Sequence[Column], figures: Callable[[np.ndarray], Mapping[str, np.ndarray]]
    ) -> dict[str, Spread]:
        """A Bayesian bootstrap, with one unseen cluster of each label that goes wholly against each end.

        `figures` gets the totals of the columns. Without the unseen cluster, a predictor that found every
        attempt so far would get no width. With it, clusters of one row give the Clopper–Pearson interval.
        """
        random = np.random.default_rng(_SEED)
        means, (totals, unseen) = np.zeros(len(columns)), np.zeros((2, len(columns), _DRAWS))
        for label in {column.illicit for column in columns}:
            own = [at for at, column in enumerate(columns) if column.illicit == label]
            means[own], totals[own], unseen[own] = self._resampled([columns[at] for at in own], random)
        ends = np.array([(column.worst, column.best) for column in columns]).T[:, :, None]
        lows, highs = (figures(totals + end * unseen) for end in ends)
        return {
            name: Spread(
                below=max(float(value - np.quantile(lows[name], ALPHA / 2)), 0),
                above=max(float(np.quantile(highs[name], 1 - ALPHA / 2) - value), 0),
            )
            for name, value in figures(means).items()
        }

    def _resampled(self, columns: list[Column], random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """For columns of one label: their totals, draws of those, and draws of the unseen cluster's size."""
        kept = (self.codes >= 0) & (self.illicit == columns[0].illicit)
        codes, weights = self.codes[kept], self.weights[kept]
        marks = np.array([column.marks[kept] for column in columns], float)

        def moments(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """By cluster, its marked rows and their square. A pair of cases has both their weights."""
            rows = np.bincount(codes, weights * marked)
            return rows, rows**2 - np.bincount(codes, weights * (weights - 1) * marked**2)

        (rows, squares), (all_rows, all_squares) = moments(marks.max(axis=0)), moments(np.ones(len(codes)))
        # The size of a marked row's cluster, on average, with one more row whose whole cluster is marked.
        typical = max(all_squares.sum() / max(all_rows.sum(), 1), 1)
        size = (squares.sum() + typical) / (rows.sum() + 1)
        live = rows > 0
        sums = np.array([np.bincount(codes, weights * each)[live] for each in marks])
        # A sampled cluster stands for `shape` like it. Equal ones share a draw, as gamma variables add up.
        kinds, repeats = np.unique([*sums, rows[live] ** 2 / squares[live]], axis=1, return_counts=True)
        shape, seen = kinds[-1], sums.sum(axis=1)
        draws = kinds[:-1] / shape @ random.standard_gamma((repeats * shape)[:, None], (len(shape), _DRAWS))
        means = np.array(
            [s if each.total is None else each.total for each, s in zip(columns, seen, strict=True)]
        )
        draws *= np.minimum(means / np.maximum(seen, _TINY**0.5), 1)[:, None]
        draws += random.gamma(np.maximum(means - seen, 0)[:, None] / size, size, draws.shape)
        # Few missed attempts may all be small by luck, and the next one may be like any attempt.
        return means, draws, random.exponential(max(size, typical * columns[0].illicit), _DRAWS)

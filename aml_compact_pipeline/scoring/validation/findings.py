"""Counts and shares of the population, each with an interval for these rows and for others like them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.estimation import ALPHA, Clusters, Column, Metric, Rows
from aml_compact_pipeline.scoring.tally import Tally


@dataclass(frozen=True)
class Finding(Metric):
    """A figure for these rows."""

    alike: Metric | None
    """For the long run of periods like these. None where the cases do not say which rows go together."""
    partial: bool | None = None
    """True where `value` leaves out so many rows of unknown outcome that only the intervals are shown."""


class Cell(NamedTuple):
    """The rows of one kind that a predictor flags, or that it leaves unflagged."""

    flagged: bool
    rows: Rows
    among: np.ndarray
    """By case."""


@dataclass(frozen=True)
class Measurer:
    """Findings for one predictor's answers on a group of cases."""

    tally: Tally
    chosen: np.ndarray

    def rows(self, cell: Cell, alpha: float = ALPHA) -> Metric:
        """The mean over runs. A failed request may lie in any cell."""
        return self.tally.total(cell.flagged, cell.rows, self.chosen & cell.among, alpha)

    def share(self, yes: Cell, no: Cell) -> Finding | None:
        """The first cell's share of both. None where neither holds a case."""
        a, b = self.rows(yes, ALPHA / 2), self.rows(no, ALPHA / 2)
        if not a.value + b.value:
            return None
        pairs = (a.value, b.value), (a.low, b.high), (a.high, b.low)
        rows = Metric(*(part / (part + rest) if part else 0.0 for part, rest in pairs))
        return self.as_share(rows, np.sum(pairs, axis=1), yes, no)

    def as_share(self, rows: Metric, whole: np.ndarray | float, yes: Cell, no: Cell) -> Finding:
        """For the first cell's share of the `whole` rows in both, which may be given for each end too."""
        columns = [
            [self._column(yes, 0, 1, share * total), self._column(no, 1, 0, (1 - share) * total)]
            for share, total in zip((rows.value, rows.low, rows.high), np.broadcast_to(whole, 3), strict=True)
        ]
        return self._finding(
            rows, columns, lambda totals: totals[0] / np.maximum(totals.sum(axis=0), 1e-9), 1
        )

    def as_rate(self, rows: Metric, periods: int, cell: Cell) -> Finding:
        """For a count in each period."""
        illicit = [self._column(cell._replace(rows="illicit"), 0, 1)] if cell.rows == "all" else []
        seen = sum((each.marks * self.tally.sample.illicit) @ self.tally.sample.weights for each in illicit)
        totals = rows.value, rows.low, rows.high
        columns = [[*illicit, self._column(cell, 0, 1, max(total - seen, 0))] for total in totals]
        each = Metric(*(total / periods for total in totals))
        return self._finding(each, columns, lambda totals: totals.sum(axis=0) / periods, np.inf)

    @cached_property
    def _clusters(self) -> Clusters | None:
        return Clusters.of(self.tally.cases, self.tally.sample.weights)

    @cached_property
    def _flagged(self) -> np.ndarray:
        return self.tally.expected_among(self.chosen).mean(axis=0)

    def _column(self, cell: Cell, worst: int, best: int, total: float | None = None) -> Column:
        marks = (self._flagged if cell.flagged else 1 - self._flagged) * (self.chosen & cell.among)
        return Column(cell.rows == "illicit", marks, worst, best, total)

    def _finding(
        self,
        rows: Metric,
        columns: list[list[Column]],
        figure: Callable[[np.ndarray], np.ndarray],
        most: float,
    ) -> Finding:
        """`columns` are for the value and both ends. Unknown rows vary too, and only the ends hold them."""
        clusters, alike = self._clusters, None
        if clusters and (clusters.has_parties or all(column.illicit for column in columns[0])):
            unknown = bool(self.tally.failed[:, self.chosen].any() or self.tally.sample.unknown)
            spreads = [
                clusters.among(self.chosen).spreads(each, lambda totals: {"": figure(totals)})[""]
                for each in (columns[1:] if unknown and rows.low < rows.high else columns[:1])
            ]
            alike = replace(spreads[0], above=spreads[-1].above).around(rows, additive=unknown, ceiling=most)
        return Finding(rows.value, rows.low, rows.high, alike)

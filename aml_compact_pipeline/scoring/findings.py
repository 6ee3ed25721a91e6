"""Counts and shares of the population, each with an interval for these rows and for others like them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from aml_compact_pipeline.estimation import ALPHA, Metric, Rows
from aml_compact_pipeline.scoring.tally import Tally


@dataclass(frozen=True)
class Finding(Metric):
    """A figure for these rows."""

    alike: Metric
    """For the long run of periods like these, in which the rows themselves are a sample."""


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
        return self.as_share(rows, a.value + b.value, yes.among, yes.rows)

    def as_share(self, rows: Metric, whole: float, among: np.ndarray, kind: Rows) -> Finding:
        """For a share of `whole` rows, with Clopper and Pearson's interval as the spread between periods."""
        n = whole / self._clumping(among, kind)
        x = rows.value * n
        low = betaincinv(x, n - x + 1, ALPHA / 2) if x > 0 else 0
        high = betaincinv(x + 1, n - x, 1 - ALPHA / 2) if x < n else 1
        return self._finding(rows, low, high, most=1)

    def as_rate(self, rows: Metric, periods: int, cell: Cell) -> Finding:
        """For a count in each period, with Garwood's interval for a Poisson mean as the spread."""
        clump = self._clumping(cell.among, "benign" if cell.rows == "benign" else "illicit")
        if cell.rows == "all" and rows.value:
            # Only the illicit part of the count comes in attempts.
            clump = 1 + (clump - 1) * min(self._estimate(cell._replace(rows="illicit")) / rows.value, 1)
        low = gammaincinv(rows.value / clump, ALPHA / 2) if rows.value else 0
        high = gammaincinv(rows.value / clump + 1, 1 - ALPHA / 2)
        each = Metric(rows.value / periods, rows.low / periods, rows.high / periods)
        return self._finding(each, low * clump / periods, high * clump / periods, most=np.inf)

    def _cases(self, cell: Cell) -> np.ndarray:
        of_kind = cell.rows == "all" or self.tally.sample.illicit == (cell.rows == "illicit")
        return self.chosen & cell.among & of_kind

    def _estimate(self, cell: Cell) -> float:
        among = self._cases(cell)
        expected = self.tally.expected_among(among).mean(axis=0)
        return float((expected if cell.flagged else 1 - expected)[among] @ self.tally.sample.weights[among])

    def _clumping(self, among: np.ndarray, kind: Rows) -> float:
        """Kish's design effect, if the illicit cases of an attempt were all found or all missed."""
        cases = self.tally.cases
        if kind != "illicit" or "attempt" not in cases:
            return 1
        own = self.chosen & among & self.tally.sample.illicit
        weights = self.tally.sample.weights[own]
        codes, _ = pd.factorize(cases["attempt"][own].replace("", None))
        known = weights[codes >= 0]
        # A sample holds a pair of rows more rarely than one row, so a pair has the product of their weights.
        pairs = np.sum(np.bincount(codes[codes >= 0], known) ** 2) - known @ known
        return float(1 + pairs / weights.sum()) if own.any() else 1

    def _finding(self, rows: Metric, low: float, high: float, most: float) -> Finding:
        # Independent errors add in squares, as in `attempts.Spread`. What is unknown is no chance error.
        add = np.add if self.tally.failed[:, self.chosen].any() or self.tally.sample.unknown else np.hypot
        below = add(rows.value - rows.low, max(rows.value - low, 0))
        above = add(rows.high - rows.value, max(high - rows.value, 0))
        alike = Metric(rows.value, float(max(rows.value - below, 0)), float(min(rows.value + above, most)))
        return Finding(rows.value, rows.low, rows.high, alike)

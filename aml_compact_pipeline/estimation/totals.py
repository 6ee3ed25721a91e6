"""How many rows of the population have some mark, and what share, with intervals under any design."""

from typing import Literal

import numpy as np

from aml_compact_pipeline.estimation.bounds import false_positive_bounds
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.sampled_illicit import Marked, bound_together

Rows = Literal["all", "illicit", "benign"]


def total(
    sample: Sample,
    marks: np.ndarray,
    possible: np.ndarray | None = None,
    rows: Rows = "all",
    reviewed: bool = True,
    alpha: float = ALPHA,
) -> Metric:
    """The marked rows, from `marks` by case. `possible` adds the cases that may be marked too.

    Only `rows` of that label are counted, and those under review only if `reviewed`. Leaving out strata where
    the mark cannot occur narrows the interval. The estimate counts the cases that are surely marked.
    """
    strata = sample.stratification
    where = _where(sample, rows, reviewed)
    chosen = where[strata.codes] & (True if rows == "all" else sample.illicit == (rows == "illicit"))
    surely = marks & chosen
    possibly = surely if possible is None else (marks | possible) & chosen
    if sample.schedule and rows != "illicit":
        counts = sample.counts(surely[None], (possibly & ~surely)[None])
        bounds = false_positive_bounds(counts, sample.interval(None), alpha)
        low, high = bounds.low + counts.worst.found, bounds.high + counts.best.found
    else:
        (bounds,) = bound_together(strata, [Marked(surely[None], possibly[None], where)], "guaranteed", alpha)
        low, high = bounds.low, bounds.high
    value = float(strata.tally(surely[None])[0] @ (strata.population / np.maximum(strata.sampled, 1)))
    return Metric(value, min(value, float(low[0])), max(value, float(high[0])))


def share(
    sample: Sample,
    yes: np.ndarray,
    no: np.ndarray,
    yes_possible: np.ndarray | None = None,
    no_possible: np.ndarray | None = None,
    rows: Rows = "all",
    reviewed: bool = True,
    alpha: float = ALPHA,
) -> Metric:
    """`yes` over `yes` and `no`, each as in `total`. It is 0 where there are neither."""
    a, b = (
        total(sample, marks, possible, rows, reviewed, alpha / 2)
        for marks, possible in ((yes, yes_possible), (no, no_possible))
    )
    pairs = (a.value, b.value), (a.low, b.high), (a.high, b.low)
    return Metric(*(part / (part + rest) if part else 0.0 for part, rest in pairs))


def _where(sample: Sample, rows: Rows, reviewed: bool) -> np.ndarray:
    strata = sample.stratification
    holding = np.ones(len(strata.mixed), bool) if rows == "all" else strata.holding(rows == "illicit")
    return holding & (reviewed | ~strata.mixed)

"""How many rows of the population have some label and answer, with an interval under any design."""

from typing import Literal

from aml_compact_pipeline.estimation.cells import LabelCells
from aml_compact_pipeline.estimation.guaranteed import UPPER_SHARE
from aml_compact_pipeline.estimation.intervals import ALPHA, Metric, choose_interval
from aml_compact_pipeline.estimation.marked import bound_together

Rows = Literal["all", "illicit", "benign"]


def total(cells: LabelCells, rows: Rows, flagged: bool | None, alpha: float = ALPHA) -> Metric:
    """The rows of that kind that are flagged or left, or with None all of them. The mean over runs."""
    label, strata = None if rows == "all" else rows == "illicit", cells.strata
    interval = choose_interval(None, strata.schedule is not None)
    (bounds,) = bound_together(strata, [cells.marked(label, flagged)], [UPPER_SHARE], interval, alpha)
    value, low, high = (float(each.mean()) for each in (cells.rows(label, flagged), bounds.low, bounds.high))
    # With no sampling error, the ends differ from the estimate by rounding alone.
    return Metric(low, low, low) if low == high else Metric(value, min(low, value), max(high, value))

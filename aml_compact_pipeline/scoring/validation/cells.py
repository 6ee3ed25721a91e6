"""How a committee's figures are written in a table."""

from math import isnan

from aml_compact_pipeline.core.display import NOTHING, percent
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.scoring.validation.findings import Finding


def number(name: str, value: float) -> str:
    """A count or a share, by the name of its figure or limit."""
    if isnan(value) or not name.endswith("per_period"):
        return percent(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def span(name: str, interval: Metric | None) -> str:
    if interval is None:
        return NOTHING
    if interval.low == interval.high:
        return "counted"
    return f"{number(name, interval.low)} to {number(name, interval.high)}"


def brief(name: str, finding: Finding | None) -> str:
    """With the interval for the long run."""
    if finding is None:
        return NOTHING
    if finding.partial:
        return span(name, finding.alike or finding)
    return number(name, finding.value) + (f" ({span(name, finding.alike)})" if finding.alike else "")


def counted(rows: Metric) -> str:
    """A number of these rows, or the least and the most that it may be."""
    return " to ".join(dict.fromkeys(f"{each:,.0f}" for each in (rows.low, rows.high)))

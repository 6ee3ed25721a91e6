"""Which graph features are computed."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from aml_compact_pipeline.core.settings import Section


def _ascending(values: tuple) -> tuple:
    if list(values) != sorted(set(values)):
        raise ValueError("must be in ascending order, with no value twice")
    return values


Hours = Annotated[float, Field(gt=0, le=100_000)]
Bins = Annotated[
    tuple[Annotated[int, Field(ge=2, le=1_000_000)], ...],
    Field(min_length=1, max_length=32),
    AfterValidator(_ascending),
]


class FeatureSettings(Section):
    feature_set: Literal["paper", "extended"] = "extended"
    """The `paper`'s 73 graph features, or those and the `extended` ones, which look further back."""
    fan_hours: Hours = 24.0
    """The window of fan-in, fan-out, degree-in and degree-out."""
    fan_bins: Bins = (2, 3)
    """The smallest fan or degree in each column. The last column has no upper limit."""
    scatter_gather_hours: Hours = 6.0
    """The window of scatter-gather patterns."""
    scatter_gather_bins: Bins = (2, 3)
    """The fewest intermediaries in each scatter-gather column."""
    cycle_hours: Hours = 24.0
    """The window of simple and temporal cycles."""
    temporal_cycle_bins: Bins = (2, 3)
    """The shortest temporal cycle in each column."""
    cycle_length: int = Field(10, ge=2, le=32)
    """The longest simple cycle that is counted. Each length from 2 has a column."""
    cycle_budget: int = Field(200_000, ge=1, le=10_000_000)
    """The steps that one search for a transfer's cycles may take. Past it, longer cycles go uncounted."""
    statistics_hours: Hours = 24.0
    """The window of the vertex statistics."""
    extended_hours: Annotated[
        tuple[Hours, ...], Field(min_length=1, max_length=8), AfterValidator(_ascending)
    ] = (96.0, 192.0)
    """The windows of the extended features."""
    units_per_dollar: dict[str, Annotated[float, Field(ge=1e-6, le=1e12)]] = Field(default_factory=dict)
    """Fixed rates by currency name for the extended features, beside or in place of AMLworld's."""
    slice_rows: int = Field(1_000_000, ge=1)
    """About how many rows one slice, of time or of parties, works on. It changes no feature."""


PAPER = {"feature_set": "paper"}

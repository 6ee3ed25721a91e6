"""How a diagnosis is put into figures and words, in the terminal and in the report alike."""

from collections.abc import Callable, Mapping
from typing import Any

from aml_compact_pipeline.scoring import percent

NOTHING = "–"

OVERLAP = {
    "both_right": "Both right",
    "only_model_right": "Only the model right",
    "only_reference_right": "Only the {reference} right",
    "both_wrong": "Both wrong",
    "failed": "The request failed",
}
CONCENTRATION = {
    "all_flags": "All flags, weighted",
    "illicit_flags": "Flags on illicit cases",
    "truth": "The truth",
}


def rate(fraction: float | None) -> str:
    return NOTHING if fraction is None else percent(fraction)


def either_way(row: Mapping[str, Any], key: str, show: Callable[[float | None], str] = rate) -> str:
    """A figure, or its range where failed requests could move it."""
    return " to ".join(map(show, row["either_way"].get(key, [row[key]])))


def count(value: float) -> str:
    """A mean over runs keeps a decimal while it is small."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

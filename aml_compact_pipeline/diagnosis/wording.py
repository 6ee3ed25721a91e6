"""How a diagnosis is put into figures and words, in the terminal and in the report alike."""

from aml_compact_pipeline.scoring import percent

NOTHING = "–"

OVERLAP = {
    "both_right": "Both right",
    "only_model_right": "Only the model right",
    "only_reference_right": "Only the {reference} right",
    "both_wrong": "Both wrong",
}
CONCENTRATION = {
    "all_flags": "All flags, weighted",
    "illicit_flags": "Flags on illicit cases",
    "truth": "The truth",
}


def rate(fraction: float | None) -> str:
    return NOTHING if fraction is None else percent(fraction)


def count(value: float) -> str:
    """A mean over runs keeps a decimal while it is small."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

"""How estimates are put into figures and words."""

import math
from typing import Any

CENSUS_NOTE = "Every case has weight 1: the figures are exact for these cases and estimate no population."
SIMULATED_NOTE = "The data is simulated. These figures say nothing of real transactions."
BANDED_NOTE = (
    "The banded design often lowers a good predictor's error, but widens an interval that assumes nothing: "
    "most of this width is false positives that could hide in unsampled rows. See --interval model."
)


def places(*fractions: float) -> int:
    """Decimal places of a percentage that keep three digits of the largest of `fractions`."""
    largest = max(map(abs, fractions))
    return min(6, max(1, -math.floor(math.log10(largest)))) if largest else 1


def percent(fraction: float) -> str:
    return f"{100 * fraction:.{places(fraction)}f}%"


def ends(metric: dict[str, float]) -> str:
    """A metric's interval, in percent."""
    if metric["low"] == metric["high"]:
        return "exact"
    return f"{percent(metric['low'])} to {percent(metric['high'])}"


def points(fraction: float) -> str:
    """A difference, in signed percentage points."""
    return f"{100 * fraction:+.{places(fraction)}f}"


def point_ends(metric: dict[str, float]) -> str:
    return (
        "exact" if metric["low"] == metric["high"] else f"{points(metric['low'])} to {points(metric['high'])}"
    )


def margin_points(margin: float | None) -> str:
    """A run margin. With few runs, Welch's interval can be wider than any difference in F1."""
    if margin is None:
        return "n/a"
    return "over ±100" if margin > 1 else "±" + points(margin)[1:]


def provenance(result: dict[str, Any]) -> str:
    """The line that names a result's cases, design and interval."""
    source = (
        f"{result['dataset']} version {result['version']}" if result.get("version") else "A table of cases"
    )
    rows = "" if result["design"] == "census" else f" for {result['population']:,} rows"
    return (
        f"{source}{' (simulated)' if result.get('simulated') else ''}: {result['cases']:,} cases{rows}, "
        f"{result['design']} design, {result['interval']} interval ({result['confidence']:.0%})"
    )


def caveats(result: dict[str, Any]) -> list[str]:
    """What must be printed with any figure of `result`."""
    notes = [
        result["assumption"],
        result["design"] == "census" and CENSUS_NOTE,
        result.get("simulated") and SIMULATED_NOTE,
    ]
    return [note for note in notes if note]


def established_word(difference: dict[str, Any]) -> str:
    """`yes`, `no`, or `these runs` for a difference that new runs could reverse."""
    if not difference["established"]:
        return "no"
    return "these runs" if (difference["run_margin"] or 0) >= difference["f1"]["value"] else "yes"


def difference_statement(difference: dict[str, Any]) -> str:
    first, second, f1 = difference["first"], difference["second"], difference["f1"]
    if not difference["established"]:
        if f1["low"] == f1["high"]:
            return f"{first} and {second} have the same F1."
        return f"No difference in F1 between {first} and {second} is established."
    if established_word(difference) == "these runs":
        return (
            f"{first} has a higher F1 than {second} in these runs, "
            "but runs vary so much that new ones could reverse it."
        )
    return f"{first} has a higher F1 than {second}."

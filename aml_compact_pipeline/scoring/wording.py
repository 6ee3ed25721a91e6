"""How estimates are put into figures and words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from aml_compact_pipeline.core.display import NOTHING, percent, places
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.sampling import design_named

MODEL = "model"
"""The kind of a user's own predictor."""
EVERYTHING = "flag everything"
READER = "reader"
UNNAMED = "This predictor"
OWN = ""
"""The name of a predictor in a contest with baselines, any of which may have its real name."""
NO_BEST = "No predictor is established as the best."
ALONE, BEHIND = "Alone", "Behind the gate"
"""The two questions."""
ALONE_MEANING = f"{ALONE}, a predictor judges every row."
FLAG_ALL, BOOSTERS, OWN_SCORES = "flag all behind the gate", "the boosters", "your own scores"

CENSUS_NOTE = "Every case has weight 1: the figures are exact for these answers and estimate no population."
SIMULATED_NOTE = "The data is simulated. These figures say nothing of real transactions."


def ends(metric: Metric, failed: int = 0) -> str:
    """A metric's interval, in percent. Beside `failed` requests, even one of no width is not called exact."""
    return (
        "exact"
        if metric.low == metric.high and not failed
        else f"{percent(metric.low)} to {percent(metric.high)}"
    )


def points(fraction: float) -> str:
    """A difference, in signed percentage points."""
    return NOTHING if math.isnan(fraction) else f"{100 * fraction:+.{places(fraction)}f}"


def point_ends(metric: Metric, failed: int = 0) -> str:
    return (
        "exact"
        if metric.low == metric.high and not failed
        else f"{points(metric.low)} to {points(metric.high)}"
    )


def money(amount: float) -> str:
    """In the unit that the prices were given in, with three digits or two decimals."""
    return f"{amount:,.{max(2, places(amount) + 2) if 0 < amount < 0.1 else 2}f}"


def listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]


def some_of(names: Sequence[str], word: str = "and") -> str:
    """As `listed`, but of many names only the first few."""
    return listed([*names[:4], f"{len(names) - 4} others"] if len(names) > 6 else names, word)


def led_by(question: str, sentence: str) -> str:
    """The sentence, after the words for the question that it answers, if there are any."""
    lower = sentence.startswith((UNNAMED, NO_BEST))
    return (
        f"{question}, {sentence[0].lower() + sentence[1:] if lower else sentence}" if question else sentence
    )


def provenance(result: Mapping[str, Any]) -> str:
    """The line that names a result's cases, design and interval."""
    source = (
        f"{result['dataset']} version {result['version']}" if result.get("version") else "A table of cases"
    )
    source += "" if result.get("split") in (None, "test") else f", {result['split']} split"
    counts = result.get("labelling")
    rows = f" for {result['population']:,} rows" * design_named(result["design"]).weighted
    if rows and counts and counts.unlabelled:
        unknown = f"rows and {counts.unlabelled:,} of unknown outcome"
        rows = rows.replace("rows", "labelled rows" if counts.only_labelled else unknown)
    return (
        f"{source}{' (simulated)' if result.get('simulated') else ''}: {result['cases']:,} cases{rows}, "
        f"{result['design']} design, {result['interval']} interval ({result['confidence']:.0%})"
    )


def failed_note(failed: int, requests: int, name: str | None = None) -> str:
    return (
        f"{failed:,} of {requests:,} requests failed{f' for {name}' if name else ''}. The estimates suppose "
        "that those cases go like the answered ones, and the intervals allow for either outcome of each. "
        "The same eval command asks them again."
    )


def unanswered_note(names: Sequence[str]) -> str:
    one = len(names) == 1
    return (
        f"{some_of(names)} answered only the cases behind the gate, so how good "
        f"{'it is' if one else 'they are'} alone is not known. That takes answers to the other cases too."
    )

"""How estimates are put into figures and words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from aml_compact_pipeline.core.display import NOTHING, percent, places
from aml_compact_pipeline.estimation import FEWEST_ATTEMPTS, Metric
from aml_compact_pipeline.scoring.figures import ByAttempt, Threshold

Table = list[list[str]]
"""A header, then rows."""

MODEL = "model"
"""The kind of a user's own predictor."""
EVERYTHING = "flag everything"
READER = "reader"

CENSUS_NOTE = "Every case has weight 1: the figures are exact for these answers and estimate no population."
SIMULATED_NOTE = "The data is simulated. These figures say nothing of real transactions."
REVIEWED_THRESHOLD_NOTE = (
    "The validation cases stand only for rows with a label, and these cases for the reviewed rows too. So a "
    "threshold may flag a very different share of rows here, and need not suit them."
)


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


def without_empty_columns(table: Table) -> Table:
    kept = [column for column in zip(*table, strict=True) if set(column[1:]) != {NOTHING}]
    return [list(row) for row in zip(*kept, strict=True)]


def provenance(result: Mapping[str, Any]) -> str:
    """The line that names a result's cases, design and interval."""
    source = (
        f"{result['dataset']} version {result['version']}" if result.get("version") else "A table of cases"
    )
    source += "" if result.get("split") in (None, "test") else f", {result['split']} split"
    counts = result.get("labelling")
    rows = "" if result["design"] == "census" else f" for {result['population']:,} rows"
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


def unsteady_note(name: str | None = None) -> str:
    return (
        f"A few sampled cases would decide the precision and F1{f' of {name}' if name else ''}, so only "
        "their intervals are given. Answers to more benign cases give an estimate."
    )


def threshold_note(threshold: Threshold, name: str | None = None) -> str:
    goal = (
        "the highest F1" if threshold.budget is None else f"a budget of {100 * threshold.budget:g}% of rows"
    )
    return (
        f"{name or 'This predictor'} is scored on its probabilities and not its verdicts, flagging from "
        f"{threshold.value:.4g} up. That was chosen for {goal} on {threshold.validation_cases:,} validation "
        f"cases, where it flags {percent(threshold.validation_flagged)} of rows with an F1 of "
        f"{percent(threshold.validation_f1)}."
    )


def attempts_note(alike: ByAttempt) -> str:
    """Which claim each of the two intervals supports."""
    note = (
        "The 95% interval supports a claim about these rows alone. For a claim about other data like this, "
        "use the interval by attempt. It resamples illicit rows by attempt, or by party where no attempt is "
        f"known, in {alike.attempts:,} group{'s' * (alike.attempts != 1)}."
    )
    few = f" These are too few: below {FEWEST_ATTEMPTS}, that interval cannot be relied on."
    parties = (
        " False positives go by party." if alike.f1 else " The cases name no party, so it gives only recall."
    )
    return note + few * alike.too_few + parties

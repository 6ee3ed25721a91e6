"""The parts of a score or a comparison. Each attribute is a key of the command's JSON."""

import math
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from pydantic import BaseModel

from aml_compact_pipeline.estimation import Metric

METRICS = ("precision", "recall", "f1")
MOST_GROUPS = 50


@dataclass(frozen=True)
class Result:
    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it. An attribute whose default is None is left out where it does not apply."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        held = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _plain(own) for field, own in held if not (own is None is field.default)}
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, float) and math.isnan(value):
        return None
    return [_plain(each) for each in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Figures:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Intervals:
    precision: Metric
    recall: Metric
    f1: Metric


@dataclass(frozen=True)
class RunFigures(Figures):
    true_positives: float
    false_positives: float


@dataclass(frozen=True)
class RunVariation:
    """The spread of F1 between runs on the same cases. The intervals do not include it."""

    f1_sd: float
    f1_min: float
    f1_max: float


@dataclass(frozen=True)
class NonAnswers:
    """Cases with no verdict, failed requests among them, and the result if all were right or all wrong."""

    count: int
    share: float
    by_status: dict[str, int]
    best_case: Intervals
    worst_case: Intervals


@dataclass(frozen=True)
class AlertScore(Intervals):
    name: str
    exact: dict[str, float] | None


@dataclass(frozen=True)
class TypologyScore:
    """Macro F1 over illicit cases of known typology, less those whose request failed."""

    f1: float
    f1_on_true_positives: float
    cases: int
    unknown_names: list[str]
    failed: int


@dataclass(frozen=True)
class Spending:
    input_tokens: float | None
    output_tokens: float | None
    """Reasoning is included."""
    reasoning_tokens: float | None
    money: float | None


@dataclass(frozen=True)
class Cost(Spending):
    """Totals over the replies that report them, in all runs."""

    replies: int
    per_case: Spending
    """Means, which leave out failed requests."""


@dataclass(frozen=True)
class Parsing:
    versions: list[str]
    guessed: float | None
    """The share of verdicts that were not in the form asked for."""


@dataclass(frozen=True)
class AttemptCount:
    attempts: int
    lone_cases: int
    """Illicit cases of no known attempt. Each is resampled alone."""
    too_few: bool


@dataclass(frozen=True)
class GroupByAttempt(AttemptCount):
    recall: Metric
    f1: Metric | None


@dataclass(frozen=True)
class Group:
    """The rows that share a value. Recall needs illicit cases, and precision and F1 benign ones too."""

    name: str | None
    cases: int
    illicit: int
    rows: float
    precision: Metric | None
    recall: Metric | None
    f1: Metric | None
    false_positives: float
    false_positive_rate: float | None
    failed: int
    by_attempt: GroupByAttempt | None = None


@dataclass(frozen=True)
class Grouping:
    column: str
    groups: list[Group]


@dataclass(frozen=True)
class ByAttempt(AttemptCount):
    """Intervals for other data like this. Precision and F1 need cases that say whose they are."""

    precision: Metric | None
    recall: Metric
    f1: Metric | None
    typology_f1: Metric | None = None
    typologies: list[Group] | None = None


@dataclass(frozen=True)
class Difference(Result):
    """The first's figures minus the second's."""

    first: str
    second: str
    precision: Metric
    recall: Metric
    f1: Metric
    established: bool
    """The first has the higher F1 on these rows, beyond sampling, answer noise and any failed request."""
    run_margin: float | None
    statement: str
    by_attempt: ByAttempt | None = None
    answer_margin: float = 0
    """The part of the F1 interval that answer noise gives. More runs shrink it, and more cases do not."""


@dataclass(frozen=True, kw_only=True)
class Bar(Difference):
    """A predictor minus one that it has to beat: flagging everything, the best shortcut or the reader."""

    second_f1: float


@dataclass(frozen=True)
class Access:
    """None stands for what is not known."""

    later_transfers: bool | None
    trained_on_labels: bool | None


@dataclass(frozen=True)
class Threshold:
    """The probability from which a case counts as flagged, and how it did where it was chosen."""

    rule: str
    """`f1` or `budget`."""
    budget: float | None
    value: float
    validation_cases: int
    validation_f1: float
    validation_flagged: float
    """The share of validation rows that it flags."""


@dataclass(frozen=True)
class Ablation:
    """The release that a predictor answered, where it is not the one named, and how its settings differ."""

    version: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Background:
    """What is known of a user's predictor beyond its runs."""

    ablation: Ablation | None = None
    threshold: Threshold | None = None
    trained: bool | None = None


@dataclass(frozen=True)
class GoldenFigures:
    """Means over answers. A figure is None where it has none."""

    cases: int
    accuracy: float | None
    category_accuracy: float | None
    recall: float | None
    false_positive_rate: float | None
    discrim: dict[str, float | None]
    failed: int
    """Failed requests, which the figures leave out."""
    ranges: dict[str, list[float]] | None
    """With failed requests, the least and the most that each share could be over all the cases."""


@dataclass(frozen=True)
class GoldenScore(GoldenFigures, Result):
    rules_version: str
    by_tier: dict[str, GoldenFigures]
    by_kind: dict[str, GoldenFigures]

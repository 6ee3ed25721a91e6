"""Figures for the rows that share a value of some column."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, percent
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.core.sheets.header import snake_case
from aml_compact_pipeline.estimation import Clusters, Metric, estimate_counts
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.figures.base import METRICS, MOST_GROUPS, ScoreFigure, Subject
from aml_compact_pipeline.scoring.predictions.saved import table_files
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.withholding import Withholds
from aml_compact_pipeline.scoring.wording import ends

_OF_THE_TARGET = ("payment_format", "currency", "receiving_currency")


@dataclass(frozen=True)
class AttemptCount:
    attempts: int
    lone_cases: int
    """Illicit cases of no known attempt. Each is resampled alone."""
    too_few: bool


@dataclass(frozen=True)
class GroupByAttempt(AttemptCount, Withholds):
    recall: Metric
    f1: Metric | None

    fragile = ("f1",)


@dataclass(frozen=True)
class Group(Withholds):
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

    fragile = ("precision", "f1", "false_positives", "false_positive_rate", "by_attempt")

    def cells(self, mixed: bool) -> dict[str, str]:
        """`mixed` says whether any group of the table has benign cases."""
        recall, wider = self.recall, self.by_attempt
        unsure = (
            f" ({ends(recall, self.failed)})" if recall and (self.failed or recall.low < recall.high) else ""
        )
        counted = math.isfinite(self.false_positives) and self.false_positive_rate is not None
        return {
            "Cases": f"{self.cases:,}",
            "Illicit": f"{self.illicit:,}" if mixed else NOTHING,
            "Recall": percent(recall.value) + unsure if recall else NOTHING,
            "Recall by attempt": NOTHING
            if wider is None
            else "too few"
            if wider.too_few
            else ends(wider.recall),
            "False positives": f"{self.false_positives:,.0f}" if counted else NOTHING,
            "Precision": percent(self.precision.value) if self.precision else NOTHING,
            "F1": percent(self.f1.value) if self.f1 else NOTHING,
            "95% interval": ends(self.f1, self.failed) if self.f1 else NOTHING,
        }


@dataclass(frozen=True)
class Grouping(ScoreFigure):
    column: str
    groups: list[Group]
    validated: bool = field(repr=False)
    """Whether a validation has fuller tables of these groups."""

    fragile = ("groups",)

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if (values := subject.grouping) is None:
            return None
        groups = groups_of(subject.tally, values.reindex(subject.tally.cases["case_id"]), subject.interval)
        return cls(str(values.name), groups, values.name in subject.validated_by)

    @property
    def heading(self) -> str:
        return f"By {self.column}"

    def tables(self) -> list[TextTable]:
        return [] if self.validated else [self._table([(NOTHING, group) for group in self.groups])]

    def sentences(self) -> Iterator[str]:
        if any(group.false_positive_rate is not None for group in self.groups):
            yield "Groups are weighted to the whole partition. Each interval holds alone, not all at once."
        else:
            yield "Only illicit cases fall in these groups, so they have a recall and no precision."

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        named = [(name, group) for name, each in figures.items() for group in each.groups]
        order, first = [group.name for _, group in named], next(iter(figures.values()))
        return [first._table(sorted(named, key=lambda each: order.index(each[1].name))), *first.sentences()]

    def _table(self, named: Sequence[tuple[str, Group]]) -> TextTable:
        mixed = any(group.illicit < group.cases for _, group in named)
        rows = [[group.name or "(none)", name, *group.cells(mixed).values()] for name, group in named]
        header = [self.column, "Predictor", *named[0][1].cells(mixed)] if named else []
        return TextTable(header, rows).trimmed()


def group_values(cases: pd.DataFrame, release: Release | None, column: str) -> pd.Series:
    """By case id: a column of the cases, of the target transfer, or of the graph features."""
    spellings = {snake_case(each): each for each in cases}
    name = column if column in cases else spellings.get(snake_case(column), snake_case(column))
    table, of_transfers = cases, release is not None and release.manifest.unit.is_payment
    if release and of_transfers and name not in cases and name in _OF_THE_TARGET:
        table = _targets(release)
    elif release and name not in cases and release.split_name == "test":
        table = release.features
    if name not in table or table.empty:
        offered = [each for each in cases if cases[each].dtype.kind != "f" and _few(cases[each])]
        extra = ", a target's payment_format or currency, or a graph feature" if of_transfers else ""
        raise UserError(
            f"--by cannot use {column!r}: the cases have no such column. Give {some(offered, 12)}{extra}."
        )
    if not _few(table[name]):
        raise UserError(
            f"--by {column} would make more than {MOST_GROUPS} groups. Choose a column with fewer values."
        )
    return table[name].set_axis(table["case_id"]).rename(name)


def groups_of(tally: Tally, values: pd.Series, interval: str) -> list[Group]:
    """`values` is by case. Cases with none come last, as a group with no name."""
    codes, names = pd.factorize(values.replace("", None), sort=True)
    # A column that only illicit cases have, such as typology, divides no benign rows among its groups.
    divides = (codes[~tally.sample.illicit] >= 0).any()
    named: list[tuple[int, str | None]] = [*enumerate(map(str, names)), (-1, None)]
    return [
        _group(tally.within(str(values.name), name), name, chosen, interval, tally.attempts)
        for code, name in named
        if (chosen := (codes == code) & (divides | tally.sample.illicit)).any()
    ]


def widened(
    metrics: Mapping[str, Metric], attempts: Clusters, expected: np.ndarray, false: float, *, unknown: bool
) -> dict[str, Metric]:
    """Those of the intervals for these rows that the attempts can widen to other data like this."""
    spreads = attempts.metrics((expected, false))
    return {
        name: each.around(metrics[name], additive=unknown)
        for name, each in spreads.items()
        if name in metrics
    }


def _group(
    tally: Tally, name: str | None, chosen: np.ndarray, interval: str, attempts: Clusters | None
) -> Group:
    sample, weights = tally.sample, tally.sample.weights
    illicit, benign = chosen & sample.illicit, chosen & ~sample.illicit
    expected = tally.expected_among(chosen)
    found, false = expected[:, illicit] @ weights[illicit], expected[:, benign] @ weights[benign]
    failed = int(tally.failed[:, chosen].sum())
    group = Group(
        name=name,
        cases=int(chosen.sum()),
        illicit=int(illicit.sum()),
        rows=float(weights[chosen].sum()),
        precision=None,
        recall=None,
        f1=None,
        false_positives=float(false.mean()),
        false_positive_rate=float(false.mean() / weights[benign].sum()) if benign.any() else None,
        failed=failed,
    )
    if not group.illicit:
        return group

    counts = sample.counts(tally.flags, tally.failed, among=chosen, lines=tally.lines)
    bounded = estimate_counts(counts, interval)
    if counts.cells:
        found, false = counts.found, counts.false_positives
    values = {
        "precision": found / np.maximum(found + false, np.finfo(float).tiny),
        "recall": found / counts.illicit,
        "f1": f1_of_counts(found, counts.illicit - found, false),
    }
    metrics = {
        metric: _valued(getattr(bounded, metric), float(values[metric].mean()))
        for metric in (METRICS if benign.any() else ("recall",))
    }
    group = replace(group, precision=metrics.get("precision"), recall=metrics["recall"], f1=metrics.get("f1"))
    if attempts is None:
        return group
    own = attempts.among(chosen)
    wider = widened(metrics, own, expected, group.false_positives, unknown=bool(failed or sample.unknown))
    alike = GroupByAttempt(own.attempts, own.lone_cases, own.too_few, wider["recall"], wider.get("f1"))
    return replace(group, by_attempt=alike)


def _valued(metric: Metric, value: float) -> Metric:
    return replace(metric, value=min(max(value, metric.low), metric.high))


def _few(column: pd.Series) -> bool:
    return column.astype(str).nunique() <= MOST_GROUPS


def _targets(release: Release) -> pd.DataFrame:
    name = "transfers" if release.split_name == "test" else f"{release.split_name}_transfers"
    columns = ["case_id", *_OF_THE_TARGET]
    return pq.read_table(
        table_files(release, name), columns=columns, filters=pc.field("is_target")
    ).to_pandas()

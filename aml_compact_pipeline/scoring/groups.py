"""Figures for the rows that share a value of some column, and for other data like this."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.core.sheets.header import snake_case
from aml_compact_pipeline.estimation import Clusters, Metric, estimate_counts
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.figures import METRICS, MOST_GROUPS, ByAttempt, Group, GroupByAttempt
from aml_compact_pipeline.scoring.results import Score
from aml_compact_pipeline.scoring.saved import table_files
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.typology import macro_f1, naming_of

_OF_THE_TARGET = ("payment_format", "currency", "receiving_currency")


def group_values(cases: pd.DataFrame, release: Release | None, column: str) -> pd.Series:
    """By case id: a column of the cases, of the target transfer, or of the graph features."""
    spellings = {snake_case(each): each for each in cases}
    name = column if column in cases else spellings.get(snake_case(column), snake_case(column))
    table, of_transfers = cases, release is not None and release.manifest.unit == "transfer"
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


def attempts_of(tally: Tally) -> Clusters | None:
    """None where illicit rows are sampled, since the cases then hold only part of each attempt."""
    sample = tally.sample
    sampled = sample.reviewed.any() or (sample.weights[sample.illicit] > 1).any()
    return None if sampled else Clusters.of(tally.cases, sample.weights)


def groups_of(tally: Tally, values: pd.Series, interval: str) -> list[Group]:
    """`values` is by case. Cases with none come last, as a group with no name."""
    codes, names = pd.factorize(values.replace("", None), sort=True)
    attempts = attempts_of(tally)
    # A column that only illicit cases have, such as typology, divides no benign rows among its groups.
    divides = (codes[~tally.sample.illicit] >= 0).any()
    named: list[tuple[int, str | None]] = [*enumerate(map(str, names)), (-1, None)]
    return [
        _group(tally.within(str(values.name), name), name, chosen, interval, attempts)
        for code, name in named
        if (chosen := (codes == code) & (divides | tally.sample.illicit)).any()
    ]


def by_attempt(tally: Tally, score: Score, typologies: Sequence[str] | None) -> ByAttempt | None:
    if (attempts := attempts_of(tally)) is None:
        return None
    spreads = attempts.metrics((tally.expected, float(tally.counts.false_positives.mean())))
    wider = {
        name: each.around(getattr(score, name), additive=bool(score.failed or tally.sample.unknown))
        for name, each in spreads.items()
    }
    typed = "typology" in tally.cases and tally.cases["typology"][tally.sample.illicit].notna().any()
    return ByAttempt(
        attempts=attempts.attempts,
        lone_cases=attempts.lone_cases,
        too_few=attempts.too_few,
        precision=wider.get("precision"),
        recall=wider["recall"],
        f1=wider.get("f1"),
        typology_f1=_typology_f1(tally, score, attempts, typologies),
        typologies=groups_of(tally, tally.cases["typology"].where(tally.sample.illicit), score.interval)
        if typed
        else None,
    )


def _typology_f1(
    tally: Tally, score: Score, attempts: Clusters, names: Sequence[str] | None
) -> Metric | None:
    if score.typology is None or (naming := naming_of(tally, names)) is None:
        return None
    value, typed = score.typology.f1, naming.typed
    low = high = value
    if score.typology.failed:
        truth, said, failed = naming.truth[typed], naming.said[:, typed], tally.failed[:, typed]
        low = min(value, float(np.mean([_least_f1(truth, *run) for run in zip(said, failed, strict=True)])))
        high = max(value, float(np.mean([macro_f1(truth, run) for run in np.where(failed, truth, said)])))
    spread = attempts.among(typed).macro_f1(naming.truth, naming.said)
    return spread.around(Metric(value, low, high), additive=True)


def _least_f1(truth: np.ndarray, said: np.ndarray, failed: np.ndarray) -> float:
    """A bound on macro F1: as if every failed case were missed in its own class and named in each other."""
    true, named = (each == np.union1d(truth, said)[:, None] for each in (truth, said))
    named = np.where(failed, ~true, named)
    cells = (true & named, true & ~named, ~true & named)
    return float(f1_of_counts(*(cell.sum(axis=1) for cell in cells)).mean())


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
    spreads = own.metrics((expected, group.false_positives))
    wider = {
        name: spreads[name].around(metrics[name], additive=bool(failed or sample.unknown))
        for name in metrics.keys() & spreads
    }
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

"""The answers of the predictors that a release is built with: the boosters, and a ledger's own alerts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters import families_named
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import describe_sample, estimate_counts
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.sampling import (
    ENSEMBLE,
    SCORES,
    THRESHOLDS,
    UNLABELLED,
    families_among,
    family_of,
    with_means,
)


class CardRow(TypedDict):
    name: str
    kind: str
    description: str
    precision: float
    recall: float
    f1: float
    interval: NotRequired[tuple[float, float]]
    """Of F1, where it is an estimate."""


def built_in_baselines(
    folder: Path, transactions: pa.Table, rows: np.ndarray
) -> tuple[dict[str, np.ndarray], list[Baseline]]:
    """Each predictor's 0/1 answers on `rows`, and its exact figures on the labelled test rows."""
    thresholds, found, totals = read_json(folder / THRESHOLDS), [], dict[str, np.ndarray]()
    alert = transactions["alert"]
    alerted = alert.fill_null(0).to_numpy() == 1 if alert.null_count < len(alert) else None
    is_case = np.zeros(transactions.num_rows, bool)
    is_case[rows] = True

    def flags_in(scores: pa.RecordBatch) -> dict[str, np.ndarray]:
        models = {name: scores[name].to_numpy() for name in scores.column_names if family_of(name)}
        means = (with_means(models) if models else {}) | {ENSEMBLE: scores["score"].to_numpy()}
        flags = {name: means[name] >= thresholds[name] for name in (ENSEMBLE, *families_among(models))}
        row = scores["row"].to_numpy()
        flags |= {} if alerted is None else {"alert": alerted[row]}
        found.append(
            pd.DataFrame({name: each[is_case[row]] for name, each in flags.items()}, row[is_case[row]])
        )
        return flags

    for scores in _batches(folder / SCORES):
        label = scores["label"].to_numpy()
        for name, flagged in flags_in(scores).items():
            totals[name] = totals.get(name, 0) + np.bincount(2 * label + flagged, minlength=4)
    if reviewed := sum(map(len, found)) < len(rows):
        for scores in _batches(folder / UNLABELLED):
            flags_in(scores)
    families = families_named(totals)
    models = "models" if any(family.reads_neighbours for family in families) else "boosters"
    descriptions = {
        ENSEMBLE: f"The mean of all the {models}, whose score cut the strata"
        if families
        else "Your own construction score",
        **{family.name: f"The mean of the {family.title} seeds" for family in families},
        "alert": "The ledger's own alert column",
    }
    baselines = [
        Baseline(
            name=name,
            kind="alert" if name == "alert" else "booster",
            description=descriptions[name],
            exact=None if reviewed else _exact(counts),
            labelled=_exact(counts) if reviewed else None,
        )
        for name, counts in totals.items()
    ]
    answers = pd.concat(found).loc[rows]
    return {name: answers[name].to_numpy(np.int8) for name in totals}, baselines


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        yield from file.iter_batches()


def card_rows(
    cases: pd.DataFrame, answers: Mapping[str, np.ndarray], baselines: Sequence[Baseline]
) -> list[CardRow]:
    """The card's figures for flagging everything and for each baseline."""
    sample = describe_sample(cases)

    def row(baseline: Baseline) -> CardRow:
        figures = baseline.exact
        if figures is None:
            flags, known = answers.get(baseline.name, np.ones(len(cases))) == 1, baseline.labelled or {}
            counts = sample.counts(
                flags[None], None, known.get("precision"), known.get("recall"), baseline.kind == "alert"
            )
            result = estimate_counts(counts, "guaranteed")
            figures = {metric: getattr(result, metric).value for metric in ("precision", "recall", "f1")}
        found = CardRow(
            name=baseline.name,
            kind=baseline.kind,
            description=baseline.description,
            precision=figures["precision"],
            recall=figures["recall"],
            f1=figures["f1"],
        )
        if baseline.exact is None:
            found["interval"] = result.f1.low, result.f1.high
        return found

    share = float(np.average(sample.illicit, weights=sample.weights))
    exact = {"precision": share, "recall": 1, "f1": float(f1_of_counts(share, 0, 1 - share))}
    everything = Baseline(
        name="flag_everything",
        kind="shortcut",
        description="Calls every case suspicious",
        exact=None if sample.reviewed.any() else exact,
    )
    return [row(each) for each in [*baselines, everything]]


def _exact(counts: np.ndarray) -> dict[str, float]:
    _, false, missed, found = counts.tolist()
    f1 = float(f1_of_counts(found, missed, false))
    return {"precision": found / max(found + false, 1), "recall": found / (found + missed), "f1": f1}

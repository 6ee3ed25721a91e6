"""The answers of the predictors that a release is built with: the boosters, and a ledger's own alerts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters import families_named
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.estimation import Lines, describe_sample, estimate_counts
from aml_compact_pipeline.partitions import (
    ENSEMBLE,
    OPEN,
    SCORES,
    THRESHOLDS,
    UNLABELLED,
    families_among,
    family_of,
    with_means,
)
from aml_compact_pipeline.release.census import FLAG, baseline_lines, model_columns
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.sampling import Design


class CardRow(TypedDict):
    name: str
    kind: str
    description: str
    precision: float
    recall: float
    f1: float
    interval: NotRequired[tuple[float, float]]
    """Of F1, where it is an estimate."""


def scored_rows(folder: Path, ledger: Ledger) -> Iterator[pd.DataFrame]:
    """Every test row, some at a time: `row`, `label` or NaN, `score`, and each built-in predictor's flag."""
    thresholds, alert = read_json(folder / THRESHOLDS), ledger.transactions["alert"]
    alerted = alert.fill_null(0).to_numpy() == 1 if alert.null_count < len(alert) else None
    for path in filter(Path.exists, (folder / SCORES, folder / UNLABELLED, folder / OPEN)):
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for scores in file.iter_batches():
                row, score = scores["row"].to_numpy(), scores["score"].to_numpy()
                models = {name: scores[name].to_numpy() for name in scores.column_names if family_of(name)}
                means = (with_means(models) if models else {}) | {ENSEMBLE: score}
                flags = model_columns(ledger, row) or {
                    FLAG + name: means[name] >= thresholds[name]
                    for name in (ENSEMBLE, *families_among(models))
                }
                flags |= {} if alerted is None else {FLAG + "alert": alerted[row]}
                label = scores["label"].to_numpy() if "label" in scores.column_names else np.nan
                yield pd.DataFrame({"row": row, "label": label, "score": score, **flags})


def built_in_baselines(
    folder: Path, ledger: Ledger, rows: np.ndarray, exact: bool
) -> tuple[dict[str, np.ndarray], list[Baseline]]:
    """Each predictor's 0/1 answers on `rows`, and its figures on the labelled test rows.

    Those are `exact` if the release describes no other row.
    """
    found, totals, is_case = [], dict[str, np.ndarray](), np.zeros(ledger.transactions.num_rows, bool)
    is_case[rows] = True
    for lines in scored_rows(folder, ledger):
        found.append(lines[is_case[lines["row"]]].set_index("row"))
        if lines["label"].notna().all():
            for column in lines.filter(like=FLAG):
                counts = np.bincount(2 * lines["label"] + lines[column], minlength=4)
                totals[column.removeprefix(FLAG)] = totals.get(column.removeprefix(FLAG), 0) + counts
    families = [] if ledger.info.models else families_named(totals)
    models = "models" if any(family.reads_neighbours for family in families) else "boosters"
    descriptions = {
        ENSEMBLE: f"The mean of all the {models}, whose score cut the strata"
        if families
        else "Your own construction score",
        **{family.name: f"The mean of the {family.title} seeds" for family in families},
        "alert": "The ledger's own alert column",
        **{
            each.name: f"Your model, which flags a score of at least {each.threshold:g}"
            for each in ledger.info.models
        },
    }
    baselines = [
        Baseline(
            name=name,
            kind="alert" if name == "alert" else "booster",
            description=descriptions[name],
            fitted=bool(families) and name != "alert",
            exact=_exact(counts) if exact else None,
            labelled=None if exact else _exact(counts),
        )
        for name, counts in totals.items()
    ]
    answers = pd.concat(found).loc[rows]
    return {name: answers[FLAG + name].to_numpy(np.int8) for name in totals}, baselines


def card_rows(
    cases: pd.DataFrame,
    answers: Mapping[str, np.ndarray],
    baselines: Sequence[Baseline],
    census: pd.DataFrame | None = None,
    design: Design | None = None,
) -> list[CardRow]:
    """The card's figures for flagging everything and for each baseline."""
    sample = describe_sample(cases, design).with_census(census)

    def row(baseline: Baseline) -> CardRow:
        figures = baseline.exact
        if figures is None:
            flags, known = answers.get(baseline.name, np.ones(len(cases))) == 1, baseline.labelled or {}
            lines = Lines(1) if baseline is everything else baseline_lines(sample.census.table, baseline.name)
            counts = sample.counts(
                flags[None], None, known.get("precision"), known.get("recall"), lines=lines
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
        exact=None if sample.reviewed.any() or sample.unknown else exact,
    )
    return [row(each) for each in [*baselines, everything]]


def _exact(counts: np.ndarray) -> dict[str, float]:
    _, false, missed, found = counts.tolist()
    f1 = float(f1_of_counts(found, missed, false))
    return {"precision": found / max(found + false, 1), "recall": found / (found + missed), "f1": f1}

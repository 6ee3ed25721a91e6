"""The answers of the predictors that a release is built with: the boosters, and a ledger's own alerts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.metrics import f1, f1_of_counts
from aml_compact_pipeline.estimation import describe_sample, estimate_counts
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.sampling import (
    ENSEMBLE,
    FAMILIES,
    SCORES,
    THRESHOLDS,
    UNLABELLED,
    family_of,
    with_means,
)

_DESCRIPTIONS = {
    ENSEMBLE: "The mean of all the boosters, whose score cut the strata",
    "lightgbm": "The mean of the LightGBM seeds",
    "xgboost": "The mean of the XGBoost seeds",
    "alert": "The ledger's own alert column",
}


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
    scores, thresholds = pd.read_parquet(folder / SCORES), read_json(folder / THRESHOLDS)
    reviewed = not np.isin(rows, scores["row"]).all()
    if reviewed:
        below = pd.read_parquet(folder / UNLABELLED).assign(label=-1)
        scores = pd.concat([scores, below[below["row"].isin(rows)]]).sort_values("row")
    models = {name: scores[name].to_numpy() for name in scores if family_of(name) in FAMILIES}
    means = (with_means(models) if models else {}) | {ENSEMBLE: scores["score"].to_numpy()}
    flags = {name: means[name] >= thresholds[name] for name in _DESCRIPTIONS if name in means}
    if transactions["alert"].null_count < transactions.num_rows:
        flags["alert"] = transactions["alert"].fill_null(0).to_numpy()[scores["row"]] == 1
    descriptions = _DESCRIPTIONS if models else _DESCRIPTIONS | {ENSEMBLE: "Your own construction score"}
    label, at = scores["label"].to_numpy(), np.searchsorted(scores["row"], rows)
    figures = {name: _exact(label[label >= 0] == 1, flagged[label >= 0]) for name, flagged in flags.items()}
    baselines = [
        Baseline(
            name=name,
            kind="alert" if name == "alert" else "booster",
            description=descriptions[name],
            exact=None if reviewed else figures[name],
            labelled=figures[name] if reviewed else None,
        )
        for name in flags
    ]
    return {name: flagged[at].astype(np.int8) for name, flagged in flags.items()}, baselines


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


def _exact(illicit: np.ndarray, flagged: np.ndarray) -> dict[str, float]:
    found, raised, there = (int(np.count_nonzero(rows)) for rows in (illicit & flagged, flagged, illicit))
    return {"precision": found / max(raised, 1), "recall": found / there, "f1": f1(illicit, flagged)}

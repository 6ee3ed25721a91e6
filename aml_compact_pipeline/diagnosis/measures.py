"""Where a predictor's errors fall. Every figure is a mean over its runs.

A key that ends in `_cases` counts cases of the sample. One that ends in `_rows` is weighted, and
estimates rows of the whole test partition.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from aml_compact_pipeline.diagnosis.outcomes import (
    NO_PATTERN,
    NOT_FLAGGED,
    Runs,
    flagged,
    illicit,
    named_typologies,
    share,
    texts,
)

# Free text in a typology column would otherwise give the confusion table a column for each case.
_MOST_UNKNOWN_NAMES = 8


def error_overlap(cases: pd.DataFrame, runs: Runs, reference: np.ndarray) -> list[dict[str, Any]]:
    """Who is right on each case, the model or the reference, with the labels and scores of each group."""
    truth, weight, score = illicit(cases), cases["ht_weight"].to_numpy(), cases["score"].to_numpy(float)
    model = np.mean([flagged(run) == truth for run in runs], axis=0)
    other = reference == truth
    groups = {
        "both_right": model * other,
        "only_model_right": model * ~other,
        "only_reference_right": (1 - model) * other,
        "both_wrong": (1 - model) * ~other,
    }
    rows = []
    for group, member in groups.items():
        row: dict[str, Any] = {"group": group}
        for label, among in (("illicit", truth), ("benign", ~truth)):
            weights = (member * weight)[among]
            row[f"{label}_cases"] = float(member[among].sum())
            row[f"{label}_rows"] = float(weights.sum())
            row[f"{label}_mean_score"] = (
                None if np.isnan(score).any() else share(weights @ score[among], weights.sum())
            )
        rows.append(row)
    return rows


def over_prediction(cases: pd.DataFrame, runs: Runs) -> dict[str, float | None]:
    """Flags raised for each illicit row, and how much smaller the unweighted sample makes that look."""
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()
    flags = np.mean([flagged(run) for run in runs], axis=0)
    return {
        "flagged_rows": float(flags @ weight),
        "ratio": share(flags @ weight, weight[truth].sum()),
        "sample_ratio": share(flags.sum(), truth.sum()),
        "illicit_flag_rate": share(flags[truth] @ weight[truth], weight[truth].sum()),
        "benign_flag_rate": share(flags[~truth] @ weight[~truth], weight[~truth].sum()),
    }


def recall_by_typology(cases: pd.DataFrame, runs: Runs) -> list[dict[str, Any]]:
    """The share flagged, and the share also given the right name. Typology None is the untyped illicit."""
    truth, weight, typology = illicit(cases), cases["ht_weight"].to_numpy(), texts(cases, "typology")
    flags = np.mean([flagged(run) for run in runs], axis=0)
    named = np.mean([named_typologies(cases, run) == typology for run in runs], axis=0)
    rows = []
    for name in sorted(set(typology[truth]), key=lambda name: (not name, name)):
        among = truth & (typology == name)
        rows.append(
            {
                "typology": name or None,
                "illicit_cases": int(among.sum()),
                "recall": float(np.average(flags[among], weights=weight[among])),
                "named_right": float(np.average(named[among], weights=weight[among])) if name else None,
            }
        )
    return rows


def typology_confusion(cases: pd.DataFrame, runs: Runs) -> dict[str, Any]:
    """Illicit cases of known typology, by true typology (rows) and by what the predictor said (columns)."""
    typology = texts(cases, "typology")
    typed = illicit(cases) & (typology != "")
    said = pd.Series(np.concatenate([named_typologies(cases, run)[typed] for run in runs]), dtype=object)
    true = sorted(set(typology[typed]))
    unknown = said[~said.isin([*true, NO_PATTERN, NOT_FLAGGED])].sort_values().value_counts().index
    said = said.mask(said.isin(unknown[_MOST_UNKNOWN_NAMES:]), "other names")
    columns = [*true, *sorted(set(said) - {*true, NO_PATTERN, NOT_FLAGGED}), NO_PATTERN, NOT_FLAGGED]
    counts = pd.crosstab(np.tile(typology[typed], len(runs)), said.to_numpy()) / len(runs)
    table = counts.reindex(index=true, columns=columns, fill_value=0.0)
    return {"true": true, "predicted": columns, "illicit_cases": table.to_numpy(float).tolist()}


def typology_concentration(cases: pd.DataFrame, runs: Runs) -> dict[str, dict[str, Any] | None]:
    """How few typologies the predictor names, beside how varied the illicit cases really are."""
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()
    said = np.concatenate([named_typologies(cases, run) for run in runs])
    weights, on_illicit = np.tile(weight, len(runs)), np.tile(truth, len(runs))
    return {
        "all_flags": _concentration(said, weights),
        "illicit_flags": _concentration(said[on_illicit], weights[on_illicit]),
        "truth": _concentration(texts(cases, "typology")[truth], weight[truth]),
    }


def trace_length(traces: pd.DataFrame) -> list[dict[str, Any]]:
    """Quartiles of the words in an answer, for right and for wrong verdicts."""
    words = np.array([len(trace.split()) for trace in traces["trace"]])
    rows = []
    for verdict, among in (("right", traces["right"].to_numpy()), ("wrong", ~traces["right"].to_numpy())):
        if among.any():
            low, median, high = np.percentile(words[among], [25, 50, 75]).tolist()
            rows.append(
                {"verdict": verdict, "traces": int(among.sum()), "q1": low, "median": median, "q3": high}
            )
    return rows


def rank_correlation(weighted: list[float], unweighted: list[float]) -> dict[str, float] | None:
    """Whether ignoring the weights keeps the order of predictors. It takes three, not all tied."""
    if len(weighted) < 3 or len(set(weighted)) == 1 or len(set(unweighted)) == 1:
        return None
    return {
        "spearman": float(stats.spearmanr(weighted, unweighted).statistic),
        "kendall": float(stats.kendalltau(weighted, unweighted).statistic),
    }


def _concentration(names: np.ndarray, weights: np.ndarray) -> dict[str, Any] | None:
    totals = pd.Series(weights).groupby(names).sum().drop(["", NO_PATTERN, NOT_FLAGGED], errors="ignore")
    if totals.empty:
        return None
    shares = totals / totals.sum()
    return {
        "top": str(shares.idxmax()),
        "top_share": float(shares.max()),
        # The inverse Simpson index: k for k typologies that are named equally often.
        "effective_typologies": float(1 / (shares**2).sum()),
        "shares": shares.to_dict(),
    }

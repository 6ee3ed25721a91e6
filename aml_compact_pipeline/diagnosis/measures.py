"""Where a predictor's errors fall. Every figure is a mean over its runs."""

from typing import cast

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import kendall_tau
from aml_compact_pipeline.diagnosis.outcomes import (
    NO_PATTERN,
    NOT_FLAGGED,
    REQUEST_FAILED,
    Runs,
    flagged,
    illicit,
    named_typologies,
    presence,
    share,
    texts,
)
from aml_compact_pipeline.diagnosis.results import (
    Concentration,
    Confusion,
    Overlap,
    OverPrediction,
    RankCorrelation,
    TraceLength,
    TypologyRecall,
)
from aml_compact_pipeline.scoring import failures_of

# Free text in a typology column would otherwise give the confusion table a column for each case.
_MOST_UNKNOWN_NAMES = 8
_Figures = dict[str, float | None]


def error_overlap(cases: pd.DataFrame, runs: Runs, reference: np.ndarray) -> list[Overlap]:
    """Who is right on each case, the model or the reference, with the labels and scores of each group."""
    truth, score, failed = illicit(cases), cases["score"].to_numpy(float), failures_of(runs)
    model, other = np.array([flagged(run) == truth for run in runs]), reference == truth
    groups = {
        "both_right": model & other & ~failed,
        "only_model_right": model & ~other & ~failed,
        "only_reference_right": ~model & other & ~failed,
        "both_wrong": ~model & ~other & ~failed,
    } | ({"failed": failed} if failed.any() else {})

    def sizes(member: np.ndarray) -> tuple[float, float, float | None]:
        rows = member.mean(axis=0) * cases["ht_weight"].to_numpy()
        mean_score = None if np.isnan(score).any() else share(rows @ score, rows.sum())
        return float(member.sum() / len(runs)), float(rows.sum()), mean_score

    return [
        {
            "group": group,
            "illicit_cases": bad[0],
            "illicit_rows": bad[1],
            "illicit_mean_score": bad[2],
            "benign_cases": good[0],
            "benign_rows": good[1],
            "benign_mean_score": good[2],
        }
        for group, member in groups.items()
        for bad, good in [(sizes(member & truth), sizes(member & ~truth))]
    ]


def over_prediction(cases: pd.DataFrame, runs: Runs) -> OverPrediction:
    """Flags raised for each illicit row, and how much smaller the unweighted sample makes that look."""
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()

    def figures(flags: np.ndarray) -> _Figures:
        flags = flags.mean(axis=0)
        return {
            "flagged_rows": float(flags @ weight),
            "ratio": share(flags @ weight, weight[truth].sum()),
            "sample_ratio": share(flags.sum(), truth.sum()),
            "illicit_flag_rate": share(flags[truth] @ weight[truth], weight[truth].sum()),
            "benign_flag_rate": share(flags[~truth] @ weight[~truth], weight[~truth].sum()),
        }

    flags = np.array([flagged(run) for run in runs])
    ranges = _ranges(figures(flags), figures(flags | failures_of(runs)))
    return cast(OverPrediction, figures(presence(cases, runs) * flags) | {"either_way": ranges})


def recall_by_typology(cases: pd.DataFrame, runs: Runs) -> list[TypologyRecall]:
    """The share flagged, and the share also given the right name. Typology None is the untyped illicit."""
    truth, typology, failed = illicit(cases), texts(cases, "typology"), failures_of(runs)
    weight, present = cases["ht_weight"].to_numpy(), presence(cases, runs)
    flags = np.array([flagged(run) for run in runs])
    named = np.array([named_typologies(cases, run) == typology for run in runs])

    def row(name: str) -> TypologyRecall:
        among = truth & (typology == name)

        def figures(weights: np.ndarray, also: np.ndarray | bool = False) -> _Figures:
            return {
                "recall": share((weights * (flags | also)).sum(), weights.sum()),
                "named_right": share((weights * (named | also)).sum(), weights.sum()) if name else None,
            }

        whole = np.broadcast_to(weight * among, flags.shape)
        ranges = _ranges(figures(whole), figures(whole, failed))
        about = {"typology": name or None, "illicit_cases": int(among.sum())}
        return cast(TypologyRecall, about | figures(whole * present) | {"either_way": ranges})

    return [row(name) for name in sorted(set(typology[truth]), key=lambda name: (not name, name))]


def _ranges(low: _Figures, high: _Figures) -> dict[str, list[float | None]]:
    """The figures that differ between no failed request being a flag, and every one."""
    return {key: [low[key], high[key]] for key in low if low[key] != high[key]}


def typology_confusion(cases: pd.DataFrame, runs: Runs) -> Confusion:
    """Illicit cases of known typology, by true typology (rows) and by what the predictor said (columns)."""
    typology = texts(cases, "typology")
    typed = illicit(cases) & (typology != "")
    said = pd.Series(np.concatenate([named_typologies(cases, run)[typed] for run in runs]), dtype=object)
    failed, true = failures_of(runs)[:, typed].ravel(), sorted(set(typology[typed]))
    said, last = (
        said.mask(failed, REQUEST_FAILED),
        [NO_PATTERN, NOT_FLAGGED, REQUEST_FAILED][: 2 + failed.any()],
    )
    unknown = said[~said.isin([*true, *last])].sort_values().value_counts().index
    said = said.mask(said.isin(unknown[_MOST_UNKNOWN_NAMES:]), "other names")
    columns = [*true, *sorted(set(said) - {*true, *last}), *last]
    counts = pd.crosstab(np.tile(typology[typed], len(runs)), said.to_numpy()) / len(runs)
    table = counts.reindex(index=true, columns=columns, fill_value=0.0)
    return {"true": true, "predicted": columns, "illicit_cases": table.to_numpy(float).tolist()}


def typology_concentration(cases: pd.DataFrame, runs: Runs) -> dict[str, Concentration | None]:
    """How few typologies the predictor names, beside how varied the illicit cases really are."""
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()
    said = np.concatenate([named_typologies(cases, run) for run in runs])
    weights, on_illicit = (presence(cases, runs) * weight).ravel(), np.tile(truth, len(runs))
    return {
        "all_flags": _concentration(said, weights),
        "illicit_flags": _concentration(said[on_illicit], weights[on_illicit]),
        "truth": _concentration(texts(cases, "typology")[truth], weight[truth]),
    }


def trace_length(traces: pd.DataFrame) -> list[TraceLength]:
    """Quartiles of the words in an answer, for right and for wrong verdicts."""
    words = np.array([len(trace.split()) for trace in traces["trace"]])
    rows: list[TraceLength] = []
    for verdict, among in (("right", traces["right"].to_numpy()), ("wrong", ~traces["right"].to_numpy())):
        if among.any():
            low, median, high = np.percentile(words[among], [25, 50, 75]).tolist()
            rows.append(
                {"verdict": verdict, "traces": int(among.sum()), "q1": low, "median": median, "q3": high}
            )
    return rows


def rank_correlation(weighted: list[float], unweighted: list[float]) -> RankCorrelation | None:
    """Whether ignoring the weights keeps the order of predictors. It takes three, not all tied."""
    if len(weighted) < 3 or len(set(weighted)) == 1 or len(set(unweighted)) == 1:
        return None
    return {
        "spearman": float(pd.Series(weighted).rank().corr(pd.Series(unweighted).rank())),
        "kendall": kendall_tau(weighted, unweighted),
    }


def _concentration(names: np.ndarray, weights: np.ndarray) -> Concentration | None:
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

"""Predictors that need no graph reasoning, on what a prompt shows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.release.case_tables import in_batches
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.release.simple_rules import fit_rule

_COUNTS = {
    "text_length": "The graph text has at {} characters.",
    "account_count": "The graph text has at {} accounts or nodes.",
    "largest_value": "The largest value that is listed is at {}.",
    "listed_value": "The values that are listed add up to at {}.",
}
_FIXED = {
    "conversion_twin": "At the target's time, its sender converts a currency into exactly the amount paid.",
    "new_pair": "The target's sender pays another account, and no earlier payment to it is shown.",
}
_FORMAT = ["payment_format", "is_self"]


def audit_shortcuts(
    cases: pd.DataFrame,
    transfers: pa.Table,
    validation: pd.DataFrame | None = None,
    partition: str = "validation",
) -> tuple[pd.DataFrame, list[Baseline]]:
    """Each shortcut's 0/1 answers by `case_id`, and what it is. The labels of `cases` are never read.

    `validation` is the `signs` of other cases, with their `label` and `ht_weight`. A shortcut that has
    something to choose takes what gives the best weighted F1 there, and is left out if they lack a label.
    `partition` says where they are from.
    """
    fitted = f"Fitted on {partition} cases."
    periods = validation is not None and "largest_value" in validation
    shown = pd.concat(
        [signs(*batch, periods=periods) for batch in in_batches(cases, transfers)], ignore_index=True
    )
    found = {name: (shown[name].to_numpy(), text) for name, text in _FIXED.items() if name in shown}
    if validation is not None and validation["label"].nunique() == 2:
        for name in (name for name in _COUNTS if name in shown):
            sign, cut = _best_cut(validation, name)
            rule = _COUNTS[name].format(f"{'most' if sign == 1 else 'least'} {sign * cut:,}")
            found[name] = sign * shown[name].to_numpy() <= cut, f"{rule} {fitted}"
        if "payment_format" in shown:
            flags = pd.MultiIndex.from_frame(shown[_FORMAT]).isin(_best_groups(validation, _FORMAT))
            found["payment_format"] = flags, f"The target's format, and whether it pays itself. {fitted}"
            combined = fit_rule(validation)
            found["combined"] = combined.flags(shown), f"The best short rule. {combined} {fitted}"
    answers = {name: flags.astype(np.int8) for name, (flags, _) in found.items()}
    baselines = [
        Baseline(name=name, kind="shortcut", description=text, fitted=name not in _FIXED)
        for name, (_, text) in found.items()
    ]
    return pd.DataFrame({"case_id": cases["case_id"].to_numpy(), **answers}), baselines


def _weighted_counts(validation: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    weight = validation["ht_weight"]
    counts = validation.assign(hits=weight * validation["label"], flagged=weight)
    return counts.groupby(columns)[["hits", "flagged"]].sum()


def _running_f1(counts: pd.DataFrame) -> pd.Series:
    """The F1 of flagging each group and all before it."""
    found, flagged = counts["hits"].cumsum(), counts["flagged"].cumsum()
    return pd.Series(f1_of_counts(found, counts["hits"].sum() - found, flagged - found), counts.index)


def _best_cut(validation: pd.DataFrame, column: str) -> tuple[int, int]:
    """The sign and cut of the best rule `sign * value <= cut`."""
    counts = _weighted_counts(validation, [column])
    f1 = {1: _running_f1(counts), -1: _running_f1(counts[::-1])}
    sign = max(f1, key=lambda sign: f1[sign].max())
    return sign, sign * int(f1[sign].idxmax())


def _best_groups(validation: pd.DataFrame, columns: list[str]) -> pd.Index:
    """A group raises F1 if its precision tops F1 / 2, so the best set is a prefix by precision."""
    counts = _weighted_counts(validation, columns)
    counts = counts.iloc[np.argsort(-(counts["hits"] / counts["flagged"]).to_numpy(), kind="stable")]
    return counts.index[: _running_f1(counts).argmax() + 1]

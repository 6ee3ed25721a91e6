"""Predictors that need no graph reasoning, on what a prompt shows."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.release.format import Baseline

_FITTED = "Chosen on these cases' own labels, so its F1 is an upper bound."


def audit_shortcuts(cases: pd.DataFrame, transfers: pd.DataFrame) -> tuple[pd.DataFrame, list[Baseline]]:
    """Each shortcut's 0/1 answers by `case_id`, and what it is.

    A shortcut with something to choose takes what gives the best weighted F1 here, and its name says so.
    Those that read the target's payment are left out where the target is a node or an account.
    """
    label, weight = cases["label"].to_numpy(), cases["ht_weight"].to_numpy()
    ends = pd.concat(
        [transfers[["case_id", end]].rename(columns={end: "end"}) for end in ("source", "target")]
    )
    accounts = ends.groupby("case_id")["end"].nunique().reindex(cases["case_id"], fill_value=0)
    found: dict[str, tuple[np.ndarray, str]] = {}
    for name, values in {"length": cases["graph_text"].str.len(), "accounts": accounts}.items():
        flags, rule = _best_threshold(values.to_numpy(), label, weight)
        counted = "characters" if name == "length" else "accounts or nodes"
        found[f"{name}_upper_bound"] = flags, f"The graph text has {rule} {counted}. {_FITTED}"

    if (signs := _target_signs(transfers)) is not None:
        signs = signs.loc[cases["case_id"]]
        found["format_upper_bound"] = (
            _best_groups(signs[["payment_format", "is_self"]], label, weight),
            f"The target's payment format, and whether it pays its own account. {_FITTED}",
        )
        found["conversion_twin"] = (
            signs["has_twin"].to_numpy(),
            "At the target's time, its sender converts a currency into exactly the amount then paid.",
        )
        found["new_pair"] = (
            signs["is_new_pair"].to_numpy(),
            "The text shows no earlier payment from the target's sender to its receiver, another account.",
        )
        found["combined_upper_bound"] = (
            _best_groups(signs, label, weight),
            f"Payment format, conversion twin and new pair together. {_FITTED}",
        )
    answers = {name: flags.astype(np.int8) for name, (flags, _) in found.items()}
    baselines = [Baseline(name=name, kind="shortcut", description=text) for name, (_, text) in found.items()]
    return pd.DataFrame({"case_id": cases["case_id"].to_numpy(), **answers}), baselines


def _target_signs(transfers: pd.DataFrame) -> pd.DataFrame | None:
    targets = transfers[transfers["is_target"] & transfers["amount"].notna()].set_index("case_id")
    if targets.empty:
        return None
    others = transfers[~transfers["is_target"]]
    sender = targets["source"].reindex(others["case_id"]).to_numpy()
    sent = others[others["source"].to_numpy() == sender].join(targets, on="case_id", rsuffix="_of_target")
    twins = sent[
        (sent["target"] == sent["source"])
        & (sent["seconds"] == 0)
        & (sent["currency"] != sent["receiving_currency"])
        & (sent["receiving_currency"] == sent["currency_of_target"])
        & (sent["amount_received"] == sent["amount_of_target"])
    ]
    earlier = sent[(sent["target"] == sent["target_of_target"]) & (sent["seconds"] < 0)]
    is_self = targets["source"] == targets["target"]
    return targets[["payment_format"]].assign(
        is_self=is_self,
        has_twin=targets.index.isin(twins["case_id"]),
        is_new_pair=~is_self & ~targets.index.isin(earlier["case_id"]),
    )


def _best_prefix(rank: np.ndarray, label: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The flags of the form `rank <= k` with the highest weighted F1, and that F1."""
    step = np.unique(rank, return_inverse=True)[1]
    hits, flagged = (np.bincount(step, each).cumsum() for each in (weight * label, weight))
    f1 = 2 * hits / (flagged + hits[-1])
    return step <= f1.argmax(), f1.max()


def _best_threshold(values: np.ndarray, label: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, str]:
    (low, low_f1), (high, high_f1) = (_best_prefix(sign * values, label, weight) for sign in (1, -1))
    if low_f1 >= high_f1:
        return low, f"at most {values[low].max():,}"
    return high, f"at least {values[high].min():,}"


def _best_groups(signs: pd.DataFrame, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A group raises F1 if its precision tops F1 / 2, so the best set is a prefix by precision."""
    group = signs.groupby(list(signs.columns), dropna=False).ngroup().to_numpy()
    precision = np.bincount(group, weight * label) / np.bincount(group, weight)
    return _best_prefix(-precision[group], label, weight)[0]

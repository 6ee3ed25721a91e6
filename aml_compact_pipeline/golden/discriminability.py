"""How well a set of cases tells systems apart. A case helps to rank them only where they disagree."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import kendall_tau
from aml_compact_pipeline.golden.case import TIERS


def disagreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each case, the share of pairs of runs that differ, given the share of each side's that flag it."""
    return first * (1 - second) + second * (1 - first)


def subsets(cases: pd.DataFrame) -> dict[str, np.ndarray]:
    """The cases of each difficulty tier, or of each stratum where there are no tiers."""
    column = cases["difficulty" if "difficulty" in cases else "stratum"]
    names = dict.fromkeys([*TIERS, *sorted(column.dropna().unique())])
    return {str(name): chosen for name in names if (chosen := (column == name).to_numpy()).any()}


def rank_agreement(right: np.ndarray, chosen: np.ndarray) -> float | None:
    """Kendall's tau-b between systems' accuracy on some cases and on all. `right` is systems × cases.

    None for fewer than three systems, or where either side ties them all.
    """
    # Rounded, so that equal accuracies tie whatever the order of their sums.
    part, whole = right[:, chosen].mean(axis=1).round(12), right.mean(axis=1).round(12)
    if len(right) < 3 or np.ptp(part) == 0 or np.ptp(whole) == 0:
        return None
    return kendall_tau(part, whole)


def discriminability(cases: pd.DataFrame, systems: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Each system gives 0/1 flags in the order of `cases`: one run, or runs × cases.

    A system's score on a case is the share of its runs that are right. Only `weighted_discrim` speaks of the
    population; all else describes the cases as they are.
    """
    if len(systems) < 2:
        raise UserError("Discrim compares systems, so it needs the answers of at least two.")
    flags = {name: np.atleast_2d(runs).astype(float).mean(axis=0) for name, runs in systems.items()}
    right = np.array([np.where(cases["label"].astype(int) == 1, rate, 1 - rate) for rate in flags.values()])
    accuracy, variance = right.mean(axis=1), right.var(axis=0)
    pairs = {(a, b): disagreement(flags[a], flags[b]) for a, b in combinations(flags, 2)}
    differ, groups = np.mean(list(pairs.values()), axis=0), subsets(cases)
    ids, separates = cases["case_id"].to_numpy(), np.ptp(right, axis=0) > 0
    ranked = [case for case in np.argsort(-variance, kind="stable") if separates[case]]
    return {
        "cases": len(cases),
        "accuracy": dict(zip(flags, accuracy.tolist(), strict=True)),
        "discrim": float(differ.mean()),
        "weighted_discrim": float(np.average(differ, weights=cases["ht_weight"].astype(float))),
        "pairs": [{"systems": list(pair), "discrim": float(each.mean())} for pair, each in pairs.items()],
        "by_tier" if "difficulty" in cases else "by_stratum": {
            name: {
                "cases": int(chosen.sum()),
                "discrim": float(differ[chosen].mean()),
                "rank_agreement": rank_agreement(right, chosen),
            }
            for name, chosen in groups.items()
        },
        "score_variance": float(variance.mean()),
        "mean_difficulty": float(1 - right.mean()),
        "mean_gap": float(np.mean([abs(a - b) for a, b in combinations(accuracy, 2)])),
        "separating": [
            {
                "case_id": ids[case],
                "variance": float(variance[case]),
                "scores": dict(zip(flags, right[:, case].tolist(), strict=True)),
            }
            for case in ranked
        ],
        "not_separating": {
            "all_right": ids[(right == 1).all(axis=0)].tolist(),
            "all_wrong": ids[(right == 0).all(axis=0)].tolist(),
            "tied": ids[~separates & (right[0] > 0) & (right[0] < 1)].tolist(),
        },
    }


def discriminability_lines(result: Mapping[str, Any]) -> list[str]:
    groups, rest = result.get("by_tier") or result["by_stratum"], result["not_separating"]
    weighted = (
        "" if "by_tier" in result else f" ({result['weighted_discrim']:.2%} of the population, by weight)"
    )
    lines = [f"Discrim, the share of cases on which two systems disagree: {result['discrim']:.1%}{weighted}"]
    for name, group in groups.items():
        tau = group["rank_agreement"]
        ranks = "" if tau is None else f", rank agreement with all cases {tau:.2f}"
        lines.append(f"  {name}: {group['discrim']:.1%} of {group['cases']:,} cases{ranks}")
    separating = [case["case_id"] for case in result["separating"]]
    return [
        *lines,
        f"Mean difficulty {result['mean_difficulty']:.3f}, mean gap in accuracy {result['mean_gap']:.3f}, "
        f"score variance per case {result['score_variance']:.3f}",
        f"Cases that separate the systems: {some(separating, 3) or 'none'}",
        f"Cases that do not: {len(rest['all_right']):,} that all get right, {len(rest['all_wrong']):,} that "
        "all get wrong" + (f", {len(rest['tied']):,} tied" if rest["tied"] else ""),
    ]

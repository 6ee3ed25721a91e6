"""What `score` and `report` add on a golden release."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.golden.case import NORMAL
from aml_compact_pipeline.golden.discriminability import disagreement, subsets
from aml_compact_pipeline.golden.rules import RULE_COLUMNS
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.predictions import flags_of
from aml_compact_pipeline.scoring.typology import plain_name


def golden_results(release: Release, runs: list[pd.DataFrame]) -> dict[str, Any]:
    """Means over runs, which are in the order of the cases. A non-answer counts as not flagged.

    A figure is None where it has no cases, and category accuracy is where no run names a typology.
    """
    cases = release.cases
    flags = flags_of(cases, runs)
    flagged, illicit = flags.mean(axis=0), cases["label"].to_numpy() == 1
    right_category = _right_category(cases, runs, flags)
    differs = {name: disagreement(flagged, cases[column].to_numpy()) for name, column in RULE_COLUMNS.items()}

    def measure(chosen: np.ndarray) -> dict[str, Any]:
        return {
            "cases": int(chosen.sum()),
            "accuracy": _mean(np.where(illicit, flagged, 1 - flagged)[chosen]),
            "category_accuracy": None if right_category is None else _mean(right_category[chosen]),
            "recall": _mean(flagged[chosen & illicit]),
            "false_positive_rate": _mean(flagged[chosen & ~illicit]),
            "discrim": {name: _mean(differ[chosen]) for name, differ in differs.items()},
        }

    return {
        "rules_version": cases["rules_version"].iloc[0],
        **measure(np.ones(len(cases), bool)),
        "by_tier": {name: measure(chosen) for name, chosen in subsets(cases).items()},
        "by_kind": {kind: measure((cases["kind"] == kind).to_numpy()) for kind in sorted(set(cases["kind"]))},
    }


def golden_lines(result: Mapping[str, Any]) -> list[str]:
    rows = [
        ["Tier", "Cases", "Recall", "False positives", "Right category", "Discrim", "Discrim, MULE-03 off"]
    ]
    for name, tier in {**result["by_tier"], "All": result}.items():
        shares = [
            tier["recall"],
            tier["false_positive_rate"],
            tier["category_accuracy"],
            *tier["discrim"].values(),
        ]
        rows.append(
            [name, str(tier["cases"]), *("–" if share is None else f"{share:.1%}" for share in shares)]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        *("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows),
        f"Discrim is the share of cases on which the answers and the rules {result['rules_version']} differ.",
    ]


def _right_category(cases: pd.DataFrame, runs: list[pd.DataFrame], flags: np.ndarray) -> np.ndarray | None:
    """A normal case must go unflagged, and an illicit one be flagged under its own typology."""
    named = [run.reindex(columns=["typology"])["typology"] for run in runs]
    if not any(names.notna().any() for names in named):
        return None
    said = np.array([[plain_name(name) for name in names] for names in named])
    matches = said == np.array([plain_name(name) for name in cases["category"]])
    return np.where(cases["category"] == NORMAL, ~flags, flags & matches).mean(axis=0)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None

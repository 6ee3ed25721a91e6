"""What `score` and `report` add on a golden release."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.golden import NORMAL, RULE_COLUMNS
from aml_compact_pipeline.golden.discriminability import disagreement, subsets
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.figures import GoldenFigures, GoldenScore
from aml_compact_pipeline.scoring.predictions import failures_of, flags_of
from aml_compact_pipeline.scoring.typology import plain_name


def golden_results(release: Release, runs: Sequence[pd.DataFrame]) -> GoldenScore:
    """For runs in the order of the cases. Category accuracy is None where no run names a typology."""
    cases = release.cases
    flags, failed, illicit = flags_of(cases, runs), failures_of(runs), cases["label"].to_numpy() == 1
    everywhere = np.ones(len(cases), bool)
    shares = {
        "accuracy": (flags == illicit, everywhere),
        "category_accuracy": (_right_category(cases, runs, flags), everywhere),
        "recall": (flags, illicit),
        "false_positive_rate": (flags, ~illicit),
    }
    differs = {
        name: disagreement(flags.astype(float), cases[column].to_numpy())
        for name, column in RULE_COLUMNS.items()
    }

    def mean(values: np.ndarray | None, chosen: np.ndarray) -> float | None:
        answered = chosen & ~failed
        return float(values[answered].mean()) if values is not None and answered.any() else None

    def measure(chosen: np.ndarray) -> GoldenFigures:
        ranges = {
            name: [float(np.where(failed, outcome, values)[:, chosen & among].mean()) for outcome in (0, 1)]
            for name, (values, among) in shares.items()
            if values is not None and failed[:, chosen & among].any()
        }
        return GoldenFigures(
            cases=int(chosen.sum()),
            **{name: mean(values, chosen & among) for name, (values, among) in shares.items()},
            discrim={name: mean(differ, chosen) for name, differ in differs.items()},
            failed=int(failed[:, chosen].sum()),
            ranges=ranges or None,
        )

    return GoldenScore(
        **vars(measure(everywhere)),
        rules_version=cases["rules_version"].iloc[0],
        by_tier={name: measure(chosen) for name, chosen in subsets(cases).items()},
        by_kind={kind: measure((cases["kind"] == kind).to_numpy()) for kind in sorted(set(cases["kind"]))},
    )


def _right_category(
    cases: pd.DataFrame, runs: Sequence[pd.DataFrame], flags: np.ndarray
) -> np.ndarray | None:
    """A normal case must go unflagged, and an illicit one be flagged under its own typology."""
    named = [run.reindex(columns=["typology"])["typology"] for run in runs]
    if not any(names.notna().any() for names in named):
        return None
    said = np.array([[plain_name(name) for name in names] for names in named])
    matches = said == np.array([plain_name(name) for name in cases["category"]])
    return np.where(cases["category"] == NORMAL, ~flags, flags & matches)

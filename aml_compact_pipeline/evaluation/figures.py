"""The weighted figures that Inspect and lm-evaluation-harness show. They are those of `aml-compact score`."""

import pandas as pd

from aml_compact_pipeline.answers import mostly_failed
from aml_compact_pipeline.sampling import design_of
from aml_compact_pipeline.scoring import score_runs

FIGURES = tuple(f"{metric}{end}" for metric in ("f1", "precision", "recall") for end in ("", "_low", "_high"))


def weighted_figures(cases: pd.DataFrame, runs: list[pd.DataFrame], interval: str | None) -> dict[str, float]:
    """Each of `FIGURES`, or NaN unless every run is a sample: any other part of a set estimates nothing."""
    if not runs or not all(_is_sample(cases, run) for run in runs):
        return dict.fromkeys(FIGURES, float("nan"))
    aligned = [cases[["case_id"]].merge(run, on="case_id") for run in runs]
    score = score_runs(cases, aligned, interval=interval)
    return {
        name: getattr(getattr(score, name.partition("_")[0]), name.partition("_")[2] or "value")
        for name in FIGURES
    }


def _is_sample(cases: pd.DataFrame, run: pd.DataFrame) -> bool:
    return design_of(cases).is_sample(cases, run["case_id"]) and not mostly_failed(run["status"].eq("error"))

"""The weighted figures that Inspect and lm-evaluation-harness show. They are those of `aml-compact score`."""

import pandas as pd

from aml_compact_pipeline.scoring.answers.replies import mostly_failed
from aml_compact_pipeline.scoring.scores import score_runs

FIGURES = tuple(f"{metric}{end}" for metric in ("f1", "precision", "recall") for end in ("", "_low", "_high"))


def weighted_figures(cases: pd.DataFrame, runs: list[pd.DataFrame], interval: str | None) -> dict[str, float]:
    """Each of `FIGURES`, or NaN unless every run has every case: part of a weighted set estimates nothing."""
    wanted = sorted(cases["case_id"])
    if not runs or any(
        sorted(run["case_id"]) != wanted or mostly_failed(run["status"].eq("error")) for run in runs
    ):
        return dict.fromkeys(FIGURES, float("nan"))
    aligned = [run.set_index("case_id").loc[cases["case_id"]].reset_index() for run in runs]
    score = score_runs(cases, aligned, interval=interval)
    return {name: score[name.partition("_")[0]][name.partition("_")[2] or "value"] for name in FIGURES}

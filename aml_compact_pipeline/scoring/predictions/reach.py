"""Which parts of a table of cases a run may hold: the first of an order, and those behind a gate."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.release import Release
from aml_compact_pipeline.sampling import SCORE_RANK, design_of


def held_by(cases: pd.DataFrame, run: pd.DataFrame) -> np.ndarray:
    """By case, whether the run has a line for it."""
    return pd.Index(run["case_id"].unique()).get_indexer(cases["case_id"].astype(str)) >= 0


def sampled(cases: pd.DataFrame, held: np.ndarray) -> np.ndarray:
    """The most of the `held` cases that stand for all rows by themselves. That may be none."""
    if held.all():
        return held
    design, cases = design_of(cases), cases.reset_index(drop=True)
    leading = int(held[design.in_order(cases).index].argmin())
    return cases.index.isin(design.first(cases, leading).index) & (leading >= design.least(cases))


def stops_at_a_gate(cases: pd.DataFrame, held: np.ndarray, release: Release | None) -> bool:
    """Whether the cases held beyond a sample are the highest ranked, as far in their order as they go.

    A run that has lost some lines by accident has no such shape, and is refused.
    """
    if not (beyond := held & ~sampled(cases, held)).any():
        return False
    design, cases = design_of(cases), cases.reset_index(drop=True)
    place = design.in_order(cases).index.argsort() * design.ordered
    passed_over = ~held & (place <= place[beyond].max())
    ranks = [pd.to_numeric(cases["score"], errors="coerce")] if "score" in cases else []
    if SCORE_RANK in cases:  # A gate may end among equal scores, even the lowest.
        ranks.append(-pd.to_numeric(cases[SCORE_RANK], errors="coerce"))
    if release and release.split_name == "test" and "alert" in release.baselines:
        ranks.append(cases["case_id"].map(release.baselines.set_index("case_id")["alert"]))
    return any(
        each[beyond].min() > each.min() and not (each[passed_over] > each[beyond].min()).any()
        for each in ranks
    )

"""Opening what the sampling stages wrote."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.review import REVIEW_COUNTS, ReviewCounts
from aml_compact_pipeline.sampling.designs.catalogue import design_of


def coreset_in(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "coreset.parquet")


def review_counts_in(folder: Path) -> ReviewCounts | None:
    path = folder / REVIEW_COUNTS
    return ReviewCounts.model_validate_json(path.read_bytes()) if path.exists() else None


def strata_of(cases: pd.DataFrame) -> pd.DataFrame:
    """The illicit stratum, the benign ones from the highest scores down, and then the bands under review.

    Each has its `stratum`, `label`, `population` and `sampled`. A band under review has no one label.
    """
    design = design_of(cases)
    reviewed = design.under_review(cases)
    ranked = cases[~reviewed].sort_values(["label", "score", "row"], ascending=[False, False, True])
    by_stratum = pd.concat([ranked, cases[reviewed].sort_values("stratum")]).groupby("stratum", sort=False)
    sizes = by_stratum.agg(
        label=("label", "first"), population=("stratum_population", "first"), sampled=("row", "size")
    ).reset_index()
    return sizes.assign(label=sizes["label"].astype(object).where(~design.under_review(sizes), None))

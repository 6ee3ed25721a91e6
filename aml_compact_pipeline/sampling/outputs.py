"""Opening what the sampling stages wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.core.sorted_transfers import read_column
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.sampling.pool import Pool
from aml_compact_pipeline.sampling.review_strata import REVIEW_COUNTS, ReviewCounts
from aml_compact_pipeline.sampling.strata import REVIEW


def partition_of(task: Task) -> np.ndarray:
    return _by_row(task, "partition")


def pool_of(task: Task) -> Pool:
    sample = pq.read_table(task.inputs["partitions"] / "pool.parquet")
    return Pool(_by_row(task, "kept"), sample["row"].to_numpy(), sample["weight"].to_numpy())


def _by_row(task: Task, name: str) -> np.ndarray:
    return read_column(task.inputs["partitions"] / "partitions.parquet", name).to_numpy()


def coreset_in(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "coreset.parquet")


def review_counts_in(folder: Path) -> ReviewCounts | None:
    path = folder / REVIEW_COUNTS
    return ReviewCounts.model_validate_json(path.read_bytes()) if path.exists() else None


def strata_of(cases: pd.DataFrame) -> pd.DataFrame:
    """The illicit stratum, the benign ones from the highest scores down, and then the bands under review.

    Each has its `stratum`, `label`, `population` and `sampled`. A band under review has no one label.
    """
    reviewed = cases["stratum"].str.fullmatch(REVIEW.pattern)
    ranked = cases[~reviewed].sort_values(["label", "score", "row"], ascending=[False, False, True])
    by_stratum = pd.concat([ranked, cases[reviewed].sort_values("stratum")]).groupby("stratum", sort=False)
    sizes = by_stratum.agg(
        label=("label", "first"), population=("stratum_population", "first"), sampled=("row", "size")
    ).reset_index()
    labels = [
        None if REVIEW.fullmatch(name) else label
        for name, label in zip(sizes["stratum"], sizes["label"], strict=True)
    ]
    return sizes.assign(label=pd.Series(labels, dtype=object))

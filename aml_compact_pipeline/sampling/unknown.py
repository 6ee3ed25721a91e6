"""The test rows whose outcome the ledger does not give, and the cases that reviews make of some."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.partitions import OPEN, TEST, UNLABELLED
from aml_compact_pipeline.review import below_the_line

REVIEW_STRATA = "review_strata.parquet"


def outcomes(transactions: pa.Table, partition: np.ndarray) -> np.ndarray:
    """By row: 1, 0, or -1 where it has no label or lies below the line."""
    return np.where(below_the_line(transactions, partition), np.int8(-1), labels(transactions))


def unknown_rows(transactions: pa.Table, partition: np.ndarray) -> dict[Path, np.ndarray]:
    """By the file that holds their scores, a mask of such test rows, where there are any."""
    below = below_the_line(transactions, partition)
    masks = {UNLABELLED: below, OPEN: (partition == TEST) & (labels(transactions) < 0) & ~below}
    return {file: mask for file, mask in masks.items() if mask.any()}


def answered_cases(strata: pd.DataFrame) -> pd.DataFrame:
    """From each row of the strata under review, the answered ones in a coreset's columns but for `score`.

    For an estimate they stand for their whole stratum. An interval counts the blank ones too.
    """
    by_stratum = strata.groupby("stratum")["label"]
    sizes = by_stratum.transform("size")
    cases = strata.assign(stratum_population=sizes, ht_weight=sizes / by_stratum.transform("count"))
    return cases.dropna(subset="label").drop(columns="drawn").astype({"label": np.int8})


def review_strata_in(folder: Path) -> pd.DataFrame:
    """Each row of a stratum under review: `row`, `stratum`, `drawn`, and the review's `label` or NaN."""
    columns = {"row": int, "stratum": str, "drawn": bool, "label": float}
    path = folder / REVIEW_STRATA
    return pd.read_parquet(path) if path.exists() else pd.DataFrame(columns=list(columns)).astype(columns)

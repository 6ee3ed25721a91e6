"""Opening what the sampling stages wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.core.stage import Task


def partition_of(task: Task) -> np.ndarray:
    return pq.read_table(task.inputs["partitions"] / "partitions.parquet")["partition"].to_numpy()


def coreset_in(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "coreset.parquet")

"""Opening what the `partitions` stage wrote."""

import numpy as np
import pyarrow.parquet as pq

from aml_compact_pipeline.core.sorted_transfers import read_column
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.partitions.pool import Pool


def partition_of(task: Task) -> np.ndarray:
    return _by_row(task, "partition")


def pool_of(task: Task) -> Pool:
    sample = pq.read_table(task.inputs["partitions"] / "pool.parquet")
    return Pool(_by_row(task, "kept"), sample["row"].to_numpy(), sample["weight"].to_numpy())


def _by_row(task: Task, name: str) -> np.ndarray:
    return read_column(task.inputs["partitions"] / "partitions.parquet", name).to_numpy()

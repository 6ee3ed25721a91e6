"""Opening what earlier stages wrote."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.pipeline.stage import Task
from aml_compact_pipeline.release.read import Release, open_release
from aml_compact_pipeline.sources.schema import Ledger


def ledger_of(task: Task) -> Ledger:
    return _load_ledger(task.inputs["transactions"])


def partition_of(task: Task) -> np.ndarray:
    return pq.read_table(task.inputs["partitions"] / "partitions.parquet")["partition"].to_numpy()


def feature_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("slice-*.parquet"))


def coreset_in(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "coreset.parquet")


def prompted_cases(coreset: Path, prompts: Path) -> pd.DataFrame:
    """The coreset with each case's context and prompt."""
    texts = pd.read_parquet(prompts / "prompts.parquet")
    return coreset_in(coreset).merge(texts, on="row", how="left", validate="one_to_one")


def release_of(task: Task) -> Release:
    return open_release(task.inputs["release"] / "release")


@lru_cache(maxsize=1)
def _load_ledger(folder: Path) -> Ledger:
    """Most stages read the ledger. A folder is named after its recipe, so a kept copy is never stale."""
    return Ledger.load(folder)

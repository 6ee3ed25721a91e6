"""Feature files as a stream of small matrices."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from aml_compact_pipeline.core.threads import threads

_BATCH_ROWS = 32_768
# XGBoost refuses infinities, and places its last bin at twice the largest value.
_LARGEST = 1e38


def feature_names(files: Sequence[Path]) -> list[str]:
    return [name for name in pq.read_schema(files[0]).names if name != "row"]


def stream_features(files: Sequence[Path], wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Source rows and their features, for each row that the mask `wanted` marks, in the files' order."""
    names = feature_names(files)
    seen = 0
    for path in files:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            groups = [
                group
                for group in range(file.num_row_groups)
                if wanted[file.read_row_group(group, ["row"])["row"].to_numpy()].any()
            ]
            for batch in file.iter_batches(_BATCH_ROWS, groups, use_threads=threads() > 1):
                rows = batch["row"].to_numpy()
                chosen = wanted[rows]
                if chosen.any():
                    seen += int(chosen.sum())
                    features = batch.select(names) if chosen.all() else batch.select(names).filter(chosen)
                    matrix = features.to_tensor(null_to_nan=True).to_numpy()
                    yield rows[chosen], matrix.clip(-_LARGEST, _LARGEST)
    if seen != np.count_nonzero(wanted):
        raise RuntimeError(f"The feature files hold {seen:,} of {np.count_nonzero(wanted):,} wanted rows.")


def gather_features(files: Sequence[Path], wanted: np.ndarray) -> np.ndarray:
    """The features of the wanted rows, by ascending row."""
    rows = np.flatnonzero(wanted)
    matrix = np.empty((len(rows), len(feature_names(files))), np.float32)
    for batch_rows, features in stream_features(files, wanted):
        matrix[np.searchsorted(rows, batch_rows)] = features
    return matrix

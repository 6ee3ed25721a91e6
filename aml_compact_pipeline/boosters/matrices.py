"""Feature files as a stream of small matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from aml_compact_pipeline.core.threads import side_by_side, threads
from aml_compact_pipeline.features import feature_names, read_rows

T = TypeVar("T")

# XGBoost refuses infinities, and places its last bin at twice the largest value.
_LARGEST = 1e38


def map_features(
    work: Callable[[np.ndarray, np.ndarray], T], files: Sequence[Path], wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, T]]:
    """Batches of the rows that a mask marks, each with what `work` makes of the rows and their features."""

    def read(path: Path) -> list[tuple[np.ndarray, T]]:
        batches = read_rows(path, wanted)
        return [(rows, work(rows, each.clip(-_LARGEST, _LARGEST, out=each))) for rows, each in batches]

    # A few files at a time, so that results cannot pile up.
    seen, width = 0, 4 * threads()
    for start in range(0, len(files), width):
        for batches in side_by_side([partial(read, path) for path in files[start : start + width]]):
            seen += sum(len(rows) for rows, _ in batches)
            yield from batches
    if seen != np.count_nonzero(wanted):
        raise RuntimeError(f"The feature files hold {seen:,} of {np.count_nonzero(wanted):,} wanted rows.")


def gather_features(files: Sequence[Path], wanted: np.ndarray) -> np.ndarray:
    """The features of the wanted rows, by ascending row."""
    rows = np.flatnonzero(wanted)
    matrix = np.empty((len(rows), len(feature_names(files))), np.float32)
    list(
        map_features(
            lambda own, features: matrix.__setitem__(rows.searchsorted(own), features), files, wanted
        )
    )
    return matrix

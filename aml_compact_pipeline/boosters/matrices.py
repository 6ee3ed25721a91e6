"""Feature files as a stream of small matrices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from aml_compact_pipeline.core.threads import side_by_side, threads
from aml_compact_pipeline.features import feature_names, read_rows

T = TypeVar("T")

# XGBoost refuses infinities, and places its last bin at twice the largest value.
_LARGEST = 1e38
_FILES_A_PART = 8
_BATCH_ROWS = 65_536


def map_features(
    work: Callable[[np.ndarray, np.ndarray], T], files: Sequence[Path], wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, T]]:
    """Batches of the rows that a mask marks, each with what `work` makes of the rows and their features."""
    seen = 0
    for rows, made in map_part(work, files, wanted):
        seen += len(rows)
        yield rows, made
    require_all(seen, wanted)


def require_all(seen: int, wanted: np.ndarray) -> None:
    if seen != np.count_nonzero(wanted):
        raise RuntimeError(f"The feature files hold {seen:,} of {np.count_nonzero(wanted):,} wanted rows.")


def file_parts(files: Sequence[Path]) -> dict[str, Sequence[Path]]:
    """The files in groups of about a million rows, by a name for each."""
    return {f"files-{at}": files[at : at + _FILES_A_PART] for at in range(0, len(files), _FILES_A_PART)}


def map_part(
    work: Callable[[np.ndarray, np.ndarray], T], files: Sequence[Path], wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, T]]:
    """`map_features`, for files that may hold only some of the wanted rows."""

    def read(path: Path) -> list[tuple[np.ndarray, T]]:
        batches = read_rows(path, wanted)
        return [(rows, work(rows, each.clip(-_LARGEST, _LARGEST, out=each))) for rows, each in batches]

    # A few files at a time, so that results cannot pile up.
    width = 4 * threads()
    for start in range(0, len(files), width):
        for batches in side_by_side([partial(read, path) for path in files[start : start + width]]):
            yield from batches


def map_columns(
    work: Callable[[np.ndarray, np.ndarray], T], rows: np.ndarray, columns: Mapping[str, np.ndarray]
) -> Iterator[tuple[np.ndarray, T]]:
    """`map_features`, for features that were never written."""

    def batch(own: slice) -> tuple[np.ndarray, T]:
        features = np.array([column[own] for column in columns.values()], np.float32).T
        return rows[own], work(rows[own], features.clip(-_LARGEST, _LARGEST, out=features))

    starts = range(0, len(rows), _BATCH_ROWS)
    return side_by_side([partial(batch, slice(start, start + _BATCH_ROWS)) for start in starts])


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

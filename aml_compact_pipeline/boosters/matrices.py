"""Feature files as a stream of small matrices."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from aml_compact_pipeline.core.threads import side_by_side, threads
from aml_compact_pipeline.features import feature_names, read_rows

T = TypeVar("T")

# XGBoost refuses infinities, and places its last bin at twice the largest value.
_LARGEST = 1e38
_BATCH_ROWS = 65_536
_SCORED = "scored.npz"

# From some rows and their features to columns of results.
Predict = Callable[[np.ndarray, np.ndarray], Mapping[str, np.ndarray]]


def map_features(
    work: Callable[[np.ndarray, np.ndarray], T], files: Sequence[Path], wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, T]]:
    """Batches of the rows that a mask marks, each with what `work` makes of the rows and their features."""
    # A few files at a time, so that results cannot pile up.
    seen, width = 0, 4 * threads()
    for start in range(0, len(files), width):
        for batches in side_by_side(
            [partial(_map_file, work, path, wanted) for path in files[start:][:width]]
        ):
            seen += sum(len(rows) for rows, _ in batches)
            yield from batches
    _require_all(seen, int(np.count_nonzero(wanted)))


def _map_file(
    work: Callable[[np.ndarray, np.ndarray], T], path: Path, wanted: np.ndarray
) -> list[tuple[np.ndarray, T]]:
    return [(rows, work(rows, _finite(features))) for rows, features in read_rows(path, wanted)]


def _finite(features: np.ndarray) -> np.ndarray:
    return features.clip(-_LARGEST, _LARGEST, out=features)


def _require_all(seen: int, wanted: int) -> None:
    if seen != wanted:
        raise RuntimeError(f"The feature files hold {seen:,} of {wanted:,} wanted rows.")


def score_file(predict: Predict, path: Path, wanted: np.ndarray, out: Path) -> None:
    """Save the results of a feature file's wanted rows, for `join_scored`."""
    _save(_map_file(predict, path, wanted), out)


def score_columns(predict: Predict, rows: np.ndarray, columns: Mapping[str, np.ndarray], out: Path) -> None:
    """The same for features that were never written."""

    def batch(own: slice) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
        features = np.array([column[own] for column in columns.values()], np.float32).T
        return rows[own], predict(rows[own], _finite(features))

    starts = range(0, len(rows), _BATCH_ROWS)
    _save(list(side_by_side([partial(batch, slice(at, at + _BATCH_ROWS)) for at in starts])), out)


def _save(batches: list[tuple[np.ndarray, Mapping[str, np.ndarray]]], out: Path) -> None:
    if whole := [{"row": rows.astype(np.int32), **columns} for rows, columns in batches]:
        columns: dict[str, Any] = {name: np.concatenate([each[name] for each in whole]) for name in whole[0]}
        np.savez(out / _SCORED, **columns)


def join_scored(folders: Iterable[Path], wanted: np.ndarray) -> dict[str, np.ndarray]:
    """`row` and the results of the rows that a mask marks, in their order."""
    columns, seen = {"row": np.flatnonzero(wanted)}, 0
    for path in filter(Path.exists, (folder / _SCORED for folder in folders)):
        with np.load(path) as part:
            own = wanted[rows := part["row"]]
            if not own.any():
                continue
            at = columns["row"].searchsorted(rows[own])
            seen += len(at)
            for name in part.files[1:]:
                values = part[name][own]
                if name not in columns:
                    columns[name] = np.empty(len(columns["row"]), values.dtype)
                columns[name][at] = values
    _require_all(seen, len(columns["row"]))
    return columns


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

"""Arrays that lie in files, so that only the pages in use take memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

BLOCK_ROWS = 1 << 20

_maps: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()


def read_array(path: Path, dtype: DTypeLike) -> np.ndarray:
    with path.open("rb") as file:
        return _mapped(file, dtype, mmap.ACCESS_READ)


def new_array(path: Path | None, length: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros to fill in: in the file, or in memory if there is none."""
    if path is None:
        return np.zeros(length, dtype)
    with path.open("w+b") as file:
        size = length * np.dtype(dtype).itemsize
        file.truncate(size)
        # A write to a mapped page that the disk has no room for would kill the process.
        if size and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        return _mapped(file, dtype, mmap.ACCESS_WRITE)


def _mapped(file: IO[bytes], dtype: DTypeLike, access: int) -> np.ndarray:
    if not os.fstat(file.fileno()).st_size:
        return np.frombuffer(b"" if access == mmap.ACCESS_READ else bytearray(), dtype)
    pages = mmap.mmap(file.fileno(), 0, access=access)
    _maps[id(pages)] = pages
    return np.frombuffer(pages, dtype)


def unload() -> None:
    """Give back the mapped pages that this process has touched. Every array stays valid."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for reference in _maps.valuerefs():
            if (pages := reference()) is not None:
                pages.madvise(mmap.MADV_DONTNEED)


def blocks(length: int) -> Iterator[slice]:
    """For a pass over mapped arrays that holds a block of them at a time."""
    for start in range(0, length, BLOCK_ROWS):
        yield slice(start, min(start + BLOCK_ROWS, length))
        if length > BLOCK_ROWS:
            unload()


def gather(values: np.ndarray, at: np.ndarray | slice) -> np.ndarray:
    """`values[at]`, after which the pages of a long array are given back."""
    found = values[at]
    if len(values) > BLOCK_ROWS:
        unload()
    return found


class Spool:
    """An array that grows at its end: in a nameless file in `folder`, or in memory if there is none."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = None if folder is None else tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        if self._file:
            weakref.finalize(self, self._file.close)
        self._parts: list[np.ndarray] = []

    def append(self, values: np.ndarray) -> None:
        if self._file:
            self._file.write(np.ascontiguousarray(values).data)
            self._parts = [np.empty(0, values.dtype)]
        else:
            self._parts.append(values)

    def finish(self, *, writable: bool = False) -> np.ndarray:
        """All that was appended, which must be of one type."""
        parts, self._parts = self._parts, []
        if not self._file:
            return np.concatenate(parts)
        with self._file as file:
            file.flush()
            return _mapped(file, parts[0].dtype, mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ)

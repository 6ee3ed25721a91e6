"""The memory that this process may use, and giving back what it no longer needs."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from aml_compact_pipeline.core.mapped import unload

# Where a container sees its limit, in both versions of Linux's control groups.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_limit() -> int:
    """In bytes: the machine's, or less where a container or `ulimit` says so."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text(encoding="ascii")))
    if sys.platform == "linux":
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def release_memory() -> None:
    """Allocators keep what one stage has freed, where the next one's allocator cannot use it."""
    unload()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

"""The memory that this process may use, and giving back what it no longer needs."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from aml_compact_pipeline.core.mapped import unload

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """In bytes: the machine's, or less where a container, systemd, Slurm or `ulimit` says so."""
    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text(encoding="ascii")))
    if sys.platform == "linux":
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group, of version 1 or 2, and of each group above it."""
    for line in os.fsdecode(_OWN_GROUPS.read_bytes()).splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        for group in (Path(own.lstrip("/")), *Path(own.lstrip("/")).parents):
            if not controllers:
                yield _GROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS / "memory" / group / "memory.limit_in_bytes"


def release_memory() -> None:
    """Allocators keep what one stage has freed, where the next one's allocator cannot use it."""
    unload()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

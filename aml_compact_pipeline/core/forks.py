"""Pure Python on several cores, which threads cannot give."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from aml_compact_pipeline.core.threads import threads

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[Any], Any]


def map_in_forks(work: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """`map`, shared among copies of this process, which read its memory in place. Only results come back.

    The first item is done here, so that kernels are compiled once. All are where forking is unsafe or
    forbidden: off Linux, and in a worker of a cluster.
    """
    yield from map(work, items[:1])
    width = min(threads(), len(items) - 1)
    if width < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(work, items[1:])
        return
    pool = ProcessPoolExecutor(width, multiprocessing.get_context("fork"), _start, (work,))
    try:
        yield from pool.map(_do, items[1:])
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # The collector would walk, and so copy, every object that was inherited.
    gc.freeze()
    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A fork that outlived a killed build would wait for ever, holding the locks that it inherited."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _do(item: Any) -> Any:
    return _work(item)

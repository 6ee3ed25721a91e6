"""Pure Python on several cores, which threads cannot give."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from io import StringIO
from typing import Any, TypeVar

from aml_compact_pipeline.core.threads import threads

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[Any], Any]


def map_in_forks(work: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """`map`, shared among copies of this process, which read its memory in place. Only results come back.

    The first item is done here, so that kernels are compiled once. So is whatever the forks leave undone.
    """
    yield from map(work, items[:1])
    width, done = min(threads(), len(items) - 1), 1
    if width > 1 and _may_fork():
        pool = ProcessPoolExecutor(width, multiprocessing.get_context("fork"), _start, (work,))
        try:
            # The system may kill a fork for its memory.
            with suppress(BrokenProcessPool):
                for result in pool.map(_do, items[1:]):
                    yield result
                    done += 1
        finally:
            pool.shutdown(cancel_futures=True)
    yield from map(work, items[done:])


def _may_fork() -> bool:
    """A caller off the main thread has others at work beside it, and a fork would inherit their locks held.

    A cluster's worker is a daemon, which may have no children.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and on_main_thread and not multiprocessing.current_process().daemon


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # A notebook's streams and a progress bar's rely on threads that a fork lacks, and are flushed at its end.
    sys.stdout = sys.stderr = StringIO()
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

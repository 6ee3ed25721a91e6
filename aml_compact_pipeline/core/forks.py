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

from aml_compact_pipeline.core.threads import VARIABLE, threads

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[Any], Any]
_items: Sequence[Any]


def map_in_forks(work: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    """`map`, shared among copies of this process, which read its memory in place. Only results come back.

    Whatever the forks leave undone is done here.
    """
    width, done = min(threads(), len(items)), 0
    if width > 1 and _may_fork():
        pool = ProcessPoolExecutor(width, multiprocessing.get_context("fork"), _start, (work, items))
        try:
            # The system may kill a fork for its memory.
            with suppress(BrokenProcessPool):
                for result in pool.map(_do, range(len(items))):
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


def _start(work: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _work, _items
    _work, _items = work, items
    os.environ[VARIABLE] = "1"
    # A notebook's streams and a progress bar's rely on threads that a fork lacks, and are flushed at its end.
    sys.stdout = sys.stderr = StringIO()
    # The collector would walk, and so copy, every object that was inherited.
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A fork that outlived a killed build would wait for ever, holding the locks that it inherited."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _do(at: int) -> Any:
    return _work(_items[at])

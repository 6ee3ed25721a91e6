"""One limit on threads, for this package and the libraries under it. The number never changes a result."""

import os
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from aml_compact_pipeline.core.errors import UserError

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")

VARIABLE = "AML_COMPACT_THREADS"

_share = threading.local()
_guard, _callers, _undo = threading.Lock(), set[object](), ExitStack()


def threads() -> int:
    """`AML_COMPACT_THREADS`, else `OMP_NUM_THREADS`, else every core that this process may run on.

    Work that runs side by side gets its share of that.
    """
    if share := getattr(_share, "threads", None):
        return share
    for name in (VARIABLE, "OMP_NUM_THREADS"):
        if value := os.environ.get(name, "").partition(",")[0]:
            if not value.isdecimal() or int(value) < 1:
                raise UserError(f"{name} is {value!r}. Set it to a whole number of 1 or more.")
            return int(value)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(jobs: Sequence[Callable[[], T]]) -> Generator[T, None, None]:
    """The jobs' results, in order. Threads that each have a job of their own never wait for one another."""
    width = min(threads(), len(jobs))
    if width < 2:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(width, initializer=setattr, initargs=(_share, "threads", threads() // width))
    try:
        yield from pool.map(lambda job: job(), jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The items, each made on another thread while the one before it is in use."""
    if threads() < 2:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: list(islice(items, 1)))
        while made := coming.result():
            coming = pool.submit(lambda: list(islice(items, 1)))
            yield made[0]


def process_environment(count: int) -> dict[str, str]:
    """What holds a process to `count` threads. Each library reads it once, as it loads."""
    pools = (VARIABLE, "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
    # BLAS gets one thread: our matrices are small, its idle threads spin, and more would vary its sums.
    blas = ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    return dict.fromkeys(pools, str(count)) | dict.fromkeys(blas, "1") | _no_spinning()


@contextmanager
def limited_process() -> Iterator[None]:
    """For a process of our own, entered before any numerical library loads."""
    with _environment(process_environment(threads())), _tokenizers(threads()):
        yield


@contextmanager
def limited() -> Iterator[None]:
    """For a call within another's process, whose libraries are then put back. Also a decorator.

    Calls may nest or overlap: the first to start sets the limit, and the last to end lifts it.
    """
    caller = object()
    try:
        with _guard:
            _callers.add(caller)
            if len(_callers) == 1:
                _limit_libraries(threads())
        yield
    finally:
        with _guard:
            _callers.discard(caller)
            if not _callers:
                _undo.close()


def _limit_libraries(count: int) -> None:
    """The boosters are told their threads at each call, and numba's kernels run on our own pools."""
    import pyarrow as pa

    _undo.callback(pa.set_cpu_count, pa.cpu_count())
    pa.set_cpu_count(count)
    _undo.enter_context(_blas(os.environ.get("OPENBLAS_NUM_THREADS") == "1").limit(limits=1))
    _undo.enter_context(_tokenizers(count))
    _undo.enter_context(_environment(_no_spinning()))


@contextmanager
def _tokenizers(count: int) -> Iterator[None]:
    """From version 1, that library shares one long text among threads, and reads no variable."""
    with ExitStack() as undo:
        if find_spec("tokenizers") and hasattr(library := import_module("tokenizers"), "set_max_threads"):
            undo.callback(library.set_max_threads, library.get_max_threads())
            library.set_max_threads(count)
        yield


@cache
def _blas(loads_limited: bool) -> "ThreadpoolController":
    """NumPy and SciPy each bring a BLAS. Unless it loads with one thread, it must be loaded to be limited."""
    from threadpoolctl import ThreadpoolController

    if not loads_limited:
        import scipy.linalg  # noqa: F401
    return ThreadpoolController().select(user_api="blas")


def _no_spinning() -> dict[str, str]:
    """An OpenMP thread that spins while it waits takes the core from the thread that it waits for."""
    return {"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "passive")}


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)

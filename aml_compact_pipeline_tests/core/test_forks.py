import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from aml_compact_pipeline.core.forks import map_in_forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_one_thread_means_one_process(monkeypatch, threads):
    monkeypatch.setenv("AML_COMPACT_THREADS", str(threads))

    def work(item):
        time.sleep(0.01 * (item % 3))
        return item, os.getpid()

    items, processes = zip(*map_in_forks(work, range(9)), strict=True)
    assert items == tuple(range(9)) and (set(processes) == {os.getpid()}) is (threads == 1)


def test_an_error_comes_back(monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "2")
    with pytest.raises(ZeroDivisionError):
        list(map_in_forks(lambda item: 1 / item, [3, 2, 1, 0]))


def test_a_thread_does_its_own_work(monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "2")
    with ThreadPoolExecutor() as pool:
        assert pool.submit(set, map_in_forks(lambda _: os.getpid(), range(4))).result() == {os.getpid()}


def test_what_a_dead_fork_left_is_done_here(monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "2")
    parent = os.getpid()

    def work(item):
        return os._exit(1) if item == 5 and os.getpid() != parent else item

    assert list(map_in_forks(work, range(9))) == list(range(9))


def test_forks_of_a_killed_process_let_go_of_its_lock(tmp_path, monkeypatch):
    monkeypatch.setenv("AML_COMPACT_THREADS", "2")
    script = """
import fcntl, sys, time
from aml_compact_pipeline.core.forks import map_in_forks

lock = open(sys.argv[1], "w")
fcntl.flock(lock, fcntl.LOCK_EX)
for _ in map_in_forks(time.sleep, [0, 0, 60, 60]):
    print(flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "lock"], stdout=subprocess.PIPE
    ) as parent:
        assert parent.stdout.read(2) == b"\n\n"
        parent.kill()
    with FileLock(tmp_path / "lock", timeout=20) as lock:
        assert lock.is_locked

import os
import subprocess
import sys
import threading

import pyarrow as pa
import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from aml_compact_pipeline import UserError
from aml_compact_pipeline.core.threads import VARIABLE, limited, side_by_side, threads

# What a process's libraries would use, as each reports it.
POOLS = """
import numba, pyarrow, scipy.linalg, lightgbm, xgboost, threadpoolctl
pools = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
print({*pools, numba.config.NUMBA_NUM_THREADS, pyarrow.cpu_count()})
"""


def blas():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def state():
    return pa.cpu_count(), blas(), dict(os.environ)


def test_a_command_s_libraries_all_load_with_the_limit_and_openmp_does_not_spin():
    program = (
        "from aml_compact_pipeline import cli;"
        f"cli.make_app = lambda names: lambda: exec({POOLS!r}, {{}}); cli.main()"
    )
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "OPENB"))
    }
    environment |= {VARIABLE: "1", "OMP_DISPLAY_ENV": "verbose"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == "{1}", done.stderr
    assert "OMP_WAIT_POLICY='PASSIVE'" in done.stderr.replace(" ", "").upper()
    assert done.stderr.count("GOMP_SPINCOUNT") == done.stderr.count("GOMP_SPINCOUNT = '0'")


def test_a_call_limits_a_notebook_s_libraries_and_puts_them_back_even_if_it_fails(monkeypatch):
    monkeypatch.setenv(VARIABLE, str(pa.cpu_count() + 1))
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    with threadpool_limits(2, "blas"):
        before = state()
        with pytest.raises(ZeroDivisionError), limited():
            assert (pa.cpu_count(), blas()) == (threads(), {1})
            raise ZeroDivisionError
        assert state() == before


def test_overlapping_calls_keep_the_limit_until_the_last_ends(monkeypatch):
    monkeypatch.setenv(VARIABLE, str(pa.cpu_count() + 1))
    before, first, second = state(), limited(), limited()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert pa.cpu_count() == before[0] + 1
    second.__exit__(None, None, None)
    assert state() == before


def test_a_bad_limit_is_refused_and_the_next_call_is_limited(monkeypatch):
    monkeypatch.setenv(VARIABLE, "many")
    with pytest.raises(UserError, match="AML_COMPACT_THREADS is 'many'"), limited():
        pass
    monkeypatch.setenv(VARIABLE, "5")
    assert limited()(pa.cpu_count)() == 5


@pytest.mark.parametrize(("limit", "jobs", "width", "each"), [(1, 3, 1, 1), (2, 4, 2, 1), (7, 3, 3, 2)])
def test_jobs_side_by_side_share_the_limit(monkeypatch, limit, jobs, width, each):
    monkeypatch.setenv(VARIABLE, str(limit))
    together = threading.Barrier(width, timeout=60)

    def job(index):
        together.wait()
        return index, threads(), threading.get_ident()

    order, shares, idents = zip(*side_by_side([lambda i=i: job(i) for i in range(jobs)]), strict=True)
    assert (order, set(shares), len(set(idents))) == (tuple(range(jobs)), {each}, width)
    assert threads() == limit

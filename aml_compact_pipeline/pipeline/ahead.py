"""After an install, a second process compiles the kernels that the build will need later.

numba compiles one kernel at a time, so the other cores would stand idle. The two processes share nothing but
numba's cache, and the build compiles for itself whatever it does not find there.
"""

import atexit
import gc
import os
import subprocess
import sys
from functools import cache

import numpy as np
import pyarrow as pa

from aml_compact_pipeline import boosters, contexts, features
from aml_compact_pipeline.core.kernel import kernel
from aml_compact_pipeline.core.ledger import ACCOUNTS, TRANSACTIONS, Ledger, SourceInfo
from aml_compact_pipeline.core.sorted_transfers import CATEGORIES
from aml_compact_pipeline.core.threads import threads


@kernel
def _probe() -> None:
    """It is missing from the cache after an install, or an upgrade of this package or of numba."""


@cache
def compile_ahead() -> subprocess.Popen[bytes] | None:
    _probe()
    if threads() == 1 or not (_probe.stats.cache_path and _probe.stats.cache_misses):
        return None
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    atexit.register(helper.wait)
    atexit.register(helper.kill)
    return helper


def rehearse() -> None:
    """Run each kernel on next to nothing, in the order in which a build wants them."""
    features.rehearse()
    boosters.rehearse()
    numbers = {"timestamp": 0, "source": 0, "target": 1, "amount_paid": 1.0, "amount_received": 1.0}
    transfer = numbers | dict.fromkeys(CATEGORIES, "")
    accounts = pa.table([["", ""], ["a", "b"]], schema=ACCOUNTS)
    ledger = Ledger(pa.Table.from_pylist([transfer], TRANSACTIONS), accounts, SourceInfo(layout="rehearsal"))
    for settings in (contexts.ContextSettings(), contexts.ContextSettings(format="valued")):
        contexts.open_writer(ledger, settings, contexts.PromptSettings(), {}).among(np.ones(1, bool)).write(0)


if __name__ == "__main__":
    gc.disable()
    rehearse()

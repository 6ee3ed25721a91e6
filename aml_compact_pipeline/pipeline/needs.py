"""The disk and the memory that a build will take, estimated before it starts.

The rates are in bytes a row, from the builds of simulated AMLworld sets in docs/methods/speed.md.
"""

import os
import shutil
from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.machine import memory_limit
from aml_compact_pipeline.core.sorted_transfers import SEED
from aml_compact_pipeline.pipeline.settings import Settings

VARIABLE = "AML_COMPACT_IGNORE_NEEDS"

_PROGRAM = 1.2e9
_LEDGER, _LATER_STAGES, _FEATURES = 56, 25, {"extended": 290, "paper": 170}
_TEST_SHARE = 0.2
# Most of the memory is the mapped ledger's, which the system can take back at a cost in time.
_HELD, _MAPPED = 30, 25
# A ledger that is sorted in memory, one that is turned into parties, and every row's features at once.
_SORTED_AGAIN, _BY_PARTY, _ALL_ROWS = 100, 200, 1500
_RELEASED_LEDGER = 100
# Rows, and the peak of the memory that is not mapped. Past the last build, it grows in proportion.
_UNMAPPED = {500_000: 0.6e9, 5_078_345: 1.2e9, 31_898_238: 2.9e9, 179_702_229: 9.2e9, 179_702_229_000: 9.2e12}


@dataclass(frozen=True)
class Needs:
    disk: float
    memory: float
    least_memory: float
    """With less, the build cannot finish. Between the two it is slower."""


def estimate_needs(rows: int, settings: Settings, first: str, *, by_party: bool = False) -> Needs:
    """Of a build of that many transfers or bookings, from the stage `first` on."""
    boosters, pool = settings.boosters, settings.pool_rows
    earlier = (1 - _TEST_SHARE) * rows
    kept = (
        rows
        - earlier
        + sum(pool if 0 < 2 * pool < size else size for size in (0.75 * earlier, 0.25 * earlier))
    )
    featured = first not in ("transactions", "partitions", "graph_features")
    scored = featured and first != "booster_scores"
    at_once = not scored and (not boosters.subsample or bool(boosters.networks))
    disk = float(_LATER_STAGES * rows + _LEDGER * rows * (first == "transactions"))
    if not (featured or by_party):
        disk += _FEATURES[settings.features.feature_set] * kept
    if at_once:
        disk += 2 * _FEATURES[settings.features.feature_set] * rows
    held = max(
        _HELD,
        _SORTED_AGAIN * (settings.contexts.seed != SEED),
        _RELEASED_LEDGER * bool(settings.release.ledger),
        _BY_PARTY if by_party else _ALL_ROWS * at_once,
    )
    least = max(float(np.interp(rows, list(_UNMAPPED), list(_UNMAPPED.values()))), _PROGRAM / 2 + held * rows)
    return Needs(disk, _PROGRAM + max(held, _HELD + _MAPPED) * rows, least)


def announce(needs: Needs, rows: int, home: Home) -> None:
    """Say what the build will take, and refuse one that cannot fit."""
    free, limit = shutil.disk_usage(home.work).free, memory_limit()
    err.print(f"About {rows:,} rows: expect {_gb(needs.disk)} of disk and {_gb(needs.memory)} of memory.")
    problems = {
        f"{_gb(needs.disk)} of disk, and {home.work} has {_gb(free)} free. Free some ('aml-compact clean' "
        "empties work/), or set AML_COMPACT_HOME to a larger disk.": needs.disk > free,
        f"at least {_gb(needs.least_memory)} of memory, and may use {_gb(limit)} here. Use a shorter "
        "period of the data, or a larger machine.": needs.least_memory > limit,
    }
    found = [f"This build needs {problem}" for problem, holds in problems.items() if holds]
    if found and not os.environ.get(VARIABLE):
        raise UserError(f"{' '.join(found)} These are estimates: to try anyway, set {VARIABLE}=1.")


def _gb(size: float) -> str:
    return f"{max(size / 1e9, 0.1):,.1f} GB"

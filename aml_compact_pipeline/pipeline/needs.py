"""The disk and the memory that a build will take.

Sizes are in bytes. The rates come from the builds in docs/methods/speed.md, on two cores.
"""

import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.machine import memory_limit
from aml_compact_pipeline.core.sorted_transfers import SEED
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.features import MOST_PLAIN_ROWS
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.release import LARGEST_COPY, SMALL_LEDGER

if TYPE_CHECKING:
    from aml_compact_pipeline.sources import Size

VARIABLE = "AML_COMPACT_IGNORE_NEEDS"

# Of the training, validation and test partitions. Until the labels are read, they are taken to be AMLworld's.
_SHARES, _PREVALENCES = (0.6, 0.2, 0.2), (0.001, 0.001, 0.0013)

# Disk, by row. The features have one rate when plain, and one when compressed.
_LEDGER, _LATER_STAGES, _BOOKING = 56, 25, 105
_FEATURES = {"extended": (530, 290), "paper": (320, 170)}
# Disk, by line of the cases' texts: in parts, joined, and in the release.
_LINE_ON_DISK = 270
# Disk, by row of a ledger so small that the release holds it.
_COPIED_ROW = 70

# By rows, the peak of the stages that pass over the ledger, and the part of it that is not mapped.
# Past the last entry, each grows in proportion.
_TRANSFERS = {
    0: (0.4e9, 0.3e9),
    500_000: (0.8e9, 0.6e9),
    1_200_000: (1.25e9, 1.05e9),
    5_000_000: (1.48e9, 1.25e9),
    32_000_000: (3.4e9, 2.9e9),
    180_000_000: (11.9e9, 9.2e9),
}
_BOOKINGS = {0: (0.5e9, 0.3e9), 4_000_000: (0.91e9, 0.72e9), 43_000_000: (3.05e9, 2.6e9)}
# By row: a ledger that is sorted in memory, one that is released, and every row's features at once.
_SORTED_AGAIN, _RELEASED_LEDGER, _ALL_ROWS = 100, 100, 1500

# The release holds every case, and every line of its text. The tables alone take `_BARE_LINE` for each line.
_PROGRAM, _CASE, _BARE_LINE, _TOKENS_PER_LINE = 0.44e9, 5_000, 180, 18
_LINES = {0: 0.0, 1_500_000: 0.58e9, 20_000_000: 5.2e9}
_BESIDE_THE_CASES = {0: 0.0, 300_000: 0.2e9, 5_000_000: 0.2e9, 32_000_000: 1.0e9}
# Until the texts are written: a ledger with so many cases for its rows is a slice, where texts are short.
_MOST_LINES_PER_ROW = 10
_BOOKINGS_PER_PARTY = 7
# Each thread past two, each local Dask worker, and the share of a pass that each worker after one holds too.
_THREAD, _WORKER, _OF_A_PASS = 0.05e9, 0.17e9, 0.35
_MARGIN, _TOO_HIGH = 1.04, 1.15
# For up to so many rows, the estimate waits a few seconds for their labels.
_QUICKLY_READ = 1_000_000


@dataclass(frozen=True)
class Needs:
    disk: float
    memory: float
    least_memory: float
    """With less, the build cannot finish. Between the two it is slower."""


def estimate_needs(
    size: "Size", settings: Settings, first: str, known: Mapping[str, Summary], workers: int = 0
) -> Needs:
    """From the stage `first` on. `known` has earlier stages' summaries, and `workers` share this machine."""
    rows, boosters, pool = size.rows, settings.boosters, settings.pool_rows
    *earlier, test = (share * rows for share in _SHARES)
    kept = test + sum(pool if 0 < 2 * pool < each else each for each in earlier)
    featured = first not in ("transactions", "partitions", "graph_features")
    scored = featured and first != "booster_scores"
    at_once = not (scored or size.by_party) and (not boosters.subsample or bool(boosters.networks))
    plain, compressed = _FEATURES[settings.features.feature_set]

    units = rows // _BOOKINGS_PER_PARTY if size.by_party else rows
    cases, lines = _cases_and_lines(units, settings, known)

    disk = _LATER_STAGES * rows + _LINE_ON_DISK * lines + 2 * compressed * rows * at_once
    disk += _COPIED_ROW * min(rows, SMALL_LEDGER)
    if first == "transactions":
        disk += (_BOOKING if size.bookings else _LEDGER) * rows
        # The audit trail may keep a copy of these.
        disk += sum(each for each in size.mapped_files if each <= LARGEST_COPY)
    if not (featured or size.by_party):
        disk += (plain if kept <= MOST_PLAIN_ROWS else compressed) * kept

    tables = [_BOOKINGS] * (size.bookings or size.by_party) + [_TRANSFERS] * (not size.by_party)
    passing, least = (
        max(_at(rows, {key: each[part] for key, each in table.items()}) for table in tables)
        for part in range(2)
    )
    held = rows * max(
        _SORTED_AGAIN * (settings.contexts.seed != SEED),
        _RELEASED_LEDGER * bool(settings.release.ledger),
        _ALL_ROWS * at_once,
    )
    release = _PROGRAM + _CASE * cases + _at(lines, _LINES) + _at(units, _BESIDE_THE_CASES)
    memory = max(passing, release, 2 * _PROGRAM * bool(held) + held)
    memory += _THREAD * (threads() - 2) + _WORKER * workers
    memory += _OF_A_PASS * max(passing - 2 * _PROGRAM, 0) * max(workers - 1, 0)
    # No build is refused for the length of texts that have yet to be written.
    texts = _BARE_LINE * lines * ("contexts" in known)
    return Needs(disk, _MARGIN * memory, max(least, _PROGRAM + max(held, texts)))


def _cases_and_lines(rows: int, settings: Settings, known: Mapping[str, Summary]) -> tuple[float, float]:
    illicit = [rows * share * prevalence for share, prevalence in zip(_SHARES, _PREVALENCES, strict=True)]
    if "partitions" in known:
        illicit = [each["illicit"] for each in known["partitions"]["partitions"]]
    (training, validation, test), coreset, splits = illicit, settings.coreset, settings.splits
    test = min(test, coreset.illicit or test)
    # The staged design adds cases behind the gate.
    cases = test * (1 + coreset.ratio_for(max(round(test), 1)) * (1.75 if coreset.design == "staged" else 1))
    cases = known["coreset"]["cases"] if "coreset" in known else cases
    cases += (min(training, splits.illicit) + validation * bool(splits.illicit)) * (1 + splits.benign_ratio)
    # With no budget, a text is about ten times as long.
    lines = min(
        cases * (settings.contexts.token_budget or 15_000) / _TOKENS_PER_LINE, _MOST_LINES_PER_ROW * rows
    )
    if written := known.get("contexts"):
        lines = cases * written["rows_shown"] / written["cases"]
    return cases, lines


def _at(rows: float, table: Mapping[int, float]) -> float:
    return float(np.interp(rows, list(table), list(table.values()))) * max(rows / max(table), 1)


class NeedsNotice:
    """Tells the user what a build will take, and tells again if its stages show that to be wrong."""

    def __init__(self, size: "Size | None", settings: Settings, home: Home, workers: int) -> None:
        self._size, self._settings, self._home, self._workers = size, settings, home, workers
        self._at_first: Needs | None = None
        self._known: dict[str, Summary] = {}
        self._told = 0.0

    def before(self, stage: str, known: Mapping[str, Summary], written: int) -> None:
        """`written` is the size of the parts that an earlier build finished."""
        if not (size := self._size):
            return
        known = self._known = {**self._known, **known}
        needs = estimate_needs(size, self._settings, stage, known, self._workers)
        needs = replace(needs, disk=0 if self._at_first else needs.disk - written)
        _require_room(needs, self._home)
        self._at_first = self._at_first or needs
        lower = "contexts" in known and _TOO_HIGH * needs.memory < self._told
        if self._told and (lower or needs.memory > _MARGIN * self._told):
            err.print(f"With these cases, expect {_gb(needs.memory)} of memory.")
        elif not self._told and (size.rows > _QUICKLY_READ or "partitions" in known):
            disk, memory = _gb(self._at_first.disk), _gb(needs.memory)
            err.print(f"About {size.rows:,} rows: expect {disk} of disk and {memory} of memory.")
        else:
            return
        self._told = needs.memory


def _require_room(needs: Needs, home: Home) -> None:
    free, limit = shutil.disk_usage(home.work).free, memory_limit()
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
    """Rounded up."""
    places = 2 if size < 2e9 else 1
    return f"{max(math.ceil(size / 10 ** (9 - places)), 1) / 10**places:,.{places}f} GB"

"""The `transactions` stage."""

import shutil
from pathlib import Path
from typing import TypedDict

import numpy as np

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger, labels, microseconds
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, Task, deferred
from aml_compact_pipeline.sources.datasets import READY_MADE, raw_files, refuse_reserved_name
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline.sources.times import local_times

FIRST_ORDER = "first_order"


class PartyFacts(TypedDict, total=False):
    """Where cases are accounts or customers."""

    bookings: int
    bookings_left_out: int
    payments: int
    customers: int
    alerts: int
    first_day: str
    last_day: str
    rows_left_out: int


class TransactionsSummary(PartyFacts):
    layout: str
    simulated: bool
    rows: int
    """Transfers or nodes, or parties by period."""
    accounts: int
    illicit: int
    unlabelled: int
    pattern_rows: int
    unmatched_pattern_rows: int
    warnings: list[str]


def _files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    refuse_reserved_name(dataset)
    if dataset in READY_MADE:
        from aml_compact_pipeline.sources.simulated import ensure_ready_made

        ensure_ready_made(home, dataset)
    from aml_compact_pipeline.sources.first_order import first_order_file

    files = raw_files(home, dataset)
    order = first_order_file(home, dataset, files, settings[SourceSettings])
    return files | ({FIRST_ORDER: order} if order else {})


def _read(task: Task) -> TransactionsSummary:
    from aml_compact_pipeline.sources.read import count_accounts, read_dataset
    from aml_compact_pipeline.sources.sorting import save_ledger
    from aml_compact_pipeline.sources.spans import folders

    source, cases = task.settings[SourceSettings], task.settings[CaseSettings]
    if order := (files := dict(task.files)).pop(FIRST_ORDER, None):
        shutil.copyfile(order, task.out / f"{FIRST_ORDER}.parquet")
    ledger = read_dataset(files, source, cases, task.out, folders(task))
    save_ledger(ledger, task.out)
    info, label = ledger.info, labels(ledger.transactions)
    for note in info.notes:
        warn(note)
    return {
        "layout": info.layout,
        "simulated": info.simulated,
        "rows": len(label),
        "accounts": count_accounts(ledger),
        "illicit": int((label == 1).sum()),
        "unlabelled": int((label < 0).sum()),
        "pattern_rows": info.pattern_rows,
        "unmatched_pattern_rows": info.unmatched_pattern_rows,
        "warnings": info.warnings,
        **_party_facts(ledger),
    }


def _party_facts(ledger: Ledger) -> PartyFacts:
    if not ledger.info.unit.by_period:
        return {}
    assert ledger.payments is not None and ledger.subjects is not None
    times = microseconds(ledger.payments)
    first, last = local_times(np.array([times.min(), times.max()]), ledger.info.time_zone).strftime(
        "%Y-%m-%d"
    )
    facts: PartyFacts = {
        "payments": len(times),
        "alerts": int(ledger.subjects["alerts"].to_numpy().sum()),
        "first_day": first,
        "last_day": last,
        "rows_left_out": ledger.info.rows_left_out,
    }
    if counts := ledger.info.reconciliation:
        facts["bookings"], facts["bookings_left_out"] = counts.bookings, counts.unused
    if ledger.info.unit.holds_accounts:
        facts["customers"] = len(ledger.transactions["source"].unique())
    return facts


TRANSACTIONS = Stage(
    name="transactions",
    version=8,
    description="The raw files as typed columns, sorted and indexed, with the patterns file's typologies.",
    run=_read,
    steps=(
        Step(
            "spans", deferred("sources.spans:read"), deferred("sources.spans:parts"), small=lambda task: True
        ),
    ),
    settings=("source", "cases"),
    libraries=("numba", "openpyxl", "xxhash"),
    outside=_files,
)

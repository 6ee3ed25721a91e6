"""The `transactions` stage."""

from pathlib import Path
from typing import TypedDict

import pandas as pd

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger, labels, microseconds
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.sources.datasets import DEMO, raw_files, refuse_reserved_name
from aml_compact_pipeline.sources.mapping import load_mapping
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings


class PartyFacts(TypedDict, total=False):
    """Where cases are accounts or customers."""

    bookings: int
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
    if dataset == DEMO:
        from aml_compact_pipeline.sources.simulator.write import ensure_demo

        ensure_demo(home)
    return raw_files(home, dataset)


def _read(task: Task) -> TransactionsSummary:
    from aml_compact_pipeline.sources.layouts import public_warning
    from aml_compact_pipeline.sources.read import count_accounts, read_dataset
    from aml_compact_pipeline.sources.sorting import save_ledger

    source, cases = task.settings[SourceSettings], task.settings[CaseSettings]
    ledger = read_dataset(dict(task.files), source, cases, scratch=task.out)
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
        "warnings": info.warnings + public_warning(info, task.dataset),
        **_party_facts(ledger, task),
    }


def _party_facts(ledger: Ledger, task: Task) -> PartyFacts:
    if ledger.payments is None or ledger.subjects is None:
        return {}
    times, settings = microseconds(ledger.payments), task.settings[SourceSettings]
    if "mapping" in task.files:
        settings = load_mapping(task.files["mapping"]).under(settings)
    # The bank's days, as its periods are.
    span = pd.to_datetime([times.min(), times.max()], unit="us", utc=True)
    first, last = span.tz_convert(settings.time_zone or "UTC").strftime("%Y-%m-%d")
    facts: PartyFacts = {
        "payments": len(times),
        "alerts": int(ledger.subjects["alerts"].to_numpy().sum()),
        "first_day": first,
        "last_day": last,
        "rows_left_out": ledger.info.rows_left_out,
    }
    if ledger.info.reconciliation:
        facts["bookings"] = ledger.info.reconciliation.bookings
    if ledger.info.unit == "customer":
        facts["customers"] = len(ledger.transactions["source"].unique())
    return facts


TRANSACTIONS = Stage(
    name="transactions",
    version=4,
    description="The raw files as typed columns, sorted and indexed, with the patterns file's typologies.",
    run=_read,
    settings=("source", "cases"),
    libraries=("numba", "openpyxl", "xxhash"),
    outside=_files,
)

"""Reading a dataset's raw files into a ledger."""

import math
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import TYPOLOGIES, Ledger, SourceInfo, labels, microseconds
from aml_compact_pipeline.core.sheets.opening import MAX_LINE_BYTES, is_compressed
from aml_compact_pipeline.core.threads import read_ahead
from aml_compact_pipeline.sources.bank.payments import BOOKINGS, NO_BANK, Payments, read_payments
from aml_compact_pipeline.sources.bank.subjects import as_cases
from aml_compact_pipeline.sources.bank.tables import Origin
from aml_compact_pipeline.sources.codes import account_notes
from aml_compact_pipeline.sources.datasets import booking_files
from aml_compact_pipeline.sources.elliptic import read_elliptic
from aml_compact_pipeline.sources.layouts import AMLWORLD, Source, open_source
from aml_compact_pipeline.sources.mapping import Mapping, load_mapping
from aml_compact_pipeline.sources.patterns import join_patterns, read_patterns
from aml_compact_pipeline.sources.plausibility import implausible
from aml_compact_pipeline.sources.provenance import is_published, is_simulated
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline.sources.transfers import TransferReader

_ENOUGH_ROWS, _ENOUGH_PARTIES = 200_000, 5
# What two unsorted half hours at the cuts can move, in a large file and in a small one.
_MOVED_SHARE, _MOVED_ROWS = 0.02, 20


def read_dataset(
    files: dict[str, Path],
    settings: SourceSettings,
    cases: CaseSettings | None = None,
    scratch: Path | None = None,
    spans: Collection[Path] = (),
) -> Ledger:
    """`files` are by role, as `datasets.raw_files` gives them. A long file is spooled to `scratch`.

    `spans` are the folders of all the parts of a file of transfers, if it has been read in parts.
    """
    if "transactions" not in files:
        return read_cases(read_without_layout(files, settings, scratch), files, settings, cases)[0]
    source = open_source(files["transactions"], files.get("mapping"), settings)
    return read_cases(Payments(read_source(source, files, scratch, spans)), files, settings, cases)[0]


def read_with_origins(
    files: dict[str, Path], settings: SourceSettings, cases: CaseSettings
) -> tuple[Ledger, list[Origin]]:
    """The ledger, and what became of each line of its files."""
    if "transactions" not in files:
        return read_cases(read_without_layout(files, settings), files, settings, cases)
    source = open_source(files["transactions"], files.get("mapping"), settings)
    ledger, positions = read_source(source, files), list(source.positions.values())
    lines = np.concatenate([batch[positions[0]].lines for batch in source.sheet.batches(positions)])
    origin = Origin("transactions", source.sheet.path, lines, "payment", np.arange(len(lines)))
    return read_cases(Payments(ledger, origins=[origin]), files, settings, cases)


def read_without_layout(
    files: dict[str, Path], settings: SourceSettings, scratch: Path | None = None
) -> Payments:
    if booking_files(files):
        mapping = load_mapping(files["mapping"])
        payments, settings = read_payments(files, mapping, settings, scratch), mapping.under(settings)
    else:
        payments = Payments(read_elliptic(files, settings))
    # A simulated export stays private, since it is for rehearsing what a bank does.
    info = payments.ledger.info
    info.private, info.simulated = not settings.public, is_simulated(files)
    info.time_zone, info.currency = settings.time_zone, settings.currency
    return payments


def read_cases(
    payments: Payments, files: dict[str, Path], settings: SourceSettings, cases: CaseSettings | None
) -> tuple[Ledger, list[Origin]]:
    cases = cases or CaseSettings()
    if payments.ledger.info.unit.has_party:
        mapping = load_mapping(files["mapping"]) if "mapping" in files else None
        ledger, origins = as_cases(payments, files, mapping, settings, cases)
        ledger.info.lasting_labels = ledger.info.unit.by_period and _labels_last(ledger, mapping)
        return ledger, origins
    if cases.unit != "auto":
        raise UserError("Elliptic's cases are nodes, and it has no accounts. Leave cases.unit unset.")
    return payments.ledger, []


def _labels_last(ledger: Ledger, mapping: Mapping | None) -> bool:
    """A party's own label does. So does one that was copied onto its payments, and marks all its periods."""
    if mapping and any(table and table.label for table in (mapping.accounts, mapping.customers)):
        return True
    if mapping and not mapping.labels_transfers:
        return False
    party, illicit = ledger.transactions["source"].to_numpy(), labels(ledger.transactions) == 1
    marked = np.unique(party[illicit])
    return bool(np.isin(party, marked).sum() == illicit.sum() >= 2 * len(marked) >= 2 * _ENOUGH_PARTIES)


def count_accounts(ledger: Ledger) -> int:
    """Without the stand-ins for cash and fees."""
    if ledger.info.layout != BOOKINGS:
        return ledger.accounts.num_rows
    return len(ledger.accounts["bank"].filter(pc.not_equal(ledger.accounts["bank"], NO_BANK)))


def read_source(
    source: Source, files: dict[str, Path], scratch: Path | None = None, spans: Collection[Path] = ()
) -> Ledger:
    layout = source.layout
    simulated = not layout.private and is_simulated(files)
    sheet = replace(source.sheet, private=not (simulated or source.sheet.settings.public))
    source = replace(source, sheet=sheet)
    # The small file goes first, so that a fault in it is found before the long read.
    patterns = (
        read_patterns(files["patterns"], sheet.settings, sheet.private) if "patterns" in files else None
    )
    reader, transactions, accounts = _read_transfers(source, scratch, spans)

    # The checksum comes after the read, so that a bad file is refused without being hashed.
    published = layout is AMLWORLD and not simulated and is_published(files)
    info = SourceInfo(
        layout=layout.name,
        simulated=simulated,
        private=sheet.private and not published,
        time_zone=sheet.settings.time_zone,
        currency=sheet.settings.currency,
        out_of_order=not published and _out_of_order(transactions, roughly=layout is AMLWORLD),
        licence=None if simulated else layout.mapping.licence,
        credit=None if simulated else layout.mapping.credit,
        typologies=transactions["typology"].chunk(0).dictionary.to_pylist(),
        notes=reader.notes() + (account_notes(accounts) if layout.private else []),
        warnings=reader.warnings + implausible(transactions, layout.private),
        midnights=reader.midnights,
    )
    if patterns is not None:
        transactions, unmatched = join_patterns(transactions, accounts, patterns)
        info.pattern_rows, info.unmatched_pattern_rows = len(patterns.lines), len(unmatched)
        if len(unmatched):
            info.notes.append(
                f"Pattern rows that match no illicit transfer: {len(unmatched):,} of {info.pattern_rows:,}, "
                f"the first on line {unmatched[0]} of the patterns file. Either the transactions are a "
                "sample, or the files are of different datasets."
            )
    elif layout is AMLWORLD:
        info.notes.append("There are no pattern rows, so no transfer has a typology.")
    if patterns is not None or layout is AMLWORLD:
        info.typologies = list(TYPOLOGIES)
    return Ledger(transactions, accounts, info)


def _read_transfers(
    source: Source, scratch: Path | None, spans: Collection[Path]
) -> tuple[TransferReader, pa.Table, pa.Table]:
    if spans:
        # Only a reading from the start can give the line of a fault.
        with suppress(UserError):
            return (reader := TransferReader(source, scratch)), *reader.join(spans)
    reader, sheet = TransferReader(source, scratch), source.sheet
    plain = sheet.separator and not is_compressed(sheet.path)
    blocks = math.ceil(sheet.path.stat().st_size / MAX_LINE_BYTES) if plain else None
    with (
        closing(sheet.batches(list(source.positions.values()))) as read,
        closing(read_ahead(read)) as batches,
    ):
        return reader, *reader.read(progress(batches, f"Reading {sheet.path.name}", blocks))


def _out_of_order(transactions: pa.Table, *, roughly: bool) -> bool:
    """AMLworld leaves each half hour unsorted, and writes laundering days ahead of its time.

    The paper divides it as it stands, so it is in order `roughly` if nearly all its benign rows would fall in
    the same partition by time.
    """
    times = microseconds(transactions)
    if not roughly:
        return bool((times[1:] < times[:-1]).any())
    step = 1 + len(times) // _ENOUGH_ROWS
    order = np.argsort(times[::step][labels(transactions)[::step] == 0], kind="stable")
    cuts = len(order) * np.array([0.6, 0.8])
    moved = cuts.searchsorted(order) != cuts.searchsorted(np.arange(len(order)))
    return bool(moved.sum() > _MOVED_SHARE * len(order) + _MOVED_ROWS)

"""Between a release's cases and the bank's own ids. A release holds none, so this reads `raw/` again."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger, Period, microseconds
from aml_compact_pipeline.core.sheets.cells import Cells
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.core.tables import some_ids
from aml_compact_pipeline.release.census import BY_ROW, answers_by_row
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.sources import (
    CaseSettings,
    Identities,
    Origin,
    Periods,
    SourceSettings,
    dataset_names,
    load_mapping,
    plain_ids,
    positions_in,
    raw_files,
    read_ids,
    read_with_origins,
    real_ids,
)

# A version of the stage `release`.
_FIRST_WITH_HIDDEN_ROWS = 6


@dataclass(frozen=True)
class SourceLines:
    table: str
    file: str
    lines: list[int]


@dataclass(frozen=True)
class Trace:
    case_id: str
    ids: dict[str, str | float]
    accounts: list[str]
    """Those of a customer that have payments."""
    sources: list[SourceLines]

    def to_dict(self) -> dict[str, Any]:
        """The ids stand beside the other keys, as `customer` and `period` do on a review sheet."""
        found = asdict(self)
        return {"case_id": self.case_id, **found.pop("ids"), **found}


def trace(release: Release, case_id: str) -> Trace:
    splits = (release.split(name).cases for name in reversed(release.splits))
    found = next((rows for cases in splits if len(rows := cases["row"][cases["case_id"] == case_id])), None)
    if found is None:
        raise UserError(
            f"{release.title} has no such case: {some_ids([case_id])}. Give an id from its case_id column."
        )
    ledger, origins = _reread(release, _files(release))
    row = int(ledger_rows(release, ledger)[found.iloc[0]])
    wanted, accounts = {"payment": np.array([row])}, []
    if ledger.info.unit.by_period:
        assert ledger.payments and ledger.subjects
        party = ledger.transactions["source"][row].as_py()
        holdings, times = Subjects.of(ledger).holdings, microseconds(ledger.payments)
        held = np.isin(np.arange(ledger.accounts.num_rows), holdings.account[holdings.party == party])
        start, end = (
            cell.value for cell in (ledger.transactions["timestamp"][row], ledger.subjects["end"][row])
        )
        touches = held[ledger.payments["source"].to_numpy()] | held[ledger.payments["target"].to_numpy()]
        payments = np.flatnonzero(touches & (times >= start) & (times < end))
        wanted = {"payment": payments, "subject": np.array([row]), "party": np.array([party])}
        accounts = (
            sorted(ledger.accounts["number"].filter(held).to_pylist()) * ledger.info.unit.holds_accounts
        )
    sources = [
        SourceLines(origin.table, origin.path.name, lines.tolist())
        for origin in origins
        if len(lines := origin.lines[np.isin(origin.rows, wanted[origin.of])])
    ]
    return Trace(case_id, real_ids(ledger, np.array([row])).to_dict("records")[0], accounts, sources)


def by_own_ids(release: Release, table: pd.DataFrame, kind: Period) -> pd.DataFrame:
    """Predictions by customer or account and period, cut to the cases and given their `case_id`."""
    unit = release.manifest.unit
    files = _files(release)
    mapping = load_mapping(files["mapping"]) if "mapping" in files else None
    settings = SourceSettings.model_validate(release.manifest.settings["source"])
    settings = mapping.under(settings) if mapping else settings
    mapped = [each.wanted() for each in mapping.side_tables().values()] if mapping else []

    def column(role: str, *usual: str) -> Cells:
        keys = [name_key(name) for name in (role, *usual, *(each[role] for each in mapped if role in each))]
        name = next((name for key in keys for name in table.columns if name_key(name) == key), None)
        if name is None:
            # Its names are not listed, since a first row that is no header holds the bank's ids.
            raise UserError(
                f"{table.attrs['file']} has no column case_id or {role}. Give it a header, and key "
                f"predictions by case_id, or by {unit} and period."
            )
        text = pa.array(table[name].astype("str").fillna("").str.strip().tolist(), pa.string())
        lines = (
            np.frombuffer(table.attrs["lines"], np.int64)
            if "lines" in table.attrs
            else np.arange(len(table)) + 1
        )
        return Cells(text, lines, table.attrs["file"], name, True, table.attrs.get("place", "row"))

    ids = read_ids(column(unit, f"{unit}_id"), settings)
    ledger = _reread(release, files)[0]
    assert ledger.payments and ledger.parties
    periods = Periods.over(microseconds(ledger.payments), kind, settings.time_zone)
    period = np.zeros(len(table), np.int64)
    if len(periods.names) > 1:
        period = periods.named_in(column("period", "month", "week"), settings)
    known = plain_ids(ledger.parties["number"].combine_chunks())
    rows = ledger.transactions.take(ledger_rows(release, ledger))
    parties = positions_in(known.take(rows["source"]), known)
    every = pd.MultiIndex.from_arrays([parties, periods.of_times(microseconds(rows))])
    keys, own = every[release.cases["row"]], pd.MultiIndex.from_arrays([positions_in(ids, known), period])
    if not keys.is_unique:
        raise UserError("Some cases have the same account number in two banks. Key predictions by case_id.")
    at = keys.get_indexer(own)
    if (at < 0).all():
        raise UserError(
            f"No row of {table.attrs['file']} is a case of {release.title}. Check its ids and periods."
        )
    run = table[at >= 0].assign(case_id=release.cases["case_id"].to_numpy()[at[at >= 0]])
    run.attrs[BY_ROW] = answers_by_row(table, own, every)
    return run


def ledger_rows(release: Release, ledger: Ledger) -> np.ndarray:
    """By the release's `row`, the ledger's."""
    hidden = release.manifest.stages["release"] >= _FIRST_WITH_HIDDEN_ROWS
    return Identities(ledger).in_release_order if hidden else np.arange(len(ledger.transactions))


def _files(release: Release) -> dict[str, Path]:
    """The raw files, if they are the very ones that the release was built from."""
    home = Home.default()
    if release.manifest.kind == "golden":
        raise UserError("The golden set's cases are generated, and have no source to trace.")
    if mined := release.manifest.mined:
        raise UserError(f"These cases keep their ids, so trace them in {mined.dataset}@{mined.version}.")
    if release.dataset not in dataset_names(home):
        raise UserError(
            f"Only the raw files know the bank's ids, and {home.raw} has none of {release.dataset}. Run this "
            "where the release was built."
        )
    files, inputs = raw_files(home, release.dataset), release.manifest.inputs
    changed = [path.name for role, path in files.items() if inputs.get(role) != sha256(path)]
    if changed or any(
        role.startswith("bookings_") or "_table" in role for role in inputs.keys() - files.keys()
    ):
        raise UserError(
            f"{some(changed) or 'The list of files'} has changed since {release.title} was built, so its "
            "cases cannot be matched with the raw files. Put the old files back, or build again."
        )
    return files


def _reread(release: Release, files: dict[str, Path]) -> tuple[Ledger, list[Origin]]:
    settings = release.manifest.settings
    source, cases = SourceSettings(**settings["source"]), CaseSettings(**settings.get("cases", {}))
    return _read_once(release.version, tuple(files.items()), source.model_dump_json(), cases)


@lru_cache(maxsize=1)
def _read_once(
    version: str, files: tuple[tuple[str, Path], ...], source: str, cases: CaseSettings
) -> tuple[Ledger, list[Origin]]:
    """A comparison reads several predictors. The version stands for the files' content."""
    return read_with_origins(dict(files), SourceSettings.model_validate_json(source), cases)

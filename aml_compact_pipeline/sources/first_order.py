"""The order in which version 0.1 drew a dataset's rows, so that the cases with paid answers stay cases."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.files import atomic, read_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger, SourceInfo, load_info
from aml_compact_pipeline.sources.identities import Identities, goes_by_line
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings

# Of the stage `transactions`.
_LAST_VERSION_BY_ROWS = 4


def first_order_file(
    home: Home, dataset: str, files: dict[str, Path], settings: SourceSettings
) -> Path | None:
    """It is written once, where that version has built the dataset, and is an input from then on."""
    path = home.raw / f"{dataset}_DrawOrder.parquet"
    due = not path.exists() and os.access(home.raw, os.W_OK)
    if due and (ledger := _first_ledger(home, dataset, files, settings)):
        identities = Identities(ledger)
        with atomic(path, private=True) as scratch:
            pq.write_table(pa.table({"identity": np.r_[identities.of_rows, identities.of_parties]}), scratch)
    return path if path.exists() else None


def _first_ledger(
    home: Home, dataset: str, files: dict[str, Path], settings: SourceSettings
) -> Ledger | None:
    """As that version last read it. If `work/` has been cleaned, today's files must stand for it."""
    for record in _latest_first(home.work / dataset / "transactions", cache.RECORD):
        if (output := cache.find(record.parent)) and output.recipe["version"] <= _LAST_VERSION_BY_ROWS:
            if goes_by_line(load_info(output.folder)):
                return None
            if output.intact():
                return Ledger.load(output.folder)
    for path in _latest_first(home.releases / dataset, "manifest.json"):
        try:
            manifest = read_json(path)
            source, cases = SourceInfo(**manifest["source"]), CaseSettings(**manifest["settings"]["cases"])
            by_rows = manifest["stages"]["transactions"] <= _LAST_VERSION_BY_ROWS
        except (ValueError, KeyError, TypeError):  # `verify` names a damaged release.
            continue
        if by_rows and not goes_by_line(source):
            from aml_compact_pipeline.sources.read import read_dataset

            return read_dataset(files, settings, cases)
    return None


def _latest_first(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(f"*/{name}"), key=lambda path: path.stat().st_mtime, reverse=True)

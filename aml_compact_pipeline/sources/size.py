"""How large a dataset is, from a look at the start of its files."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.sheet import open_sheet
from aml_compact_pipeline.sources.bank.parties import choose_unit
from aml_compact_pipeline.sources.datasets import booking_files
from aml_compact_pipeline.sources.mapping import load_mapping
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings


class Size(NamedTuple):
    rows: int
    """Transfers, bookings or nodes."""
    by_party: bool = False
    bookings: bool = False
    mapped_files: tuple[int, ...] = ()
    """The bytes of each file, if the dataset has a mapping."""


def estimate_size(files: dict[str, Path], settings: SourceSettings, cases: CaseSettings) -> Size | None:
    """None for files that have a fault, which reading them will name."""
    with suppress(UserError):
        mapping = load_mapping(files["mapping"]) if "mapping" in files else None
        paths = booking_files(files) or [files[role] for role in ("transactions", "nodes") if role in files]
        reading = mapping.under(settings) if mapping else settings
        if table := mapping and (mapping.bookings or mapping.columns):
            reading = table.reading(reading)
        rows = sum(open_sheet(path, reading, lambda names: False).rows for path in paths)
        sizes = tuple(path.stat().st_size for path in files.values() if mapping)
        return Size(rows, choose_unit(mapping, cases.unit) != "transfer", bool(booking_files(files)), sizes)
    return None

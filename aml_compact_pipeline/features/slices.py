"""A ledger's model columns, written as time slices that can be computed apart and in any order."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.currencies import in_dollars
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.ledger import Ledger, category_codes, microseconds
from aml_compact_pipeline.core.subjects import has_subjects
from aml_compact_pipeline.features.compute import compute_features, longest_hours
from aml_compact_pipeline.features.cycles import OVER_BUDGET
from aml_compact_pipeline.features.periods import period_features
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Columns, Timeline

_PER_SECOND = 1_000_000
# A slice replays its overlap before it starts. That is far cheaper by the row than its own features,
# and stays so in total while the overlap is at most this many times the slice.
_OVERLAP_RATIO = 4
_ROW_GROUP = 131_072
_CATEGORIES = ("payment_currency", "receiving_currency", "payment_format")


class SliceSummary(TypedDict):
    rows: int
    rows_over_cycle_budget: int
    unrated: list[str]
    """The ledger's currencies that have no exchange rate."""


@dataclass(frozen=True)
class _Shared:
    """What all slices of a ledger use. Arrays are in the timeline's order."""

    settings: FeatureSettings
    timeline: Timeline
    bounds: list[int]
    categories: Columns
    unrated: list[str]


# By the ledger's id, until its last slice is written or the ledger is gone.
_shared: dict[int, _Shared] = {}


def plan_slices(ledger: Ledger, settings: FeatureSettings) -> int:
    """The number of slices, which depends on the data and the settings alone."""
    if ledger.info.unit != "transfer":
        return 1
    return len(_bounds(np.sort(microseconds(ledger.transactions)), settings)) - 1


def write_slice(ledger: Ledger, settings: FeatureSettings, index: int, path: Path) -> SliceSummary:
    """Write `row` and the float32 model columns of one slice. The counts add up over slices."""
    if ledger.info.unit == "node":
        assert ledger.attributes is not None
        rows = np.arange(ledger.attributes.num_rows)
        attributes = {name: ledger.attributes[name].to_numpy() for name in ledger.attributes.column_names}
        return _write(rows, attributes, [], [], path)
    if has_subjects(ledger.info):
        columns, unrated = period_features(ledger, settings.units_per_dollar)
        return _write(np.arange(ledger.transactions.num_rows), columns, [], unrated, path)
    shared = _share(ledger, settings)
    lo, hi = shared.bounds[index : index + 2]
    rows = shared.timeline.row[lo:hi]
    graph, over_budget = compute_features(shared.timeline, lo, hi, settings)
    raw = {
        "amount_paid": shared.timeline.amount[lo:hi],
        "amount_received": ledger.transactions["amount_received"].to_numpy()[rows],
        **{name: codes[lo:hi] for name, codes in shared.categories.items()},
    }
    if hi == shared.bounds[-1]:
        _shared.pop(id(ledger), None)
    return _write(rows, raw | graph, over_budget, shared.unrated, path)


def gather_rows(files: Sequence[Path], rows: np.ndarray) -> pa.Table:
    """Those source rows, in the order given. Holds the result and one row group at a time."""
    rows = np.asarray(rows, np.int64)
    wanted, places = np.unique(rows, return_inverse=True)
    index = pd.Index(wanted)
    names = pq.read_schema(files[0]).names[1:]
    values = np.empty((len(names), len(wanted)), np.float32)
    seen = np.zeros(len(wanted), np.bool_)
    for path in files:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                found = index.get_indexer(file.read_row_group(group, ["row"])["row"].to_numpy())
                if len(taken := np.flatnonzero(found >= 0)):
                    found = found[taken]
                    seen[found] = True
                    for out, column in zip(values, file.read_row_group(group, names).columns, strict=True):
                        out[found] = column.to_numpy()[taken]
    if not seen.all():
        raise KeyError(f"No slice holds rows {some(wanted[~seen])}")
    if len(wanted) < len(rows):
        values = values.take(places, axis=1)
    else:
        for out in values:
            out[:] = out[places]
    return pa.table({"row": rows, **dict(zip(names, values, strict=True))})


def _bounds(time: np.ndarray, settings: FeatureSettings) -> list[int]:
    """Where slices start and end among the sorted times."""
    ticks = round(longest_hours(settings) * 3600 * _PER_SECOND)
    bounds = [0]
    while (lo := bounds[-1]) < len(time):
        overlap = lo - int(np.searchsorted(time, time[lo] - ticks))
        rows = max(settings.slice_rows, overlap // _OVERLAP_RATIO)
        # A short remainder joins this slice sooner than replay an overlap of its own.
        bounds.append(lo + rows if len(time) - lo - rows > rows // 4 else len(time))
    return bounds


def _share(ledger: Ledger, settings: FeatureSettings) -> _Shared:
    if (shared := _shared.get(id(ledger))) and shared.settings == settings:
        return shared
    table = ledger.transactions
    coded = {name: category_codes(table[name]) for name in _CATEGORIES}
    amount, dollars = table["amount_paid"].to_numpy(), None
    unrated: list[str] = []
    if settings.feature_set == "extended":
        dollars, unrated = in_dollars(amount, *coded["payment_currency"], settings.units_per_dollar)
    sender, receiver = table["source"].to_numpy(), table["target"].to_numpy()
    timeline = Timeline.of(sender, receiver, microseconds(table), _PER_SECOND, amount, dollars)
    categories = {}
    for name, (codes, names) in coded.items():
        # Numbered as they first occur in time, so that a later category renumbers no earlier row.
        categories[name] = pd.factorize(codes[timeline.row])[0].astype(np.min_scalar_type(len(names)))
    (paid, paid_names), (received, received_names) = coded["payment_currency"], coded["receiving_currency"]
    same = pd.Index(received_names).get_indexer(paid_names).astype(np.int32)
    categories["cross_currency"] = (same[paid] != received)[timeline.row]
    shared = _shared[id(ledger)] = _Shared(
        settings, timeline, _bounds(timeline.time, settings), categories, unrated
    )
    weakref.finalize(ledger, _shared.pop, id(ledger), None)
    return shared


def _write(
    rows: np.ndarray, columns: Columns, over_budget: list[int], unrated: list[str], path: Path
) -> SliceSummary:
    arrays = [rows.astype(np.int64), *(column.astype(np.float32, copy=False) for column in columns.values())]
    fields = [pa.field("row", pa.int64(), False), *(pa.field(name, pa.float32(), False) for name in columns)]
    schema = pa.schema(fields, {OVER_BUDGET: str(over_budget)})
    with atomic(path) as scratch:
        # Dictionaries and statistics would take longer than the features themselves.
        pq.write_table(
            pa.table(arrays, schema=schema), scratch, row_group_size=_ROW_GROUP,
            compression="lz4", use_dictionary=False, write_statistics=False,
        )  # fmt: skip
    return {"rows": len(rows), "rows_over_cycle_budget": len(over_budget), "unrated": unrated}

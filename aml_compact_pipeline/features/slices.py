"""A ledger's model columns, written as time slices that can be computed apart and in any order."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.currencies import in_dollars
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.mapped import blocks, unload
from aml_compact_pipeline.core.sorted_transfers import CATEGORIES, SortedTransfers, stable_order
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.core.units import load_part
from aml_compact_pipeline.features.compute import compute_features, longest_hours
from aml_compact_pipeline.features.cycles import OVER_BUDGET
from aml_compact_pipeline.features.outputs import MOST_PLAIN_ROWS, Computed
from aml_compact_pipeline.features.periods import party_spans
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Columns, Timeline, Wanted, ticks_in
from aml_compact_pipeline.sources import sorted_transfers

_PER_SECOND = 1_000_000
# A slice replays its overlap before it starts. That is far cheaper by the row than its own features, and
# stays so in total while the overlap is at most this many times the rows that it writes.
_OVERLAP_PER_ROW = 16
# Where few rows are wanted, this bounds the rows that a slice holds in memory.
_SPAN_PER_ROW = 4
# Each file is one row group, and is written and read by one thread.
_FILE_ROWS = 131_072
_TIE_BLOCK = 65_536


class Span(NamedTuple):
    """Places in the order that features see: by time, and then by row. Or parties, where rows are theirs."""

    lo: int
    hi: int

    @property
    def name(self) -> str:
        return f"{self.lo:010}-{self.hi:010}"

    @classmethod
    def named(cls, name: str) -> "Span":
        return cls(*map(int, name.split("-")))


class SliceSummary(TypedDict):
    rows: int
    rows_over_cycle_budget: int
    unrated: list[str]
    """The ledger's currencies that have no exchange rate."""


def plan_slices(ledger: Ledger, settings: FeatureSettings, wanted: np.ndarray) -> list[Span]:
    """Spans that hold every row that the mask marks. They depend on the data and the settings alone."""
    if ledger.info.unit.by_period:
        return [Span(*each) for each in party_spans(ledger, settings)]
    if not ledger.info.unit.is_payment:
        return [Span(0, len(wanted))]
    transfers, ticks = sorted_transfers(ledger), ticks_in(longest_hours(settings), _PER_SECOND)
    time = transfers.time
    marked = np.concatenate([wanted[transfers.row[block]] for block in blocks(len(time))])
    spans, lo = [], 0
    while lo < len(time) and marked[lo := lo + int(marked[lo:].argmax())]:
        first, lo = lo, int(time.searchsorted(time[lo]))
        overlap = lo - int(time.searchsorted(time[lo] - ticks))
        rows = max(settings.slice_rows, overlap // _OVERLAP_PER_ROW)
        ahead = np.flatnonzero(marked[first : first + _SPAN_PER_ROW * rows])
        # A short remainder joins this slice sooner than replay an overlap of its own.
        last = first + ahead[-1 if len(ahead) <= rows * 5 // 4 else rows - 1]
        # Slices end with a moment, where this order and the stored one agree.
        spans.append(Span(lo, int(time.searchsorted(time[last], "right"))))
        lo = spans[-1].hi
    return spans


def compute_slice(ledger: Ledger, settings: FeatureSettings, wanted: np.ndarray, span: Span) -> Computed:
    return load_part(ledger.info.unit.features)(ledger, settings, wanted, span)


def write_slice(
    ledger: Ledger, settings: FeatureSettings, wanted: np.ndarray, span: Span, folder: Path
) -> SliceSummary:
    """Write `row` and the float32 model columns of a span's wanted rows. The counts add up over slices."""
    columns, unrated, rows, over_budget = compute_slice(ledger, settings, wanted, span)
    rows = np.arange(len(wanted)) if rows is None else rows
    arrays = [rows.astype(np.int64), *(column.astype(np.float32, copy=False) for column in columns.values())]
    fields = [pa.field("row", pa.int64(), False), *(pa.field(name, pa.float32(), False) for name in columns)]
    table = pa.table(arrays, schema=pa.schema(fields))
    codec = "lz4" if np.count_nonzero(wanted) > MOST_PLAIN_ROWS else "none"

    def write(number: int, start: int) -> None:
        part = table.slice(start, _FILE_ROWS)
        listed = np.intersect1d(np.array(over_budget, np.int64), part["row"]).tolist() if over_budget else []
        # Dictionaries and statistics would take longer than the features themselves.
        pq.write_table(
            part.replace_schema_metadata({OVER_BUDGET: str(listed)}), folder / f"{number:04}.parquet",
            compression=codec, use_dictionary=False, write_statistics=False, write_batch_size=_FILE_ROWS,
        )  # fmt: skip

    list(side_by_side([partial(write, *each) for each in enumerate(range(0, len(rows), _FILE_ROWS))]))
    return {"rows": len(rows), "rows_over_cycle_budget": len(over_budget), "unrated": list(unrated)}


def own_features(ledger: Ledger, *_: object) -> Computed:
    """The columns that the source gave."""
    assert ledger.attributes is not None
    return Computed({name: ledger.attributes[name].to_numpy() for name in ledger.attributes.column_names})


def transfer_features(ledger: Ledger, settings: FeatureSettings, wanted: np.ndarray, span: Span) -> Computed:
    transfers = sorted_transfers(ledger)
    ticks = ticks_in(longest_hours(settings), _PER_SECOND)
    start = int(transfers.time.searchsorted(transfers.time[span.lo] - ticks))
    positions = _ties_by_row(transfers, start, span.hi)
    timeline, unrated = _timeline(transfers, positions, settings)
    at = (span.lo - start + np.flatnonzero(wanted[timeline.row[span.lo - start :]])).astype(np.int32)
    raw = _raw_columns(transfers, positions[at])
    del positions
    unload()
    graph, over_budget = compute_features(timeline, Wanted.in_order(at), settings)
    return Computed(raw | graph, unrated, timeline.row[at], over_budget)


def _ties_by_row(transfers: SortedTransfers, start: int, end: int) -> np.ndarray:
    """The stored positions from `start` to `end`, in the order that features see."""
    time, positions = transfers.time, np.empty(end - start, np.int32)

    def arrange(lo: int, hi: int) -> None:
        key = np.zeros(hi - lo, np.int64)
        np.cumsum(time[lo + 1 : hi] != time[lo : hi - 1], out=key[1:])
        positions[lo - start : hi - start] = lo + stable_order(
            (key << 30 | transfers.row[lo:hi]).view(np.uint64)
        )

    bounds = np.unique([*time.searchsorted(time[start:end:_TIE_BLOCK]), end]).tolist()
    list(side_by_side([partial(arrange, lo, hi) for lo, hi in pairwise(bounds)]))
    return positions


def _timeline(
    transfers: SortedTransfers, positions: np.ndarray, settings: FeatureSettings
) -> tuple[Timeline, list[str]]:
    columns = (
        transfers.row, transfers.time, transfers.sender, transfers.receiver, transfers.amount,
        transfers.currency.codes, transfers.new_pair,
    )  # fmt: skip
    row, time, sender, receiver, amount, currency, new_pair = side_by_side(
        [partial(column.__getitem__, positions) for column in columns]
    )
    unload()
    time -= transfers.time[0]
    dollars, unrated = amount, list[str]()
    if settings.feature_set == "extended":
        dollars, unrated = in_dollars(amount, currency, transfers.currency.names, settings.units_per_dollar)
    return Timeline.in_order(row, time, _PER_SECOND, sender, receiver, amount, dollars, new_pair), unrated


def _raw_columns(transfers: SortedTransfers, positions: np.ndarray) -> Columns:
    columns = {
        "amount_paid": transfers.amount[positions],
        "amount_received": transfers.amount_received(positions),
    }
    for name, field in CATEGORIES.items():
        # Numbered as they first occur in time, so that a later category renumbers no earlier row.
        columns[name] = np.array(transfers.arrival[field], np.float32)[
            getattr(transfers, field).codes[positions]
        ]
    paid, received = transfers.currency, transfers.receiving_currency
    same = pd.Index(received.names).get_indexer(paid.names)
    return columns | {"cross_currency": same[paid.codes[positions]] != received.codes[positions]}

"""The one shape that every source is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field

from aml_compact_pipeline.core import mapped
from aml_compact_pipeline.core.mapped import blocks, read_array
from aml_compact_pipeline.core.sorted_transfers import (
    FOLDER,
    SortedTransfers,
    StoredTransactions,
    read_column,
)
from aml_compact_pipeline.core.units import TRANSFER, StoredUnit

T = TypeVar("T")

TYPOLOGIES = (
    "fan-out",
    "fan-in",
    "cycle",
    "scatter-gather",
    "gather-scatter",
    "stack",
    "bipartite",
    "random",
)

# The name of the score that cuts the strata, unless the user has given it one.
ENSEMBLE = "ensemble"

Period = Literal["month", "week", "all"]

CATEGORY = pa.dictionary(pa.int32(), pa.string())

# One row per data row of the source, in its order, so that a row's position is its `row`.
TRANSACTIONS = pa.schema(
    [
        ("timestamp", pa.timestamp("us")),  # UTC, where the source gives a zone
        ("source", pa.int32()),  # a row of the accounts table
        ("target", pa.int32()),  # the receiver
        ("amount_paid", pa.float64()),
        ("payment_currency", CATEGORY),  # categories hold "" where the source has no such column
        ("amount_received", pa.float64()),
        ("receiving_currency", CATEGORY),
        ("payment_format", CATEGORY),
        ("label", pa.int8()),  # null marks context: never trained on, sampled or counted
        ("typology", CATEGORY),  # null unless the row is illicit and its typology is known
        ("attempt", pa.int32()),  # the laundering attempt, where known
        ("own_score", pa.float64()),  # all null unless the mapping names a score column
        ("alert", pa.int8()),  # all null unless the mapping names an alert column
    ]
)

# In order of first appearance, a row's sender before its receiver.
ACCOUNTS = pa.schema([("bank", pa.string()), ("number", pa.string())])

# Where cases are parties (accounts or customers) by period: one row for each row of `transactions`.
SUBJECTS = pa.schema(
    [
        ("end", pa.timestamp("us")),  # the first moment after the period
        ("period", CATEGORY),  # 2025-03, 2025-W10 or all
        ("rule", CATEGORY),  # null without an alert; the rules of several alerts are joined by " + "
        ("alerts", pa.int32()),
    ]
)

# One row for each alert of a case.
ALERTS = pa.schema(
    [
        ("row", pa.int64()),
        ("rule", pa.string()),
        ("value", pa.float64()),  # what tripped the rule
        ("outcome", pa.int8()),  # as its analyst closed it, whatever a report says; null while it is open
    ]
)

# One row for each account.
HOLDERS = pa.schema(
    [
        ("party", pa.int32()),  # a row of the parties table, or -1; of a joint account, the first
        (
            "stand_in",
            pa.bool_(),
        ),  # for no counterparty, as with cash: each serves one account, in one direction
    ]
)


class Totals(BaseModel):
    """One currency's debits and credits in the files, and what own accounts paid and received as read."""

    currency: str
    debits: float
    credits: float
    paid: float
    received: float


class Reconciliation(BaseModel):
    files: int
    bookings: int
    booked_twice: int
    """Payments between two own accounts whose legs were joined."""
    payments: int
    no_counterparty: int
    left_out: int = 0
    """Bookings that `keep` left out."""
    repeated: int = 0
    """Bookings that a later file has too, and that count once."""
    reversals: int = 0
    """Bookings that undo another. They are left out, as are the `reversed` ones that they name."""
    reversed: int = 0
    totals: list[Totals]

    @property
    def unused(self) -> int:
        return self.left_out + self.repeated + self.reversals + self.reversed


class TableCounts(BaseModel):
    """What became of the rows of a table beside the payments."""

    files: int
    rows: int
    left_out: int
    """By `keep`."""
    replaced: int
    """By a later row with the same id."""
    unmatched: int = 0
    """Alerts, reports or scores that belong to no case."""


class OwnModel(BaseModel):
    """A model whose scores came with the ledger."""

    name: str
    threshold: float | None
    """Its owner's. It flags a score of at least this."""
    unscored: int
    """Rows with no score, which it does not flag."""


class SourceInfo(BaseModel):
    """What a source says about itself. It enters the manifest, so it holds no path and no account."""

    model_config = ConfigDict(validate_assignment=True)

    layout: str
    unit: StoredUnit = TRANSFER
    period: Period | None = None
    """Set where cases are parties by period."""
    simulated: bool = False
    """Made by our simulator."""
    private: bool = False
    """Its cases stay on this machine unless the user allows otherwise. This changes no case."""
    publishable: bool = True
    """False where the licence forbids publishing derived data."""
    licence: str | None = None
    """The Hub's identifier, such as `cdla-sharing-1.0`."""
    credit: str | None = None
    time_zone: str | None = None
    """Where days begin at midnight."""
    midnights: set[int] = Field(default=set(), exclude=True)
    """The days, from 1970, whose start lies between some time as it is written and as it is in UTC."""
    out_of_order: bool = False
    """The order of the file's rows cannot stand for that of time."""
    lasting_labels: bool = False
    """A party's label is the same in every period, so its earlier periods give its later ones away."""
    rule_joint: str = " + "
    """Between the rules of one case. It has more pluses where a rule's own name holds one."""
    typologies: list[str] = []
    pattern_rows: int = 0
    unmatched_pattern_rows: int = 0
    reconciliation: Reconciliation | None = None
    """Where the source is bookings."""
    rows_left_out: int = 0
    """Alerts, reports and scores that belong to no case."""
    tables: dict[str, TableCounts] = {}
    """By section of the mapping."""
    overruled_alerts: int = 0
    """Cleared alerts of cases that a report makes illicit."""
    models: list[OwnModel] = []
    """The first one's scores are also `own_score`."""
    currency: str | None = None
    """The reporting currency."""
    notes: list[str] = []
    """What a user should know about how the files were read."""
    warnings: list[str] = []
    """Signs that the files were read wrongly."""

    @property
    def scorer(self) -> str:
        """The name of the baseline whose score cuts the strata."""
        return self.models[0].name if self.models else ENSEMBLE

    @property
    def mapped(self) -> bool:
        """Read through a user's mapping: aliases only, time partitions and past-only contexts by default."""
        return self.layout in ("own", "bookings")


@dataclass(frozen=True)
class Ledger:
    """A dataset as read.

    Where the unit is `node`, each row of `transactions` is a node whose `source` and `target` are its
    own row, `links` holds the edges (`source`, `target`) and `attributes` the nodes' own features.

    Where the unit is `by_period`, each row is a party in a period, in order of period and then party. Its
    `timestamp` is the period's start, `source` and `target` are both its row of `parties`, and its amounts
    are what it paid and received, at face value. The payments then lie in `payments`.
    """

    transactions: pa.Table
    """A `StoredTransactions`, where a ledger of transfers was loaded from its folder."""
    accounts: pa.Table
    info: SourceInfo
    links: pa.Table | None = None
    attributes: pa.Table | None = None
    payments: pa.Table | None = None
    """Like a ledger's transfers, and stored as they are, but with no label, typology, score or alert."""
    subjects: pa.Table | None = None
    parties: pa.Table | None = None
    """Each party's real `bank` and `number`."""
    holders: pa.Table | None = None
    joint_holders: pa.Table | None = None
    """The `account` and `party` of each holder but an account's first."""
    alerts: pa.Table | None = None
    reported: pa.Table | None = None
    """The `row` of each case that a report covers."""
    scores: pa.Table | None = None
    """By row of `transactions`, a column for each of `info.models`. Null is no score."""
    shown: pa.Table | None = None
    """By row of `transactions`, a category for each column that the mapping lets prompts show, if any."""
    payments_shown: pa.Table | None = None
    """The same, by payment."""
    first_order: pa.Table | None = None
    """The `identity` of each row and then each party, in the order in which version 0.1 drew from them."""
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once(self, work: Callable[["Ledger"], T]) -> T:
        """What many stages and parts work out from the whole ledger is kept with it."""
        if work not in self._known:
            self._known[work] = work(self)
        return self._known[work]

    @property
    def transfers(self) -> pa.Table:
        """The payments between accounts, whatever a row is."""
        return self.transactions if self.payments is None else self.payments

    @property
    def periods(self) -> pa.ChunkedArray:
        """The name of each row's period, where the unit is `by_period`."""
        assert self.subjects is not None
        return self.subjects["period"]

    def is_reported(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows, [] if self.reported is None else self.reported["row"].to_numpy())

    def save(self, folder: Path) -> None:
        """Every stage opens the long tables of parties by period, so those are in a form that is mapped."""
        for name in _TABLES:
            if (table := getattr(self, name)) is None:
                continue
            if self.info.unit.by_period and name != "payments":
                with pa.ipc.new_stream(folder / f"{name}.arrow", table.schema) as stream:
                    stream.write_table(table.combine_chunks())
            else:
                pq.write_table(table, folder / f"{name}.parquet", row_group_size=mapped.BLOCK_ROWS)
        (folder / "source.json").write_text(self.info.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Ledger":
        info, paths = load_info(folder), {name: folder / f"{name}.parquet" for name in _TABLES}
        tables = {
            path.stem: pa.ipc.open_stream(pa.py_buffer(read_array(path, np.uint8))).read_all()
            for path in folder.glob("*.arrow")
        }
        if (folder / FOLDER).exists():
            marks = paths.pop(name := "payments" if info.unit.by_period else "transactions")
            label = read_column(marks, "label")
            label = label if info.unit.by_period else pa.chunked_array([label.combine_chunks()])
            tables[name] = StoredTransactions(
                SortedTransfers.load(folder / FOLDER), marks, label, TRANSACTIONS
            )
        tables |= {name: pq.read_table(path) for name, path in paths.items() if path.exists()}
        return cls(info=info, **tables)


_TABLES = (
    "transactions",
    "accounts",
    "links",
    "attributes",
    "payments",
    "subjects",
    "parties",
    "holders",
    "joint_holders",
    "alerts",
    "reported",
    "scores",
    "shown",
    "payments_shown",
    "first_order",
)


def load_info(folder: Path) -> SourceInfo:
    return SourceInfo.model_validate_json((folder / "source.json").read_bytes())


def category_codes(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Codes into the sorted names, -1 for null, whatever the chunks and their dictionaries."""
    names = sorted({name for chunk in column.chunks for name in chunk.dictionary.to_pylist()})
    position = {name: code for code, name in enumerate(names)}
    parts = [np.empty(0, np.int32)]
    for chunk in column.chunks:
        lookup = np.array([*(position[name] for name in chunk.dictionary.to_pylist()), -1], np.int32)
        parts.append(lookup[chunk.indices.fill_null(-1).to_numpy()])
    return np.concatenate(parts), names


def rows_of(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """`take` for ascending rows, which holds one block of a mapped table at a time."""
    spans = (
        (block, rows[slice(*rows.searchsorted([block.start, block.stop]))]) for block in blocks(len(table))
    )
    return pa.concat_tables([table[block].take(own - block.start) for block, own in spans]).combine_chunks()


def labels(transactions: pa.Table) -> np.ndarray:
    """1 for illicit, 0 for benign and -1 for context."""
    return transactions["label"].fill_null(-1).to_numpy()


def microseconds(transactions: pa.Table) -> np.ndarray:
    return transactions["timestamp"].cast(pa.int64()).to_numpy()

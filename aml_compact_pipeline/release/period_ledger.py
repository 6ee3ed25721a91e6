"""The ledger of a release whose cases are parties by period: its tables, and its cases opened."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts import (
    Graph,
    Investigation,
    PeriodInvestigation,
    PeriodView,
    ledger_table,
    period_heading,
)
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ledger import CATEGORY, Ledger
from aml_compact_pipeline.core.subjects import Subjects, matches
from aml_compact_pipeline.release.ledger import TARGETS, ReleasedLedger

PERIOD_TARGETS = pa.schema(
    [
        *TARGETS.set(1, pa.field("position", pa.int64())),  # negative, and the same in every build
        ("end", pa.int64()),  # of the period, in the ledger's microseconds
        ("accounts", pa.list_(pa.int32())),  # the party's that have had a transfer by then
        ("heading", pa.string()),
        ("hash", pa.string()),  # of the ledger before `end`, so that answers outlast a new delivery
    ]
)


def period_ledger_tables(
    ledger: Ledger, splits: Iterable[pd.DataFrame], listed: Iterable[pa.Table], seed: int
) -> dict[str, pa.Table]:
    """`listed` has the transfers of the splits' graph texts."""
    subjects, cases = Subjects.of(ledger), pd.concat(splits)
    graph = Graph.of(ledger, seed)
    table = ledger_table(graph)
    table = table.set_column(
        table.schema.get_field_index("payment_format"), "payment_format", _described(subjects).take(graph.row)
    )
    sender, receiver = table["sender"].to_numpy(), table["receiver"].to_numpy()
    number = np.full(ledger.accounts.num_rows, -1)
    number[graph.sender], number[graph.receiver] = sender, receiver
    # Accounts are numbered as they are first used, so this many are known before each position.
    known = np.r_[0, np.maximum.accumulate(np.maximum(sender, receiver)) + 1]

    rows = cases["row"].to_numpy()
    ends = subjects.edges[subjects.period[rows] + 1]
    by_party = np.argsort(subjects.holdings.party, kind="stable")
    at, holding = matches(subjects.party[rows], subjects.holdings.party[by_party])
    held = pd.Series(number[subjects.holdings.account[by_party[holding]]], at)
    accounts = held[held < known[graph.time.searchsorted(ends)][at]].groupby(level=0).agg(sorted)
    shown = pd.concat(each.select(["case_id", "row"]).to_pandas() for each in listed)
    context = pd.Series(np.argsort(graph.row)[shown["row"]], shown["case_id"]).groupby(level=0).agg(list)

    hashes, records = _hashes(table, graph.time.searchsorted(subjects.edges)), []
    for place, (case_id, text) in enumerate(cases[["case_id", "graph_text"]].itertuples(index=False)):
        end, own = int(ends[place] - graph.time[0]), list(map(int, accounts.get(place, [])))
        records.append(
            {
                "case_id": case_id,
                "position": -1 - int(digest([end, own])[:12], 16),
                "context": context.get(case_id, []),
                "same_attempt": [],
                "end": end,
                "accounts": own,
                "heading": period_heading(text),
                "hash": hashes[subjects.period[rows[place]]],
            }
        )
    return {"ledger": table, "targets": pa.Table.from_pylist(records, PERIOD_TARGETS)}


def _hashes(table: pa.Table, horizons: np.ndarray) -> list[str]:
    """By period, of the transfers up to its end."""
    state, hashes = hashlib.sha256(), []
    for start, stop in pairwise(horizons):
        part = table[start:stop].drop_columns(["by_sender", "by_receiver"]).to_pandas()
        state.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        hashes.append(state.hexdigest()[:12])
    return hashes


def _described(subjects: Subjects) -> pa.Array:
    """Each payment's format, with the columns that the mapping lets prompts show."""
    columns = [subjects.payments["payment_format"], *subjects.payment_columns.values()]
    frame = pa.table(columns, list(map(str, range(len(columns))))).to_pandas()
    kinds = frame.groupby(list(frame), observed=True, dropna=False, sort=False).ngroup()
    names = [
        ", ".join(each for each in kind if isinstance(each, str) and each)
        for kind in frame.loc[kinds.drop_duplicates().sort_values().index].itertuples(index=False)
    ]
    return pa.array(names).take(kinds.to_numpy()).dictionary_encode().cast(CATEGORY)


class PeriodLedger(ReleasedLedger):
    """A case sees nothing after its own period, so no split has rows to hide."""

    @property
    def past_only(self) -> bool:
        return True

    @cached_property
    def _by_position(self) -> pd.DataFrame:
        """Holders of the same accounts share a position, and see the same."""
        return self.targets.drop_duplicates("position").set_index("position")

    def hash_at(self, position: int) -> str | None:
        return self._by_position["hash"].get(position)

    def _view(self, position: int) -> PeriodView:
        return PeriodView.until(self.index, int(self._by_position.at[position, "end"]))

    def _investigation(self, target: pd.Series) -> Investigation:
        position, accounts = int(target["position"]), target["accounts"].tolist()
        return PeriodInvestigation(
            self._view(position), position, accounts, target["heading"], target["hash"]
        )

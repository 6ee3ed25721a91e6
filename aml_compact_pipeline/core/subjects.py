"""A ledger whose cases are parties (accounts or customers) by period, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.ledger import Ledger, category_codes, microseconds


def matches(keys: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a position in `keys` and one in the ascending `ordered` that hold the same number."""
    first = ordered.searchsorted(keys)
    return runs(first, ordered.searchsorted(keys, "right") - first)


def runs(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of `counts` numbers from `first`: the run that each number is in, and that number."""
    at = np.repeat(np.arange(len(first)), counts)
    return at, np.arange(len(at)) + (first - counts.cumsum() + counts)[at]


@dataclass(frozen=True)
class Holdings:
    """Each pair of an account and a party that holds it, in order of account and then party."""

    account: np.ndarray
    party: np.ndarray

    @classmethod
    def of(cls, account: np.ndarray, party: np.ndarray) -> "Holdings":
        """A pair with -1 on either side is none."""
        pairs = np.unique((account.astype(np.int64) << 32 | party)[(account >= 0) & (party >= 0)])
        return cls((pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32))

    def holders(self, accounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position in `accounts` once for each of its holders, and that holder."""
        starts, accounts = self._starts, np.minimum(accounts, len(self._starts) - 2)
        first = starts[accounts]
        at, holding = runs(first, starts[accounts + 1] - first)
        return at, self.party[holding]

    def holds(self, party: np.ndarray, account: np.ndarray) -> np.ndarray:
        (at, holder), found = self.holders(account), np.zeros(len(account), bool)
        found[at[holder == party[at]]] = True
        return found

    @cached_property
    def _starts(self) -> np.ndarray:
        """By account, up to one past the last that has a holder."""
        return np.r_[0, np.bincount(self.account).cumsum(), len(self.account)].astype(np.int32)


@dataclass(frozen=True)
class Subjects:
    party: np.ndarray
    """By row, as is `period`."""
    period: np.ndarray
    edges: np.ndarray
    """Period p runs from `edges[p]` up to `edges[p + 1]`, in microseconds."""
    names: list[str]
    """By period. One that has no row has no name."""
    parties: int
    owner: np.ndarray
    """Each account's first holder, or -1."""
    holdings: Holdings
    is_nobody: np.ndarray
    """By account: it stands in for no counterparty, as with cash."""
    payments: pa.Table
    rule: pa.ChunkedArray | None
    columns: dict[str, pa.ChunkedArray]
    """What prompts may show of each row. `payment_columns` is the same for each payment."""
    payment_columns: dict[str, pa.ChunkedArray]

    @classmethod
    def of(cls, ledger: Ledger) -> "Subjects":
        return ledger.once(cls._of)

    @classmethod
    def _of(cls, ledger: Ledger) -> "Subjects":
        subjects, holders = ledger.subjects, ledger.holders
        assert subjects is not None and holders is not None and ledger.parties is not None
        starts = microseconds(ledger.transactions)
        edges = np.union1d(pd.unique(starts), pd.unique(subjects["end"].cast(pa.int64()).to_numpy()))
        period, (codes, names) = edges.searchsorted(starts), category_codes(subjects["period"])
        named = np.full(len(edges) - 1, -1)
        named[period] = codes
        owner = holders["party"].to_numpy()
        held = [np.array([np.arange(len(owner)), owner])]
        held += [np.array(ledger.joint_holders.columns)] if ledger.joint_holders else []
        return cls(
            party=ledger.transactions["source"].to_numpy(),
            period=period,
            edges=edges,
            names=[names[code] if code >= 0 else "" for code in named],
            parties=ledger.parties.num_rows,
            owner=owner,
            holdings=Holdings.of(*np.hstack(held)),
            is_nobody=holders["stand_in"].to_numpy(),
            payments=ledger.payments,
            rule=subjects["rule"] if subjects["rule"].null_count < subjects.num_rows else None,
            columns=_by_name(ledger.shown),
            payment_columns=_by_name(ledger.payments_shown),
        )

    def period_at(self, times: np.ndarray | int) -> np.ndarray:
        return np.asarray(self.edges.searchsorted(times, "right") - 1)

    def row_of(self, party: np.ndarray, period: np.ndarray) -> np.ndarray:
        """-1 where that party's period is no row."""
        return pd.Index(self.period << 32 | self.party).get_indexer(period << 32 | party)


def _by_name(table: pa.Table | None) -> dict[str, pa.ChunkedArray]:
    return {} if table is None else dict(zip(table.column_names, table.columns, strict=True))

"""What each row of a ledger is about, whatever its place in the files, and the ids that hide it."""

import hashlib
import hmac
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from aml_compact_pipeline.core.ids import case_ids
from aml_compact_pipeline.core.ledger import Ledger, SourceInfo, category_codes, labels, microseconds
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.shuffle import mix
from aml_compact_pipeline.core.sorted_transfers import StoredTransactions
from aml_compact_pipeline.sources.checksums import AMLWORLD_LAYOUT

_KEY_PAYMENTS = 4
# A payment's chance to enter the key halves with each such span that it comes later: two days.
_KEY_HALF_LIFE = 2 * 86_400_000_000
_KEY_ROUNDS = 50_000


def goes_by_line(info: SourceInfo) -> bool:
    """AMLworld and Elliptic are finished files, whose published designs know a row by its line."""
    return not info.unit.has_party or (info.unit.is_payment and info.layout == AMLWORLD_LAYOUT)


class Identities:
    """A row is a party in a period, a payment or a node. Ids are hashes of that under a secret key."""

    def __init__(self, ledger: Ledger, key: str | None = None) -> None:
        """`key` is the one that a record of reviews has fixed."""
        self.ledger, self._fixed_key, self.by_line = ledger, key, goes_by_line(ledger.info)

    @cached_property
    def of_rows(self) -> np.ndarray:
        """A distinct number for each row. It has no key, so it must stay in `raw/` and `work/`."""
        transactions, unit = self.ledger.transactions, self.ledger.info.unit
        if unit.has_party and not unit.by_period:
            numbers = np.empty(len(transactions), np.uint64)
            for rows, _, hashes in _of_payments(self.ledger):
                numbers[rows] = hashes
            return _told_apart(numbers, transactions)
        party = self.of_parties[transactions["source"].to_numpy()]
        if not unit.by_period:
            return party
        codes, names = category_codes(self.ledger.periods)
        periods = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in names], np.uint64)
        return mix(party + periods[codes])

    def in_period(self, name: str | None) -> np.ndarray:
        """What `of_rows` would give each party in one of the ledger's periods, whether or not it is a row."""
        if not (name and self.ledger.info.unit.by_period and name in category_codes(self.ledger.periods)[1]):
            return np.empty(0, np.uint64)
        return mix(self.of_parties + np.uint64(xxhash.xxh3_64_intdigest(name.encode())))

    @property
    def of_parties(self) -> np.ndarray:
        return self.ledger.once(_of_parties)

    @property
    def key(self) -> str:
        """Made from a few of the first days' payments, with their real account numbers.

        Only someone who has the ledger knows those, yet any home finds the same key in the same files. They
        are chosen by their hashes, so that more payments, or another order, hardly ever change the choice.
        """
        return self._fixed_key or self.ledger.once(_key)

    def draws(self, rows: np.ndarray) -> np.ndarray:
        """What a draw shuffles, so that a row keeps its turn when other rows come and go."""
        return rows if self.by_line else self._first_places(self.of_rows[rows], self._keyed(rows))

    def ties(self, rows: np.ndarray, benign: np.ndarray) -> np.ndarray | None:
        """What orders equal scores. Version 0.1 went by a row's place among the benign ones."""
        if self.by_line:
            return None
        return self._ranked(self._first_places(self.of_rows[rows], self.of_rows[rows]), benign)

    def ring_draws(self, ring: np.ndarray) -> np.ndarray:
        """By party, a name for its `ring` that stays when others come. Version 0.1 counted them off."""
        turns = pd.Series(self._first_places(self.of_parties, self.of_parties))
        return self._ranked(turns.groupby(ring).transform("min").to_numpy(), slice(None))

    def _ranked(self, turns: np.ndarray, among: np.ndarray | slice) -> np.ndarray:
        """With each place of `first_order` replaced by its rank among the chosen ones."""
        places = len(self.ledger.first_order or ())
        first = np.unique(turns[among][turns[among] < places])
        return np.where(turns < places, first.searchsorted(turns).astype(np.uint64), turns)

    def _first_places(self, identities: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Where version 0.1 had each, and `others` for those that it never saw."""
        if self.ledger.first_order is None:
            return others
        places = pd.Index(self.ledger.first_order["identity"].to_numpy()).get_indexer(identities)
        return np.where(places < 0, others, places.astype(np.uint64))

    def _keyed(self, rows: np.ndarray) -> np.ndarray:
        return mix(self.of_rows[rows] + np.uint64(int(self.key[:16], 16)))

    @cached_property
    def in_release_order(self) -> np.ndarray:
        """The ledger's row for each `row` of a release. A party's own would tell the rank of its real id."""
        transactions = self.ledger.transactions
        rows = np.arange(len(transactions))
        if not self.ledger.info.unit.by_period:
            return rows
        return np.lexsort((self._keyed(rows), microseconds(transactions)))

    def case_ids(self, dataset: str, rows: np.ndarray) -> list[str]:
        if self.by_line:
            return case_ids(dataset, self.ledger.transactions, rows.tolist())
        return _hidden("c", self.key + dataset, self.of_rows[rows])

    def party_ids(self, rows: np.ndarray) -> list[str] | None:
        """The customer, the account or the payer of each row. A node has none."""
        if not self.ledger.info.unit.has_party:
            return None
        party = self.ledger.transactions.select(["source"]).take(rows)["source"].to_numpy()
        return _hidden("p", "", party) if self.by_line else _hidden("p", self.key, self.of_parties[party])


def _hidden(letter: str, key: str, numbers: np.ndarray) -> list[str]:
    """The letter in front stops a spreadsheet from reading an id as a number."""
    signed = (hmac.digest(key.encode(), f"{letter}{each}".encode(), "sha256") for each in numbers.tolist())
    return [letter + each.hex()[:15] for each in signed]


def account_draws(accounts: pa.Table, seed: int) -> np.ndarray:
    """A seeded hash of each account's name. An account's index would tell when the file first names it."""
    hashes = (
        xxhash.xxh3_64_intdigest(f"{bank}\0{number}".encode(), seed)
        for batch in accounts.to_batches(65_536)
        for bank, number in zip(batch["bank"].to_pylist(), batch["number"].to_pylist(), strict=True)
    )
    return np.fromiter(hashes, np.uint64, accounts.num_rows)


def _of_parties(ledger: Ledger) -> np.ndarray:
    return account_draws(ledger.accounts if ledger.parties is None else ledger.parties, 0)


def _key(ledger: Ledger) -> str:
    table, best = ledger.transfers, []
    start = table.sorted.time[0] if isinstance(table, StoredTransactions) else microseconds(table).min()
    for _, times, hashes in _of_payments(ledger):
        late = (times // _KEY_HALF_LIFE - start // _KEY_HALF_LIFE).clip(max=900).astype(np.int32)
        best.append(pd.Series(np.ldexp(hashes.astype(float), late), hashes).nsmallest(_KEY_PAYMENTS))
    chosen = np.sort(pd.concat(best).nsmallest(_KEY_PAYMENTS).index).astype("<u8")
    return hashlib.pbkdf2_hmac("sha256", chosen.tobytes(), b"ids", _KEY_ROUNDS).hex()


def _of_payments(ledger: Ledger) -> Iterator[tuple[np.ndarray | slice, np.ndarray, np.ndarray]]:
    """Some payments at a time: their rows, their times, and hashes of time, payer, payee and amount."""
    table = ledger.transfers
    if stored := table.sorted if isinstance(table, StoredTransactions) else None:
        draws, time, columns = (
            stored.account_draw,
            stored.time,
            [stored.sender, stored.receiver, stored.amount],
        )
    else:
        draws, time = account_draws(ledger.accounts, 0), microseconds(table)
        columns = [table[name].to_numpy() for name in ("source", "target", "amount_paid")]
    for block in blocks(len(time)):
        state, (sender, receiver, amount) = time[block].astype(np.uint64), (each[block] for each in columns)
        for part in (draws[sender], draws[receiver], amount.view(np.uint64)):
            state = mix(state + part)
        yield stored.row[block] if stored else block, time[block], state


def _told_apart(numbers: np.ndarray, transactions: pa.Table) -> np.ndarray:
    """Payments of one time, payer, payee and amount are counted off by all else that is known of them."""
    ranked = np.sort(numbers)
    twins = np.flatnonzero(pd.Series(numbers).isin(ranked[1:][ranked[1:] == ranked[:-1]]))
    if len(twins):
        rest = transactions.take(twins)
        order = np.lexsort(
            [
                labels(rest),
                rest["alert"].fill_null(0).to_numpy(),
                *(category_codes(rest[name])[0] for name in ("payment_format", "payment_currency")),
            ]
        )
        twins = twins[order]
        numbers[twins] += pd.Series(twins).groupby(numbers[twins]).cumcount().to_numpy(np.uint64)
    return numbers


def real_ids(ledger: Ledger, rows: np.ndarray) -> pd.DataFrame:
    """The bank's own names, which only the review sheet and `trace` may show.

    A party has its id and `period`, a transfer its time, ends and amount, and a node its id.
    """
    chosen = ledger.transactions.take(rows)

    def names(end: str) -> pd.Series:
        found = (ledger.accounts if ledger.parties is None else ledger.parties).take(chosen[end]).to_pandas()
        return found["number"].where(found["bank"] == "", found["bank"] + " " + found["number"])

    if not (unit := ledger.info.unit).is_payment:
        period = {"period": ledger.periods.take(rows).to_pylist()} if unit.by_period else {}
        return pd.DataFrame({str(unit): names("source"), **period})
    return pd.DataFrame(
        {
            "time": chosen["timestamp"].to_pandas().astype(str),
            "sender": names("source"),
            "receiver": names("target"),
            "amount": chosen["amount_paid"].to_numpy(),
            "currency": chosen["payment_currency"].to_pylist(),
        }
    )

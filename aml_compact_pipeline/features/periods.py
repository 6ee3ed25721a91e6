"""Features of an account's or a customer's period. None reads a label, or anything after the period's end."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.currencies import in_dollars
from aml_compact_pipeline.core.ledger import Ledger, category_codes
from aml_compact_pipeline.core.mapped import blocks, gather
from aml_compact_pipeline.core.sorted_transfers import Lists, SortedTransfers
from aml_compact_pipeline.core.subjects import Holdings, Subjects, runs
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.features.outputs import Computed
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Columns
from aml_compact_pipeline.sources import sorted_transfers

_DAY = 86_400_000_000
# Values of a category that get columns of their own, in the order in which they first occur.
_MOST_VALUES = 12
# A counterparty with no more than so many payments is a rare one.
_RARE = 3

Named = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class _Legs:
    """One side of each payment that has a party there, in time order."""

    row: np.ndarray
    """The subject whose period holds it, or `rows` where that period is no row."""
    rows: int
    value: np.ndarray

    def count(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.row[chosen], minlength=self.rows + 1)[:-1]

    def total(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.row[chosen], self.value[chosen], self.rows + 1)[:-1]

    def most(self, values: np.ndarray) -> np.ndarray:
        found = np.zeros(self.rows + 1)
        np.maximum.at(found, self.row, values)
        return found[:-1]


def party_spans(ledger: Ledger, settings: FeatureSettings) -> list[tuple[int, int]]:
    """Parties whose features are computed together, with about `slice_rows` payments and periods."""
    subjects, transfers = Subjects.of(ledger), ledger.once(sorted_transfers)
    payments = np.diff(transfers.sent.starts + transfers.received.starts)[subjects.holdings.account]
    work = np.bincount(subjects.party, minlength=subjects.parties)
    work = work + np.bincount(subjects.holdings.party, payments, subjects.parties)
    slices = (work.cumsum() - work) // settings.slice_rows
    return list(pairwise([*np.flatnonzero(np.diff(slices, prepend=-1)).tolist(), subjects.parties]))


def period_features(
    ledger: Ledger, settings: FeatureSettings, _: object = None, span: tuple[int, int] | None = None
) -> Computed:
    """Of every period of the parties in `span`, or of all."""
    whole, transfers = Subjects.of(ledger), ledger.once(sorted_transfers)
    first, last = span or (0, whole.parties)
    rows, held = (
        np.flatnonzero((each >= first) & (each < last)) for each in (whole.party, whole.holdings.party)
    )
    holdings = Holdings(whole.holdings.account[held], whole.holdings.party[held])
    subjects = replace(whole, party=whole.party[rows], period=whole.period[rows], holdings=holdings)
    positions, source_rows = _payments_of(np.unique(holdings.account), transfers)
    time, sender, receiver, amount, currency = (
        gather(column, positions)
        for column in (
            transfers.time,
            transfers.sender,
            transfers.receiver,
            transfers.amount,
            transfers.currency.codes,
        )
    )
    value, unrated = in_dollars(np.abs(amount), currency, transfers.currency.names, settings.units_per_dollar)
    period = subjects.period_at(time)
    clocks = pd.to_datetime(time, unit="us", utc=True).tz_convert(ledger.info.time_zone).tz_localize(None)
    day = clocks.as_unit("us").asi8 // _DAY
    kinds, first_kinds = _kinds(subjects, transfers, positions, source_rows), ledger.once(_first_kinds)
    busy = partial(
        _busy, transfers, np.append(transfers.time.searchsorted(subjects.edges), len(transfers.row))
    )

    def side(name: str, own: np.ndarray, other: np.ndarray) -> Named:
        at, party = subjects.holdings.holders(own)
        chosen = subjects.holdings.holds(party, other[at]) == (name == "own")
        at, party, other = at[chosen], party[chosen], other[at[chosen]]
        row = subjects.row_of(party, period[at])
        legs = _Legs(np.where(row < 0, len(subjects.party), row), len(subjects.party), value[at])
        yield from ((f"{name}_count", legs.count()), (f"{name}_total", legs.total()))
        if name == "own":
            return
        found = [
            *_sizes(legs, amount[at], day[at]),
            *_counterparties(legs, party, other, period[at], subjects, busy),
            *_against_earlier(legs, party, period[at], subjects),
        ]
        for kind, codes in kinds.items():
            own_codes = codes[at]
            for number, code in enumerate(first_kinds[kind]):
                found.append((f"{kind}_{number}_count", legs.count(chosen := own_codes == code)))
                found.append((f"{kind}_{number}_total", legs.total(chosen)))
        yield from ((f"{name}_{part}", column) for part, column in found)

    def narrow(*each: Any) -> Columns:
        return {name: column.astype(np.float32) for name, column in side(*each)}

    sides = (("in", receiver, sender), ("out", sender, receiver), ("own", sender, receiver))
    found = side_by_side([partial(narrow, *each) for each in sides])
    columns: Columns = {name: column for each in found for name, column in each.items()}
    received, sent = columns["in_total"], columns["out_total"]
    columns["passed_on"] = np.minimum(received, sent) / np.maximum(np.maximum(received, sent), 1e-9)
    columns |= {f"shown{number}": codes[rows] for number, codes in enumerate(ledger.once(_shown_codes))}
    return Computed(columns, unrated, rows)


def _payments_of(accounts: np.ndarray, transfers: SortedTransfers) -> tuple[np.ndarray, np.ndarray]:
    """Their positions and their rows, by time and then by row."""
    listed = [
        gather(way.positions, runs(way.starts[accounts], way.starts[accounts + 1] - way.starts[accounts])[1])
        for way in (transfers.sent, transfers.received)
    ]
    positions = np.sort(np.concatenate(listed))
    return _by_time_and_row(positions[np.diff(positions, prepend=-1) > 0], transfers)


def _by_time_and_row(positions: np.ndarray, transfers: SortedTransfers) -> tuple[np.ndarray, np.ndarray]:
    time, rows = gather(transfers.time, positions), gather(transfers.row, positions)
    order = np.argsort(np.cumsum(np.diff(time, prepend=time[:1]) > 0) << 32 | rows, kind="stable")
    return positions[order], rows[order]


def _kinds(
    subjects: Subjects, transfers: SortedTransfers, positions: np.ndarray | slice, rows: np.ndarray
) -> dict[str, np.ndarray]:
    """Each payment's code in the format, and in each column that is shown."""
    kinds = {"format": gather(transfers.payment_format.codes, positions)}
    for number, column in enumerate(subjects.payment_columns.values()):
        kinds[f"shown{number}"] = category_codes(column.take(rows))[0]
    return kinds


def _first_kinds(ledger: Ledger) -> dict[str, list[int]]:
    """For each of `_kinds`, the codes that get columns."""
    subjects, transfers = Subjects.of(ledger), ledger.once(sorted_transfers)
    found: defaultdict[str, list[int]] = defaultdict(list)
    for block in blocks(len(time := transfers.time)):
        # No moment is cut in two.
        end = time.searchsorted(time[block.stop - 1], "right")
        start = time.searchsorted(time[block.start - 1], "right") if block.start else 0
        rows = np.array(transfers.row[start:end])
        for kind, codes in _kinds(subjects, transfers, slice(start, end), rows).items():
            new = start + np.flatnonzero(~np.isin(codes, found[kind]) & (len(found[kind]) < _MOST_VALUES))
            found[kind] += pd.unique(codes[_by_time_and_row(new, transfers)[0] - start]).tolist()
    return {kind: codes[:_MOST_VALUES] for kind, codes in found.items()}


def _shown_codes(ledger: Ledger) -> list[np.ndarray]:
    """By row, for each column that is shown, its values numbered as they first occur."""
    subjects, found = Subjects.of(ledger), []
    by_time = np.argsort(subjects.period, kind="stable")
    for column in subjects.columns.values():
        found.append(codes := np.empty(len(by_time), np.int32))
        codes[by_time] = pd.factorize(column.to_pandas().iloc[by_time])[0]
    return found


def _busy(
    transfers: SortedTransfers, horizons: np.ndarray, account: np.ndarray, period: np.ndarray
) -> np.ndarray:
    """How many payments an account has made or got, up to the end of a period."""
    at, pairs = pd.factorize((period + 1) << 32 | account)
    account, horizon = pairs & 0xFFFFFFFF, horizons[pairs >> 32]
    return np.add(*(_listed_before(way, account, horizon) for way in (transfers.sent, transfers.received)))[
        at
    ]


def _listed_before(lists: Lists, account: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """A bisection of each account's list, all at once."""
    low, high = lists.starts[account], lists.starts[account + 1]
    at = np.flatnonzero(low < high)
    while len(at):
        middle = (low[at] + high[at]) // 2
        before = lists.positions[middle] < horizon[at]
        low[at[before]], high[at[~before]] = middle[before] + 1, middle[~before]
        at = at[low[at] < high[at]]
    return low - gather(lists.starts, account)


def _sizes(legs: _Legs, amount: np.ndarray, day: np.ndarray) -> Named:
    yield "largest", legs.most(legs.value)
    yield "mean", legs.total() / np.maximum(legs.count(), 1)
    yield "round_count", legs.count(amount % 10 == 0)
    day = pd.factorize(day << 32 | legs.row)[0]
    yield "busiest_day_count", legs.most(np.bincount(day)[day])
    yield "busiest_day_total", legs.most(np.bincount(day, legs.value)[day])


def _counterparties(
    legs: _Legs,
    party: np.ndarray,
    other: np.ndarray,
    period: np.ndarray,
    subjects: Subjects,
    busy: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Named:
    named = ~subjects.is_nobody[other]
    yield "unnamed_count", legs.count(~named)
    yield "unnamed_total", legs.total(~named)
    yield "inside_total", legs.total(subjects.owner[other] >= 0)
    pair = pd.factorize(party.astype(np.int64) << 32 | other)[0]
    first, again = _firsts(pair), pd.factorize(period.astype(np.int64) << 32 | pair)[0]
    new, distinct = named & (period == period[first][pair]), np.zeros(len(pair), bool)
    distinct[_firsts(again)] = True
    once, others = named & (np.bincount(again)[again] == 1), busy(other, period)
    yield "parties", legs.count(distinct & named)
    yield "new_parties", legs.count(distinct & new)
    yield "new_total", legs.total(new)
    yield "once_count", legs.count(once)
    yield "once_largest", legs.most(legs.value * once)
    yield "rare_count", legs.count(named & (others <= _RARE))
    yield "rare_total", legs.total(named & (others <= _RARE))
    yield "busiest_party", legs.most(others * named)


def _firsts(codes: np.ndarray) -> np.ndarray:
    """Where each code first stands, for codes that are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _against_earlier(legs: _Legs, party: np.ndarray, period: np.ndarray, subjects: Subjects) -> Named:
    """Against the mean of all earlier periods, quiet ones included. NaN in the ledger's first."""
    parties = subjects.parties
    sums, before = np.zeros((2, parties)), np.full((2, legs.rows), np.nan)
    for each in range(1, len(subjects.names)):
        part, rows = slice(*period.searchsorted([each - 1, each])), subjects.period == each
        sums += (
            np.bincount(party[part], minlength=parties),
            np.bincount(party[part], legs.value[part], parties),
        )
        before[:, rows] = sums[:, subjects.party[rows]] / each
    for name, now, mean in zip(("count", "total"), (legs.count(), legs.total()), before, strict=True):
        yield f"earlier_{name}", mean
        yield f"{name}_over_earlier", (now + 1) / (mean + 1)

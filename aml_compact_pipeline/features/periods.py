"""Features of an account's or a customer's period. None reads a label, or anything after the period's end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.currencies import in_dollars
from aml_compact_pipeline.core.ledger import Ledger, category_codes, microseconds
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.features.outputs import Computed
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Columns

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


def period_features(ledger: Ledger, settings: FeatureSettings, *_: object) -> Computed:
    subjects = Subjects.of(ledger)
    payments = subjects.payments
    order = np.argsort(microseconds(payments), kind="stable")
    time = microseconds(payments)[order]
    amount, (currency, currencies) = (
        payments["amount_paid"].to_numpy(),
        category_codes(payments["payment_currency"]),
    )
    value, unrated = in_dollars(np.abs(amount[order]), currency[order], currencies, settings.units_per_dollar)
    sender, receiver = (payments[end].to_numpy()[order] for end in ("source", "target"))
    period = subjects.period_at(time)
    clocks = pd.to_datetime(time, unit="us", utc=True).tz_convert(ledger.info.time_zone).tz_localize(None)
    day = clocks.as_unit("us").asi8 // _DAY
    described = {"format": payments["payment_format"]}
    described |= {f"shown{number}": column for number, column in enumerate(subjects.payment_columns.values())}
    kinds = {
        name: pd.factorize(category_codes(column)[0][order])[0].astype(np.int32)
        for name, column in described.items()
    }
    busy = _Busy(sender, receiver, period, len(subjects.owner))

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
            *_sizes(legs, amount[order[at]], day[at]),
            *_counterparties(legs, party, other, period[at], subjects, busy),
            *_against_earlier(legs, party, period[at], subjects),
        ]
        for kind, codes in kinds.items():
            own_codes = codes[at]
            for code in range(min(codes.max(initial=-1) + 1, _MOST_VALUES)):
                found.append((f"{kind}_{code}_count", legs.count(own_codes == code)))
                found.append((f"{kind}_{code}_total", legs.total(own_codes == code)))
        yield from ((f"{name}_{part}", column) for part, column in found)

    sides = (("in", receiver, sender), ("out", sender, receiver), ("own", sender, receiver))
    columns: Columns = {name: column.astype(np.float32) for each in sides for name, column in side(*each)}
    received, sent = columns["in_total"], columns["out_total"]
    columns["passed_on"] = np.minimum(received, sent) / np.maximum(np.maximum(received, sent), 1e-9)
    by_time = np.argsort(subjects.period, kind="stable")
    for number, column in enumerate(subjects.columns.values()):
        columns[f"shown{number}"] = codes = np.empty(len(by_time), np.int32)
        codes[by_time] = pd.factorize(column.to_pandas().iloc[by_time])[0]
    return Computed(columns, unrated)


class _Busy:
    """How many payments an account has made or got, up to the end of a period."""

    def __init__(self, sender: np.ndarray, receiver: np.ndarray, period: np.ndarray, accounts: int) -> None:
        self._ends, self._period, self._accounts = (sender, receiver), period, accounts

    def __call__(self, account: np.ndarray, period: np.ndarray) -> np.ndarray:
        """`period` must be in ascending order."""
        counts, found, done = np.zeros(self._accounts), np.empty(len(account)), 0
        for each in np.unique(period):
            until = int(self._period.searchsorted(each, "right"))
            counts += sum(np.bincount(end[done:until], minlength=self._accounts) for end in self._ends)
            part, done = slice(period.searchsorted(each), period.searchsorted(each, "right")), until
            found[part] = counts[account[part]]
        return found


def _sizes(legs: _Legs, amount: np.ndarray, day: np.ndarray) -> Named:
    yield "largest", legs.most(legs.value)
    yield "mean", legs.total() / np.maximum(legs.count(), 1)
    yield "round_count", legs.count(amount % 10 == 0)
    day = pd.factorize(day << 32 | legs.row)[0]
    yield "busiest_day_count", legs.most(np.bincount(day)[day])
    yield "busiest_day_total", legs.most(np.bincount(day, legs.value)[day])


def _counterparties(
    legs: _Legs, party: np.ndarray, other: np.ndarray, period: np.ndarray, subjects: Subjects, busy: _Busy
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

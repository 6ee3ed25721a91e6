"""The context of an account or a customer: one period, as an analyst would see it at the period's end."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.contexts.budget import fit
from aml_compact_pipeline.contexts.conventions import ledger_conventions
from aml_compact_pipeline.contexts.graph import Adjacency, Graph
from aml_compact_pipeline.contexts.listing import Context
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.contexts.valued import ValuedFormat, figure
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name, offset, shown_value
from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.shuffle import mix
from aml_compact_pipeline.core.subjects import Subjects

NOBODY = "NONE"
"""The other end of cash or a fee."""

# Each summary gains a line for every so many transfers listed, up to its limit, so a small budget still fits.
_TRANSFERS_PER_LINE = 3
_MOST_ACCOUNTS, _MOST_FORMATS, _MOST_PERIODS, _MOST_PARTIES = 4, 6, 3, 8
# Without a budget, a hub's period would be a ledger of its own.
_MOST_LISTED = 5000


@dataclass
class PeriodWriter(Writer):
    def __post_init__(self) -> None:
        ledger, settings = self.ledger, self.settings
        self.subjects = subjects = Subjects.of(ledger)
        self.graph = graph = Graph.of(ledger, settings.seed)
        self.valued = ValuedFormat(graph, self.units_per_dollar, ledger.info.currency)
        self.rates = np.array([self.valued.rates.get(each, np.nan) for each in graph.currency.names])
        self.horizons = graph.time.searchsorted(subjects.edges)
        self.holdings = Adjacency.of(subjects.holdings.party, subjects.parties)

    def draws(self, rows: np.ndarray) -> np.ndarray:
        """A seeded number for each row, from its period and its accounts' names."""
        subjects = self.subjects
        by_party = np.zeros(subjects.parties, np.uint64)
        np.add.at(by_party, subjects.holdings.party, self.graph.account_draw[subjects.holdings.account])
        return mix(by_party[subjects.party[rows]] + subjects.edges[subjects.period[rows]].view(np.uint64))

    def for_demonstrations(self, training: np.ndarray, settings: ContextSettings) -> Self:
        smaller = copy(self)
        smaller.settings = settings
        return smaller

    def among(self, visible: np.ndarray) -> Self:
        """A case shows no other subject's row, and nothing after its own period, so none needs hiding."""
        return self

    def conventions(self) -> dict[str, str]:
        return dict(ledger_conventions(self.graph)) if self.settings.format == "focused" else {}

    def tabulate(self, contexts: Sequence[Context]) -> tuple[pa.Table, list[int]]:
        table, sizes = super().tabulate(contexts)
        return self.valued.with_values(table), sizes

    def write(self, row: int) -> Context:
        case = _Case(self, row)
        return fit(case, len(case.ranked) + 1, self.settings.token_budget, self.count)


class _Case:
    """Its arrays hold each payment of the subject up to the period's end, in time order."""

    def __init__(self, writer: PeriodWriter, row: int) -> None:
        self.writer, self.row, self.graph = writer, row, writer.graph
        graph, subjects = writer.graph, writer.subjects
        party, self.period = subjects.party.item(row), subjects.period.item(row)
        self.horizon = int(writer.horizons[self.period + 1])
        held = subjects.holdings.account
        accounts = held[writer.holdings.before(party, len(held))].tolist()
        lists = [way.before(each, self.horizon) for each in accounts for way in (graph.sent, graph.received)]
        self.at = at = np.unique(np.concatenate([np.empty(0, np.int32), *lists]))
        self.sender, self.receiver = graph.sender[at], graph.receiver[at]
        sends, receives = np.isin(self.sender, accounts), np.isin(self.receiver, accounts)
        self.out, self.into, self.within = sends & ~receives, receives & ~sends, sends & receives
        self.own, self.other = (
            np.where(sends, self.sender, self.receiver),
            np.where(sends, self.receiver, self.sender),
        )
        self.named = ~self.within & ~subjects.is_nobody[self.other]
        self.unit, self.value = self._values()
        self.amount, self.currency = graph.amount[at], graph.currency.codes[at]
        self.size = np.abs(np.where(np.isnan(self.value), self.amount, self.value))
        self.ago = self.period - subjects.period_at(graph.time[at])
        self.now = self.ago == 0
        # Accounts are numbered as they are first used, since the table of accounts may know of later ones.
        ends = np.column_stack([self.own, np.where(self.within, self.receiver, self.own)]).ravel()
        self.numbers = {account: f"#{n}" for n, account in enumerate(dict.fromkeys(ends.tolist()), 1)}
        self.ranked = self._rank()
        self.opening = list(self._opening())
        self.summaries = [list(each) for each in (self._earlier(), self._accounts(), self._formats())]

    def _values(self) -> tuple[str, np.ndarray]:
        """The unit, and each payment's value in it or NaN.

        A subject's usual currency is the unit if it has no rate, or the totals would hold next to nothing.
        """
        amounts, (codes, names) = self.graph.amount[self.at], self.graph.currency
        codes, rates = codes[self.at], self.writer.rates
        if len(codes) and np.isnan(rates[usual := np.bincount(codes).argmax()]):
            return name(names[usual]), np.where(codes == usual, amounts, np.nan)
        return self.writer.valued.unit, amounts / rates[codes]

    def _rank(self) -> np.ndarray:
        """The period's payments: the large first, and those with a familiar counterparty or none last."""
        _, pair, times = np.unique(self.other, return_inverse=True, return_counts=True)
        familiar = np.where(self.named, 1.5 * np.log(times[pair]), 4.0 * self.within)
        # Rounded, so that another machine's logarithm cannot change the order.
        worth = (np.log1p(self.size) - familiar).round(6)
        now = np.flatnonzero(self.now)
        return now[np.argsort(-worth[now], kind="stable")[:_MOST_LISTED]]

    def __call__(self, steps: int) -> Context:
        listed, room = np.sort(self.ranked[: steps - 1]), -(-(steps - 1) // _TRANSFERS_PER_LINE)
        if steps > len(self.ranked):
            room = _MOST_PARTIES
        met = dict.fromkeys(self.other[listed[self.named[listed]]].tolist())
        alias = {account: f"A{number}" for number, account in enumerate(met, 2)}
        lines, transfers = self._listing(listed, alias)
        left = int(self.now.sum()) - len(listed)
        text = [
            *self.opening,
            *(line for summary in self.summaries for line in summary[:room]),
            *lines,
            *([f"Transfers not listed: {left}"] if left else []),
            *self._counterparties(listed, alias, min(room, _MOST_PARTIES)),
        ]
        return Context("\n".join(text), [self.row], transfers)

    def _flow(self, chosen: np.ndarray, over: int = 1) -> str:
        """Such as `received 2 for 5200, sent 5 for 1200`, or their means `over` some periods."""
        ways = (("received", self.into), ("sent", self.out), ("moved within", self.within))
        parts = (
            f"{verb} {round(count / over, 1):.10g} for {self._sums(chosen & way, over)}"
            for verb, way in ways
            if (count := np.count_nonzero(chosen & way))
        )
        return ", ".join(parts) or "nothing"

    def _sums(self, chosen: np.ndarray, over: int) -> str:
        """The total in the case's unit, and one for each currency that has no rate: `5200 and 90.00 NOK`."""
        unrated, names = chosen & np.isnan(self.value), self.graph.currency.names
        sums = [figure(np.nansum(self.value[chosen]) / over)] if (chosen & ~unrated).any() else []
        for code in np.unique(self.currency[unrated]).tolist():
            total = self.amount[unrated & (self.currency == code)].sum() / over
            sums.append(f"{figure(total)} {name(names[code]) or 'in no currency'}")
        return " and ".join(sums)

    def _opening(self) -> Iterator[str]:
        writer, subjects = self.writer, self.writer.subjects
        # Rounded, since a change of the clocks adds or takes an hour.
        days = round(np.diff(subjects.edges)[self.period] / 86_400_000_000)
        unit = f" Values are in {self.unit}." if self.unit else ""
        yield f"{writer.ledger.info.unit.capitalize()} A1 {TARGET_MARK}, over a period of {days} days.{unit}"
        facts = {key: column[self.row].as_py() for key, column in subjects.columns.items()}
        if known := [f"{shown_value(key)}: {shown_value(value)}" for key, value in facts.items() if value]:
            yield "; ".join(known)
        yield f"This period: {self._flow(self.now)}"
        parties = np.unique(self.other[self.now & self.named])
        new = len(np.setdiff1d(parties, self.other[~self.now]))
        yield f"Counterparties: {len(parties)}" + (f", of which {new} new" if self.period else "")
        if not self.period:
            yield "The data holds no earlier period."
        else:
            title = f"Mean of the {self.period} earlier periods" if self.period > 1 else "The period before"
            yield f"{title}: {self._flow(~self.now, self.period)}"

    def _earlier(self) -> Iterator[str]:
        for ago in range(1, min(self.period, _MOST_PERIODS) + 1 if self.period > 1 else 0):
            yield f"{ago} period{'s' * (ago > 1)} before: {self._flow(self.ago == ago)}"

    def _largest(self, keys: np.ndarray, most: int) -> list[int]:
        """The keys that carry the most value in the period. A tie goes to the one that comes first."""
        found, first, place = np.unique(keys[self.now], return_index=True, return_inverse=True)
        return found[np.lexsort((first, -np.bincount(place, self.size[self.now])))[:most]].tolist()

    def _accounts(self) -> Iterator[str]:
        if len(self.numbers) > 1:
            for account in self._largest(self.own, _MOST_ACCOUNTS):
                flow = self._flow(self.now & (self.own == account))
                yield f"Its account {self.numbers[account]} of {len(self.numbers)}: {flow}"

    def _formats(self) -> Iterator[str]:
        codes, names = self.graph.payment_format.codes[self.at], self.graph.payment_format.names
        for code in self._largest(codes, _MOST_FORMATS):
            if names[code]:
                earlier = ~self.now & (codes == code)
                usual = f"; earlier mean: {self._flow(earlier, self.period)}" if self.period else ""
                yield f"By {name(names[code])}: {self._flow(self.now & (codes == code))}{usual}"

    def _listing(self, listed: np.ndarray, alias: dict[int, str]) -> tuple[list[str], list[tuple]]:
        graph, start = self.graph, int(self.writer.subjects.edges[self.period])
        rows, several = graph.row[self.at[listed]], len(self.numbers) > 1
        columns = self.writer.subjects.payment_columns
        shown = [column.take(rows).cast(pa.string()).to_pylist() for column in columns.values()]
        lines, transfers = [], []
        for place, (each, value) in enumerate(
            zip(graph.transfers(self.at[listed]), self.value[listed].tolist(), strict=True)
        ):
            ends = (each.sender, each.receiver)
            sender, receiver = ("A1" if end in self.numbers else alias.get(end, NOBODY) for end in ends)
            seconds = (each.time - start) / 1e6
            words = [
                offset(seconds),
                f"{sender}>{receiver}",
                money(each.amount, each.currency) if np.isnan(value) else figure(value),
                name(each.payment_format),
                ">".join(self.numbers[end] for end in ends if end in self.numbers) * several,
                *(shown_value(column[place]) if column[place] else "-" for column in shown),
            ]
            lines.append(" ".join(filter(None, words)))
            transfers.append((int(rows[place]), sender, receiver, seconds, *each[4:], False))
        if not lines:
            return [], []
        parts = ["time into the period", "sender>receiver", "value", "format", *["its account"] * several]
        parts += map(shown_value, columns)
        nobody = f"; {NOBODY} is no counterparty" if any(NOBODY in each[1:3] for each in transfers) else ""
        return [f"Transfers ({', '.join(parts)}{nobody}):", *lines], transfers

    def _counterparties(self, listed: np.ndarray, alias: dict[int, str], most: int) -> Iterator[str]:
        first = self.ranked[: len(listed)]
        accounts = np.array(
            list(dict.fromkeys(self.other[first[self.named[first]]].tolist()))[:most], np.int32
        )
        counts = dict(
            zip(accounts.tolist(), np.add(*self.graph.counts(accounts, self.horizon)).tolist(), strict=True)
        )
        for account in (each for each in alias if each in counts):
            ours = self.other == account
            now, earlier = np.count_nonzero(ours & self.now), np.count_nonzero(ours & ~self.now)
            history = (f"{earlier} earlier, " if earlier else "none earlier, ") * bool(self.period)
            others = counts[account] - now - earlier
            yield f"{alias[account]}: {now} with A1 in this period, {history}{others} with others"

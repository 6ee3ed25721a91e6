"""The valued format: one common value for every amount, short lines, and no clutter.

It leaves out self-transfers and payments that only pass through a hub, and says in words what the target's
two accounts had to do with each other before.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.contexts.compact import HUB_TRANSFERS
from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.listing import Listing, aliases
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name
from aml_compact_pipeline.core.currencies import dollar_rates, value_unit
from aml_compact_pipeline.core.kernel import kernel

_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_DAYS_FROM = 30 * _DAY


@lru_cache(maxsize=1 << 16)
def when(microseconds: int) -> str:
    """A time from the target in one unit, cut and not rounded: `-56m`, `+213h`, `-45d`."""
    size = abs(microseconds)
    if size == 0:
        return "0"
    unit, letter = (_DAY, "d") if size >= _DAYS_FROM else (_HOUR, "h") if size >= _HOUR else (60_000_000, "m")
    return f"{'-' if microseconds < 0 else '+'}{size // unit}{letter}"


def figure(value: float) -> str:
    return str(round(value)) if 100 <= abs(value) < math.inf else f"{value:.2f}"


def _literal(text: str) -> str:
    """As it must stand in a template for `%`."""
    return text.replace("%", "%%")


class ValuedFormat:
    def __init__(
        self, graph: Graph, units_per_dollar: Mapping[str, float], reporting: str | None = None
    ) -> None:
        """Values are in the `reporting` currency if it has a rate, and else in dollars."""
        self.graph = graph
        currencies = graph.currency.names
        lone = len(currencies) == 1
        unit, base = value_unit(reporting, units_per_dollar)
        rates = {each: rate / base for each, rate in dollar_rates(currencies, units_per_dollar).items()}
        self.rates, self.unit = ({currencies[0]: 1.0}, name(currencies[0])) if lone else (rates, name(unit))
        self._rate_by_code = [self.rates.get(each) for each in currencies]
        self._formats = [_literal(f" {name(each) or 'no format'}") for each in graph.payment_format.names]
        self._reached = np.zeros(len(graph.account_draw), np.bool_)

    def __call__(self, ranked: np.ndarray, horizon: int) -> "_Case":
        return _Case(self, ranked, horizon)

    def focus(self, ranked: np.ndarray, horizon: int) -> np.ndarray:
        """The ranked transfers that are worth a line, in the same order.

        A hub's payment is kept if it has the target's format or touches one of the target's accounts, but
        only the first kind leads further. What was reached only through a dropped transfer goes too.
        """
        graph, target = self.graph, ranked[0]
        ends = np.concatenate([graph.sender[ranked], graph.receiver[ranked]])
        hubs = np.add(*graph.counts(ends, horizon)) >= HUB_TRANSFERS
        formats = graph.payment_format.codes[ranked]
        kept = np.zeros(len(ranked), np.bool_)
        _worth_a_line(ends.reshape(2, -1), hubs.reshape(2, -1), formats == formats[0], self._reached, kept)
        return np.concatenate([ranked[:1], self._exchange(target), ranked[kept]], dtype=np.int64)

    def lines(self, ranked: np.ndarray) -> Iterator[str]:
        """Each starts with its line break, and holds `%s` for its aliases, which change with the prefix."""
        graph, rates, formats = self.graph, self._rate_by_code, self._formats
        gaps = graph.time[ranked] - graph.time[ranked[0]]
        # Without what `when` would cut off, nearly every time is in its cache.
        gaps -= np.fmod(gaps, _HOUR) * (np.abs(gaps) >= _HOUR)
        amounts, currencies, forms = (
            each[ranked].tolist() for each in (graph.amount, graph.currency.codes, graph.payment_format.codes)
        )
        usual = forms[0]
        for gap, amount, currency, form in zip(gaps.tolist(), amounts, currencies, forms, strict=True):
            rate = rates[currency]
            value = figure(amount / rate) if rate else _literal(money(amount, graph.currency.names[currency]))
            yield f"\n{when(gap)} %s>%s {value}{'' if form == usual else formats[form]}"

    def with_values(self, transfers: pa.Table) -> pa.Table:
        """Add `value`, the figure on each transfer's line. It is null where the currency has no rate."""
        rated = pc.index_in(transfers["currency"], pa.array(list(self.rates), pa.string()))
        rates = pa.array(list(self.rates.values()), pa.float64()).take(rated).to_numpy(zero_copy_only=False)
        value = transfers["amount"].to_numpy() / rates
        shown = np.where(np.abs(value) >= 100, value.round(), value.round(2))
        return transfers.append_column("value", pa.array(shown, from_pandas=True))

    def _exchange(self, target: int) -> np.ndarray:
        """The self-transfer, if any, by which the sender bought exactly what the target pays."""
        graph = self.graph
        sender, (first, past) = graph.sender.item(target), graph.moment(target)
        own = graph.received.before(sender, past)
        if not len(own) or own.item(-1) < first:
            return own[:0]
        own = own[own.searchsorted(np.int32(first)) :]
        own = own[(graph.sender[own] == sender) & (own != target)]
        amount, currency = graph.amount[target], graph.currency.names[graph.currency.codes[target]]
        bought = (
            each.position
            for each in (graph.transfers(own) if len(own) else ())
            if each.amount_received == amount and each.receiving_currency == currency != each.currency
        )
        return np.fromiter(bought, np.int64)[:1]


@kernel
def _worth_a_line(
    ends: np.ndarray, hubs: np.ndarray, alike: np.ndarray, reached: np.ndarray, kept: np.ndarray
) -> None:
    """Mark which transfers after the first, the target, to keep. `reached` is scratch, left all false."""
    payer, payee = ends[0, 0], ends[1, 0]
    reached[payer] = reached[payee] = True
    for at in range(1, len(kept)):
        sender, receiver = ends[0, at], ends[1, at]
        if sender == receiver or not (reached[sender] | reached[receiver]):
            continue
        if alike[at] or not (hubs[0, at] | hubs[1, at]):
            kept[at] = reached[sender] = reached[receiver] = True
        else:
            out, into = (sender == payer) | (sender == payee), (receiver == payer) | (receiver == payee)
            kept[at] = (out and into) or (out and not hubs[0, at]) or (into and not hubs[1, at])
    for at in range(len(kept)):
        reached[ends[0, at]] = reached[ends[1, at]] = False


class _Case:
    """Writes any prefix of one ranking. Lines are made as they are needed, and kept."""

    def __init__(self, form: ValuedFormat, ranked: np.ndarray, horizon: int) -> None:
        self.graph, self.horizon, self.positions = form.graph, horizon, ranked
        self.target = target = self.graph.transfer(ranked.item(0))
        self._ends = np.array([self.graph.sender[ranked], self.graph.receiver[ranked]]).T.copy()
        self._unmade = form.lines(ranked)
        self._lines = [f"{next(self._unmade)} {TARGET_MARK}"]
        # `focus` keeps one self-transfer at most, right after the target.
        if len(ranked) > 1 and self._ends[1, 0] == self._ends[1, 1]:
            self._lines.append(f"{next(self._unmade)} exchange")
        value = f"value in {form.unit}" if form.unit else "value"
        usual = f", format unless {name(target.payment_format)}" if target.payment_format else ""
        self._header = f"Transfers (time from the target, sender>receiver, {value}{usual}):"
        self._footer = self._about_the_target()

    def __call__(self, count: int) -> Listing:
        lines, target = self._lines, self.target
        lines += islice(self._unmade, max(count - len(lines), 0))
        order = self.positions[:count].argsort()
        accounts = self._ends.take(order, axis=0).ravel().tolist()
        ends = itemgetter(*accounts)(aliases([target.sender, target.receiver, *accounts]))
        listed = "".join([lines[at] for at in order.tolist()]) % ends
        return Listing(
            f"{self._header}{listed}\n{self._footer}", target.position, self.positions[order], ends
        )

    def _about_the_target(self) -> str:
        graph, target = self.graph, self.target
        paid, received = (target.amount, target.currency), (target.amount_received, target.receiving_currency)
        payment = f"{money(*paid)} {name(target.payment_format)}".rstrip()
        payment += f", received {money(*received)}" if received != paid else ""
        ends = dict(zip(dict.fromkeys([target.sender, target.receiver]), ("A1", "A2"), strict=False))
        times = graph.time[graph.between(target.sender, target.receiver, self.horizon)]
        earlier, later = (
            times.searchsorted(target.time),
            len(times) - times.searchsorted(target.time, "right"),
        )
        pair = f"A1>{ends[target.receiver]}"
        history = f"{pair} had {earlier} earlier" if earlier else f"{pair} is a new pair"
        history += f", and {later} later" if later else ""
        totals = (
            f"{called} sent {len(graph.sent.before(account, self.horizon))}, "
            f"received {len(graph.received.before(account, self.horizon))}"
            for account, called in ends.items()
        )
        return f"Target: {payment}. {history}.\nIn all: {'; '.join(totals)}"

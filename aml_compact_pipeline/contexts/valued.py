"""The valued format: one common value for every amount, short lines, and no clutter.

It leaves out self-transfers and payments that only pass through a hub, and says in words what the target's
two accounts had to do with each other before.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.contexts.compact import HUB_TRANSFERS
from aml_compact_pipeline.contexts.graph import Graph, Transfer
from aml_compact_pipeline.contexts.listing import Listing, aliases
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name
from aml_compact_pipeline.core.currencies import dollar_rates

_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_DAYS_FROM = 30 * _DAY


def when(microseconds: int) -> str:
    """A time from the target in one unit, cut and not rounded: `-56m`, `+213h`, `-45d`."""
    size = abs(microseconds)
    if size == 0:
        return "0"
    unit, letter = (_DAY, "d") if size >= _DAYS_FROM else (_HOUR, "h") if size >= _HOUR else (60_000_000, "m")
    return f"{'-' if microseconds < 0 else '+'}{size // unit}{letter}"


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.2f}"


class ValuedFormat:
    def __init__(self, graph: Graph, units_per_dollar: Mapping[str, float]) -> None:
        self.graph = graph
        currencies = graph.currency.names
        lone = len(currencies) == 1
        self.rates = {currencies[0]: 1.0} if lone else dollar_rates(currencies, units_per_dollar)
        self.unit = name(currencies[0]) if lone else "US Dollar"

    def __call__(self, ranked: np.ndarray, horizon: int) -> "_Case":
        return _Case(self, ranked, horizon)

    def focus(self, ranked: np.ndarray, horizon: int) -> np.ndarray:
        """The ranked transfers that are worth a line, in the same order.

        A hub's payment is kept if it has the target's format or touches one of the target's accounts, but
        only the first kind leads further. What was reached only through a dropped transfer goes too.
        """
        graph, target = self.graph, ranked[0]
        senders, receivers = graph.source[ranked].tolist(), graph.target[ranked].tolist()
        alike = (graph.payment_format.codes[ranked] == graph.payment_format.codes[target]).tolist()
        ends = {senders[0], receivers[0]}
        reached, kept, hubs = set(ends), [0], _Hubs(graph, horizon)
        for at in range(1, len(ranked)):
            pair = senders[at], receivers[at]
            if pair[0] == pair[1] or reached.isdisjoint(pair):
                continue
            if alike[at] or not (hubs[pair[0]] or hubs[pair[1]]):
                reached.update(pair)
            elif all(hubs[end] for end in ends.intersection(pair)) and not ends.issuperset(pair):
                continue
            kept.append(at)
        return np.r_[target, self._exchange(target), ranked[kept[1:]]].astype(np.int64)

    def with_values(self, transfers: pa.Table) -> pa.Table:
        """Add `value`, the figure on each transfer's line. It is null where the currency has no rate."""
        rates = transfers["currency"].to_pandas().map(self.rates).to_numpy(float)
        value = transfers["amount"].to_numpy() / rates
        shown = np.where(np.abs(value) >= 100, value.round(), value.round(2))
        return transfers.append_column("value", pa.array(shown, from_pandas=True))

    def _exchange(self, target: int) -> np.ndarray:
        """The self-transfer, if any, by which the sender bought exactly what the target pays."""
        graph = self.graph
        sender, start = graph.source[target], graph.time.searchsorted(graph.time[target])
        own = graph.received.before(sender, graph.horizon(target, past_only=True))
        own = own[own.searchsorted(np.int32(start)) :]
        own = own[(graph.source[own] == sender) & (graph.amount_received[own] == graph.amount[target])]
        currency = graph.currency.names[graph.currency.codes[target]]
        bought = (
            each.position
            for each in graph.transfers(own[own != target])
            if each.receiving_currency == currency != each.currency
        )
        return np.fromiter(bought, np.int64)[:1]


class _Hubs(dict[int, bool]):
    """Whether an account is a hub, by the transfers that a case may see."""

    def __init__(self, graph: Graph, horizon: int) -> None:
        self.graph, self.horizon = graph, horizon

    def __missing__(self, account: int) -> bool:
        self[account] = sum(_counts(self.graph, account, self.horizon)) >= HUB_TRANSFERS
        return self[account]


def _counts(graph: Graph, account: int, horizon: int) -> tuple[int, int]:
    return len(graph.sent.before(account, horizon)), len(graph.received.before(account, horizon))


class _Case:
    """Writes any prefix of one ranking."""

    def __init__(self, form: ValuedFormat, ranked: np.ndarray, horizon: int) -> None:
        self.form, self.graph, self.horizon = form, form.graph, horizon
        self.ranked = self.graph.transfers(ranked)
        self.target = target = self.ranked[0]
        self._lines = {each.position: self._line(each) for each in self.ranked}
        value = f"value in {form.unit}" if form.unit else "value"
        usual = f", format unless {name(target.payment_format)}" if target.payment_format else ""
        self._header = f"Transfers (time from the target, sender>receiver, {value}{usual}):"
        self._footer = self._about_the_target()

    def __call__(self, count: int) -> Listing:
        listed = sorted(self.ranked[:count])
        alias = aliases(self.target, listed)
        lines = [self._header]
        for transfer in listed:
            time, payment = self._lines[transfer.position]
            lines.append(f"{time} {alias[transfer.source]}>{alias[transfer.target]} {payment}")
        return Listing("\n".join([*lines, *self._footer]), listed, alias)

    def _line(self, transfer: Transfer) -> tuple[str, str]:
        """A transfer's line on each side of its aliases, which change with the prefix."""
        rate, target = self.form.rates.get(transfer.currency), self.target
        line = _figure(transfer.amount / rate) if rate else money(transfer.amount, transfer.currency)
        if transfer.payment_format != target.payment_format:
            line += f" {name(transfer.payment_format) or 'no format'}"
        if transfer is target:
            line += f" {TARGET_MARK}"
        elif transfer.source == transfer.target:
            line += " exchange"
        return when(transfer.time - target.time), line

    def _about_the_target(self) -> list[str]:
        graph, target = self.graph, self.target
        paid, received = (target.amount, target.currency), (target.amount_received, target.receiving_currency)
        payment = f"{money(*paid)} {name(target.payment_format)}".rstrip()
        payment += f", received {money(*received)}" if received != paid else ""
        ends = dict(zip(dict.fromkeys([target.source, target.target]), ("A1", "A2"), strict=False))
        times = graph.time[graph.between(target.source, target.target, self.horizon)]
        earlier, later = int((times < target.time).sum()), int((times > target.time).sum())
        pair = f"A1>{ends[target.target]}"
        history = f"{pair} had {earlier} earlier" if earlier else f"{pair} is a new pair"
        history += f", and {later} later" if later else ""
        totals = (
            "{} sent {}, received {}".format(called, *_counts(graph, account, self.horizon))
            for account, called in ends.items()
        )
        return [f"Target: {payment}. {history}.", f"In all: {'; '.join(totals)}"]

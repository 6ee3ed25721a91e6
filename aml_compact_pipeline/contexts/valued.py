"""The valued format: one common value for every amount, short lines, and no clutter.

It leaves out self-transfers and payments that only pass through a hub, and says in words what the target's
two accounts had to do with each other before.
"""

from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.contexts.compact import HUB_TRANSFERS
from aml_compact_pipeline.contexts.graph import Graph, Transfer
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
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.2f}"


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
        self._reached = np.zeros(len(graph.account_draw), np.bool_)

    def __call__(self, ranked: np.ndarray, horizon: int) -> "_Case":
        return _Case(self, ranked, horizon)

    def focus(self, ranked: np.ndarray, horizon: int) -> np.ndarray:
        """The ranked transfers that are worth a line, in the same order.

        A hub's payment is kept if it has the target's format or touches one of the target's accounts, but
        only the first kind leads further. What was reached only through a dropped transfer goes too.
        """
        graph, target = self.graph, ranked[0]
        ends = np.stack([graph.sender[ranked], graph.receiver[ranked]], axis=1)
        hubs = np.add(*graph.counts(ends.ravel(), horizon)).reshape(-1, 2) >= HUB_TRANSFERS
        formats = graph.payment_format.codes[ranked]
        kept = np.zeros(len(ranked), np.bool_)
        _worth_a_line(ends, hubs, formats == formats[0], self._reached, kept)
        return np.concatenate([ranked[:1], self._exchange(target), ranked[kept]], dtype=np.int64)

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
        sender = graph.sender[target]
        own = graph.received.before(sender, len(graph.row))
        own = own[slice(*own.searchsorted(np.array(graph.moment(target), np.int32)))]
        own = own[graph.sender[own] == sender]
        own = own[graph.amount_received(own) == graph.amount[target]] if len(own) else own
        currency, own = graph.currency.names[graph.currency.codes[target]], own[own != target]
        bought = (
            each.position
            for each in (graph.transfers(own) if len(own) else ())
            if each.receiving_currency == currency != each.currency
        )
        return np.fromiter(bought, np.int64)[:1]


@kernel
def _worth_a_line(
    ends: np.ndarray, hubs: np.ndarray, alike: np.ndarray, reached: np.ndarray, kept: np.ndarray
) -> None:
    """Mark which transfers after the first, the target, to keep. `reached` is scratch, left all false."""
    payer, payee = ends[0, 0], ends[0, 1]
    reached[payer] = reached[payee] = True
    for at in range(1, len(ends)):
        sender, receiver = ends[at, 0], ends[at, 1]
        if sender == receiver or not (reached[sender] | reached[receiver]):
            continue
        if alike[at] or not (hubs[at, 0] | hubs[at, 1]):
            kept[at] = reached[sender] = reached[receiver] = True
        else:
            out, into = (sender == payer) | (sender == payee), (receiver == payer) | (receiver == payee)
            kept[at] = (out and into) or (out and not hubs[at, 0]) or (into and not hubs[at, 1])
    for at in range(len(ends)):
        reached[ends[at, 0]] = reached[ends[at, 1]] = False


class _Case:
    """Writes any prefix of one ranking. Lines are made as they are needed, and kept."""

    def __init__(self, form: ValuedFormat, ranked: np.ndarray, horizon: int) -> None:
        self.form, self.graph, self.horizon, self.positions = form, form.graph, horizon, ranked
        self.target = target = self.graph.transfers(ranked[:1])[0]
        self._lines = [self._line(target)]
        value = f"value in {form.unit}" if form.unit else "value"
        usual = f", format unless {name(target.payment_format)}" if target.payment_format else ""
        self._header = f"Transfers (time from the target, sender>receiver, {value}{usual}):"
        self._footer = self._about_the_target()

    def __call__(self, count: int) -> Listing:
        if count > len(self._lines):
            self._lines += map(self._line, self.graph.transfers(self.positions[len(self._lines) : count]))
        chosen = sorted(self._lines[:count], key=itemgetter(0))
        listed = [line[1] for line in chosen]
        alias = aliases(self.target, listed)
        lines = [
            f"{time} {alias[each.sender]}>{alias[each.receiver]} {rest}" for _, each, time, rest in chosen
        ]
        return Listing("\n".join([self._header, *lines, *self._footer]), listed, alias)

    def _line(self, transfer: Transfer) -> tuple[int, Transfer, str, str]:
        """A transfer's place, and its line on each side of its aliases, which change with the prefix."""
        position, time, sender, receiver, amount, currency, _, _, payment_format = transfer
        rate, target = self.form.rates.get(currency), self.target
        line = figure(amount / rate) if rate else money(amount, currency)
        if payment_format != target.payment_format:
            line += f" {name(payment_format) or 'no format'}"
        if transfer is target:
            line += f" {TARGET_MARK}"
        elif sender == receiver:
            line += " exchange"
        return position, transfer, when(time - target.time), line

    def _about_the_target(self) -> list[str]:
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
        counts = zip(
            ends.values(), *graph.counts(np.array(list(ends), graph.sender.dtype), self.horizon), strict=True
        )
        totals = (f"{called} sent {sent}, received {received}" for called, sent, received in counts)
        return [f"Target: {payment}. {history}.", f"In all: {'; '.join(totals)}"]

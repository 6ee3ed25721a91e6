"""The compact format: aliases, times from the target, a line per transfer, and what was left out."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph, Transfer
from aml_compact_pipeline.contexts.listing import Listing, aliases, ends_of
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name, offset, totals

HUB_TRANSFERS = 200

_HEADER = "Transfers (time from the target, sender>receiver, amount):"
_SUMMARY_CURRENCIES = 3


def transfer_line(
    seconds: float, sender: str, receiver: str, amount: float, currency: str = "", payment_format: str = ""
) -> str:
    """Such as `-2d4h A3>A1 2848.96 Euro ACH`. The sender and receiver are aliases."""
    return f"{offset(seconds)} {sender}>{receiver} {_payment(amount, currency, payment_format)}"


def _payment(amount: float, currency: str, payment_format: str) -> str:
    return f"{money(amount, currency)} {name(payment_format)}" if payment_format else money(amount, currency)


class CompactFormat:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.first_payments = lru_cache(maxsize=4096)(self._first_payments)

    def __call__(self, ranked: np.ndarray, horizon: int) -> "_Case":
        return _Case(self, ranked, horizon)

    def _first_payments(self, account: int) -> tuple[np.ndarray, ...]:
        """Where a hub first pays, and is first paid by, each counterparty: its count at any horizon."""
        graph = self.graph
        firsts = []
        for lists, other_end in ((graph.sent, graph.receiver), (graph.received, graph.sender)):
            positions = lists.before(account, len(graph.row))
            firsts.append(np.sort(positions[np.unique(other_end[positions], return_index=True)[1]]))
        return tuple(firsts)


class _Case:
    """Writes any prefix of one ranking. Fitting a budget tries several, so look-ups are kept."""

    def __init__(self, form: CompactFormat, ranked: np.ndarray, horizon: int) -> None:
        self.form, self.graph, self.horizon = form, form.graph, horizon
        self.ranked = self.graph.transfers(ranked)
        self.target = self.ranked[0]
        accounts = np.concatenate([self.graph.sender[ranked], self.graph.receiver[ranked]])
        counts = zip(*(each.tolist() for each in self.graph.counts(accounts, horizon)), strict=True)
        self._counts = dict(zip(accounts.tolist(), counts, strict=True))
        self._lines: dict[int, tuple[str, str]] = {}
        self._repeats: dict[tuple[tuple[int, int], int], str] = {}
        self._hub_lines: dict[int, str] = {}

    def __call__(self, count: int) -> Listing:
        known = self._lines
        known.update({each.position: self._line(each) for each in self.ranked[len(known) : count]})
        listed = sorted(self.ranked[:count])
        alias = aliases(ends_of([self.target, *listed]))
        pairs = [(each.sender, each.receiver) for each in listed]
        positions = [each.position for each in listed]
        sides = zip(pairs, map(known.__getitem__, positions), strict=True)
        lines = [
            _HEADER,
            *[f"{time} {alias[sender]}>{alias[to]} {payment}" for (sender, to), (time, payment) in sides],
            f"Total listed: {totals([(each.amount, each.currency) for each in listed])}",
            *self._repeated(Counter(pairs), positions, alias),
            *self._hubs(alias),
            self._left_out(pairs, alias),
        ]
        return Listing.of(lines, self.target, listed, alias)

    def _offset(self, time: int) -> str:
        return offset((time - self.target.time) / 1e6)

    def _line(self, transfer: Transfer) -> tuple[str, str]:
        """A transfer's line on each side of its aliases, which change with the prefix."""
        _, time, _, _, amount, currency, amount_received, receiving_currency, payment_format = transfer
        line = _payment(amount, currency, payment_format)
        if amount_received != amount or receiving_currency != currency:
            line += f", received {money(amount_received, receiving_currency)}"
        if transfer is self.target:
            line += f" {TARGET_MARK}"
        return self._offset(time), line

    def _repeated(
        self, shown: Counter[tuple[int, int]], listed: list[int], alias: dict[int, str]
    ) -> list[str]:
        known = self._repeats
        # Prefixes nest, so how many of a pair's payments are listed also says which.
        if new := [key for key in shown.items() if key not in known]:
            known.update(zip(new, self._summarise([pair for pair, _ in new], listed), strict=True))
        return [
            f"Repeated: {alias[sender]}>{alias[to]} {summary}"
            for (sender, to), summary in zip(shown, map(known.__getitem__, shown.items()), strict=True)
            if summary
        ]

    def _summarise(self, pairs: list[tuple[int, int]], listed: list[int]) -> Iterator[str]:
        """For each pair, what it has besides the listed transfers, if that is two payments or more."""
        graph, names = self.graph, self.graph.currency.names
        rest, bounds = graph.between_each(pairs, self.horizon, but=listed)
        times, amounts, codes = (
            each[rest].tolist() for each in (graph.time, graph.amount, graph.currency.codes)
        )
        for start, end in pairwise(bounds):
            if end - start < 2:
                yield ""
                continue
            own = codes[start:end]
            if own.count(own[0]) == len(own):
                total = money(math.fsum(amounts[start:end]), names[own[0]])
            else:
                currencies = map(names.__getitem__, own)
                total = totals(zip(amounts[start:end], currencies, strict=True), _SUMMARY_CURRENCIES)
            first, last = self._offset(times[start]), self._offset(times[end - 1])
            yield f"{len(own)} more, {first} to {last}, total {total}"

    def _hubs(self, alias: dict[int, str]) -> list[str]:
        counts, known = self._counts, self._hub_lines
        hubs = [account for account in alias if sum(counts[account]) >= HUB_TRANSFERS]
        for hub in hubs:
            if hub not in known:
                paid, paying = (f.searchsorted(np.int32(self.horizon)) for f in self.form.first_payments(hub))
                sent, received = counts[hub]
                known[hub] = f"sent {sent} to {paid} accounts, received {received} from {paying}"
        return [f"Hub: {alias[hub]} {known[hub]}" for hub in hubs]

    def _left_out(self, pairs: list[tuple[int, int]], alias: dict[int, str]) -> str:
        senders, receivers = zip(*pairs, strict=True)
        rest = {
            alias[end]: (
                self._counts[end][0] - senders.count(end),
                self._counts[end][1] - receivers.count(end),
            )
            for end in (self.target.sender, self.target.receiver)
        }
        if len(alias) > len(rest):
            everyone = zip(*map(self._counts.__getitem__, alias), strict=True)
            ends = zip(*rest.values(), strict=True)
            out, into = (sum(a) - len(pairs) - sum(b) for a, b in zip(everyone, ends, strict=True))
            rest["the others"] = out, into
        if not any(map(any, rest.values())):
            return "These accounts have no other transfers."
        parts = (f"{group} sent {out}, received {into}" for group, (out, into) in rest.items())
        return f"Transfers not listed: {'; '.join(parts)}"

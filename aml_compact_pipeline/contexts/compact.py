"""The compact format: aliases, times from the target, a line per transfer, and what was left out."""

from collections import Counter
from functools import lru_cache

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph, Transfer
from aml_compact_pipeline.contexts.listing import Listing, aliases
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name, offset, totals

HUB_TRANSFERS = 200

_HEADER = "Transfers (time from the target, sender>receiver, amount):"
_SUMMARY_CURRENCIES = 3


def transfer_line(
    seconds: float, sender: str, receiver: str, amount: float, currency: str = "", payment_format: str = ""
) -> str:
    """Such as `-2d4h A3>A1 2848.96 Euro ACH`. The sender and receiver are aliases."""
    line = f"{offset(seconds)} {sender}>{receiver} {money(amount, currency)}"
    return f"{line} {name(payment_format)}" if payment_format else line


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
        for lists, other_end in ((graph.sent, graph.target), (graph.received, graph.source)):
            positions = lists.before(account, len(graph.row))
            firsts.append(np.sort(positions[np.unique(other_end[positions], return_index=True)[1]]))
        return tuple(firsts)


class _Case:
    """Writes any prefix of one ranking. Fitting a budget tries several, so look-ups are kept."""

    def __init__(self, form: CompactFormat, ranked: np.ndarray, horizon: int) -> None:
        self.form, self.graph, self.horizon = form, form.graph, horizon
        self.ranked = self.graph.transfers(ranked)
        self.target = self.ranked[0]
        self._lines: dict[int, tuple[str, str]] = {}
        self._counts: dict[int, tuple[int, int]] = {}
        self._repeats: dict[tuple[int, int, int], str] = {}

    def __call__(self, count: int) -> Listing:
        listed = sorted(self.ranked[:count])
        alias = aliases(self.target, listed)
        lines = [_HEADER]
        for transfer in listed:
            time, payment = self._line(transfer)
            lines.append(f"{time} {alias[transfer.source]}>{alias[transfer.target]} {payment}")
        lines.append(f"Total listed: {totals((each.amount, each.currency) for each in listed)}")
        lines += self._repeated(listed, alias)
        lines += self._hubs(alias)
        lines.append(self._left_out(listed, alias))
        return Listing("\n".join(lines), listed, alias)

    def _since_target(self, time: int) -> float:
        return (time - self.target.time) / 1e6

    def _line(self, transfer: Transfer) -> tuple[str, str]:
        """A transfer's line on each side of its aliases, which change with the prefix."""
        if transfer.position not in self._lines:
            paid = (transfer.amount, transfer.currency)
            received = (transfer.amount_received, transfer.receiving_currency)
            line = transfer_line(self._since_target(transfer.time), "", "", *paid, transfer.payment_format)
            if received != paid:
                line += f", received {money(*received)}"
            if transfer is self.target:
                line += f" {TARGET_MARK}"
            time, _, payment = line.partition(" > ")
            self._lines[transfer.position] = time, payment
        return self._lines[transfer.position]

    def _transfer_counts(self, account: int) -> tuple[int, int]:
        if account not in self._counts:
            sent = self.graph.sent.before(account, self.horizon)
            self._counts[account] = len(sent), len(self.graph.received.before(account, self.horizon))
        return self._counts[account]

    def _repeated(self, listed: list[Transfer], alias: dict[int, str]) -> list[str]:
        pairs: dict[tuple[int, int], list[int]] = {}
        for transfer in listed:
            pairs.setdefault((transfer.source, transfer.target), []).append(transfer.position)
        lines = []
        for (source, target), shown in pairs.items():
            # Prefixes nest, so how many of a pair's payments are listed also says which.
            key = (source, target, len(shown))
            if key not in self._repeats:
                self._repeats[key] = self._summarise(source, target, shown)
            if summary := self._repeats[key]:
                lines.append(f"Repeated: {alias[source]}>{alias[target]} {summary}")
        return lines

    def _summarise(self, source: int, target: int, shown: list[int]) -> str:
        graph = self.graph
        rest = graph.between(source, target, self.horizon)
        if len(rest) - len(shown) < 2:
            return ""
        unlisted = np.ones(len(rest), bool)
        unlisted[rest.searchsorted(np.array(shown, np.int32))] = False
        rest = rest[unlisted]
        first, last = (offset(self._since_target(int(graph.time[rest[end]]))) for end in (0, -1))
        currencies = map(graph.currency.names.__getitem__, graph.currency.codes[rest].tolist())
        total = totals(zip(graph.amount[rest].tolist(), currencies, strict=True), _SUMMARY_CURRENCIES)
        return f"{len(rest)} more, {first} to {last}, total {total}"

    def _hubs(self, alias: dict[int, str]) -> list[str]:
        lines = []
        for account, called in alias.items():
            sent, received = self._transfer_counts(account)
            if sent + received >= HUB_TRANSFERS:
                paid, paying = (
                    f.searchsorted(np.int32(self.horizon)) for f in self.form.first_payments(account)
                )
                lines.append(
                    f"Hub: {called} sent {sent} to {paid} accounts, received {received} from {paying}"
                )
        return lines

    def _left_out(self, listed: list[Transfer], alias: dict[int, str]) -> str:
        sent = Counter(transfer.source for transfer in listed)
        received = Counter(transfer.target for transfer in listed)
        ends = (self.target.source, self.target.target)
        rest: dict[str, tuple[int, int]] = {}
        for account, called in alias.items():
            group = called if account in ends else "the others"
            all_sent, all_received = self._transfer_counts(account)
            out, into = rest.get(group, (0, 0))
            rest[group] = out + all_sent - sent[account], into + all_received - received[account]
        if not any(map(any, rest.values())):
            return "These accounts have no other transfers."
        parts = (f"{group} sent {out}, received {into}" for group, (out, into) in rest.items())
        return f"Transfers not listed: {'; '.join(parts)}"

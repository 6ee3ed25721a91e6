"""The paper's format: accounts and banks as typed nodes, their edges, and summary statistics."""

from collections.abc import Callable
from functools import partial

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph, Transfer
from aml_compact_pipeline.contexts.listing import Listing, aliases, ends_of
from aml_compact_pipeline.contexts.wording import TARGET_MARK, duration, money, name, quote, totals
from aml_compact_pipeline.core.ledger import Ledger


class TypedFormat:
    def __init__(self, graph: Graph, ledger: Ledger) -> None:
        self.graph = graph
        self.aliased = ledger.info.mapped
        self.banks = ledger.accounts["bank"].to_pylist()
        self.numbers = ledger.accounts["number"].to_pylist()

    def __call__(self, ranked: np.ndarray, horizon: int) -> Callable[[int], Listing]:
        return partial(self._write, self.graph.transfers(ranked))

    def _write(self, ranked: list[Transfer], count: int) -> Listing:
        target, listed = ranked[0], sorted(ranked[:count])
        accounts = aliases(ends_of([target, *listed]))
        met = dict.fromkeys(self.banks[account] for account in accounts if self.banks[account])
        banks = {bank: f"B{number}" for number, bank in enumerate(met, 1)}
        if not self.aliased:
            accounts = {account: self._full_name(account) for account in accounts}
            banks = {bank: quote(bank) for bank in banks}
        times = np.datetime_as_string(
            np.array([each.time for each in listed], "datetime64[us]"), "s"
        ).tolist()
        lines = [
            "Nodes:",
            *(f"{account} (type: account)" for account in accounts.values()),
            *(f"{bank} (type: bank)" for bank in banks.values()),
            "Edges:",
            *(
                f"{called} belongs_to {banks[self.banks[account]]}"
                for account, called in accounts.items()
                if self.banks[account]
            ),
            *(
                _edge(transfer, accounts, time) + (f" {TARGET_MARK}" if transfer is target else "")
                for transfer, time in zip(listed, times, strict=True)
            ),
            "Summary:",
            f"Accounts: {len(accounts)}",
            f"Banks: {len(banks)}",
            f"Transfers: {len(listed)}",
            f"Time span: {duration((listed[-1].time - listed[0].time) / 1e6)}",
            f"Total paid: {totals((each.amount, each.currency) for each in listed)}",
        ]
        if count < len(ranked):
            lines.append("Other transfers are not listed.")
        return Listing.of(lines, target, listed, accounts)

    def _full_name(self, account: int) -> str:
        """The bank is part of it, since one number can recur in two banks."""
        bank, number = self.banks[account], quote(self.numbers[account])
        return f"{quote(bank)}/{number}" if bank else number


def _edge(transfer: Transfer, accounts: dict[int, str], time: str) -> str:
    paid = (transfer.amount, transfer.currency)
    received = (transfer.amount_received, transfer.receiving_currency)
    facts = [f"amount: {money(*paid)}"]
    if received != paid:
        facts.append(f"received: {money(*received)}")
    if transfer.payment_format:
        facts.append(f"format: {name(transfer.payment_format)}")
    facts.append(f"time: {time}")
    return f"{accounts[transfer.sender]} transfers_to {accounts[transfer.receiver]} ({', '.join(facts)})"

"""The tools for one case, as plain Python."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aml_compact_pipeline.contexts.investigation.arguments import (
    MOST_TRANSFERS,
    AccountArguments,
    Arguments,
    BadCall,
    PathsArguments,
    Submission,
    TransfersArguments,
    checked,
    echo,
)
from aml_compact_pipeline.contexts.investigation.index import HOUR, LedgerIndex, View
from aml_compact_pipeline.contexts.investigation.routes import find_routes, transfers_along
from aml_compact_pipeline.contexts.investigation.toolbox import Toolbox
from aml_compact_pipeline.contexts.investigation.transcript import Call, Transcript
from aml_compact_pipeline.contexts.wording import TARGET_MARK, money, name
from aml_compact_pipeline.core.sorted_transfers import Category

# Raised whenever a call would give other text, since saved answers are reused on the strength of it.
TOOLS_VERSION = 1

_COUNTERPARTIES = 3
_CURRENCIES = 3
_ROUTES = 5
_LARGEST_TIME = 2.0**62


class ShownTransfer(NamedTuple):
    id: str
    hours: float
    sender: str
    receiver: str
    amount: float
    currency: str
    amount_received: float
    receiving_currency: str
    payment_format: str

    @classmethod
    def at(cls, view: View, position: int, id: str, sender: str, receiver: str) -> "ShownTransfer":
        ledger = view.ledger
        paid, received, payment_format = (
            category.names[category.codes[position]]
            for category in (ledger.currency, ledger.receiving_currency, ledger.payment_format)
        )
        amounts = ledger.amount.item(position), paid, ledger.amount_received.item(position), received
        return cls(id, view.hours(position), sender, receiver, *amounts, payment_format)

    def __str__(self) -> str:
        paid, received = (self.amount, self.currency), (self.amount_received, self.receiving_currency)
        line = f"{self.id} {_hours(self.hours)} {self.sender}>{self.receiver} {money(*paid)}"
        line = f"{line} {name(self.payment_format)}".rstrip()
        return line if received == paid else f"{line}, received {money(*received)}"


class Investigation(Toolbox):
    """One case's tools. Each returns a `Call`, whose text is what a model would read.

    Accounts and transfers get their aliases as they are first shown. Only those can be asked about.
    """

    def __init__(self, ledger: LedgerIndex, target: int, *, past_only: bool, ledger_hash: str = "") -> None:
        self._begin(View(ledger, target, past_only), ledger_hash)
        self.opening = f"{self._show(target)} {TARGET_MARK}"

    def _begin(self, view: View, ledger_hash: str) -> None:
        self._view, self._ledger_hash = view, ledger_hash
        self._aliases: dict[int, str] = {}
        self._accounts: dict[str, int] = {}
        self._ids: dict[int, str] = {}
        self._asked: set[Arguments] = set()
        self._listed: dict[str, None] = {}
        self.shown: dict[str, ShownTransfer] = {}
        """Every transfer shown so far, by id."""
        self.calls: list[Call] = []
        self.submission: Submission | None = None
        self._opening_transfers = 1

    def open_with(self, positions: Sequence[int], graph_text: str) -> None:
        """Start from a case's graph text, which lists `positions`, with an id put before each line."""
        listed = [self._show(position) for position in positions]
        header, *lines = graph_text.split("\n")
        pairs = list(zip(listed, lines, strict=False))
        if len(pairs) == len(listed) and all(
            f" {each.sender}>{each.receiver} " in line for each, line in pairs
        ):
            lines = [header, *(f"{each.id} {line}" for each, line in pairs), *lines[len(listed) :]]
        else:
            # The `typed` format has dates and account numbers, so only its choice of transfers is kept.
            lines = [self.opening if each.id == "T1" else str(each) for each in listed]
        self.opening, self._opening_transfers = "\n".join(lines), len(self.shown)

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        call = Call(tool=tool, arguments={k: v for k, v in arguments.items() if v is not None}, output="")
        self._listed = {}
        try:
            if self.submission is not None:
                raise BadCall("The case is already submitted.")
            asked = checked(tool, arguments)
            call.output = getattr(self, f"_{tool}")(asked)
        except BadCall as correction:
            call.output, call.ok = str(correction), False
            call.repeated = call in self.calls
        else:
            call.transfers = list(self._listed)
            if self.submission is None:
                call.repeated = asked in self._asked
                self._asked.add(asked)
        self.calls.append(call)
        return call

    __call__ = call

    def transcript(self) -> Transcript:
        return Transcript(
            ledger=self._ledger_hash,
            opening=self.opening,
            opening_transfers=self._opening_transfers,
            calls=self.calls,
            submission=self.submission,
            positions=list(self._ids),
            accounts=list(self._aliases),
        )

    def _account(self, asked: AccountArguments) -> str:
        view, ledger, account = self._view, self._view.ledger, self._known(asked.account)
        sent, received = view.sent(account), view.received(account)
        (payees, paid), (payers, paying) = (
            np.unique(others, return_counts=True)
            for others in (ledger.receiver.take(sent), ledger.sender.take(received))
        )
        own = int(paid[payees == account].sum())
        first, last = view.span(account)
        lines = [
            f"{asked.account}: first transfer {_hours(first)}, last {_hours(last)}",
            f"{asked.account} sent {len(sent)} to {len(payees) - bool(own)} accounts, "
            f"received {len(received)} from {len(payers) - bool(own)}"
            + (f"; both counts include {own} to itself" if own else ""),
        ]
        if len(sent):
            lines.append(f"Total sent: {_totals(ledger.amount, ledger.currency, sent)}")
        if len(received):
            lines.append(
                f"Total received: {_totals(ledger.amount_received, ledger.receiving_currency, received)}"
            )
        frequent, left_out = [], 0
        for others, counts, pair in ((payees, paid, "{own}>{other}"), (payers, paying, "{other}>{own}")):
            others, counts = others[others != account], counts[others != account]
            left_out += max(len(others) - _COUNTERPARTIES, 0)
            for at in np.argsort(-counts, kind="stable")[:_COUNTERPARTIES]:
                named = pair.format(own=asked.account, other=self._alias(others.item(at)))
                frequent.append(f"{named} {counts[at]} time{'s' * (counts.item(at) > 1)}")
        if frequent:
            lines.append(
                f"Most frequent: {', '.join(frequent)}" + f"; {left_out} more not shown" * bool(left_out)
            )
        return "\n".join(lines)

    def _transfers(self, asked: TransfersArguments) -> str:
        found, limit = self._matching(asked), min(asked.limit, MOST_TRANSFERS)
        if not len(found):
            return f"No transfers match.{self._unseen(asked.to_hours, asked.from_hours)}"
        start, pages = (asked.page - 1) * limit, -(-len(found) // limit)
        if asked.page > pages:
            raise BadCall(f"The last page is {pages}: {len(found)} transfers match, {limit} to a page.")
        end = min(start + limit, len(found))
        distances = self._view.distances(found)
        least, most = np.partition(distances, [start, end - 1])[[start, end - 1]]
        near = np.flatnonzero((distances >= least) & (distances <= most))
        near = near[np.lexsort((found[near], distances[near]))]
        page = found[near[start - np.count_nonzero(distances < least) :][: end - start]]
        lines = [str(self._show(position)) for position in page.tolist()]
        rest = f"; {len(found) - end} more from page {asked.page + 1}" if end < len(found) else ""
        return "\n".join([*lines, f"Shown {start + 1} to {end} of {len(found)}{rest}."])

    def _matching(self, asked: TransfersArguments) -> np.ndarray:
        view, ledger, account = self._view, self._view.ledger, self._known(asked.account)
        if asked.counterparty is None:
            sent, received = view.sent(account), view.received(account)
        else:
            other = self._known(asked.counterparty)
            sent, received = view.between(account, other), view.between(other, account)
        if asked.direction == "both":
            found = np.concatenate([sent, received[ledger.sender.take(received) != account]])
        else:
            found = sent if asked.direction == "out" else received
        if asked.from_hours is not None and asked.to_hours is not None and asked.from_hours > asked.to_hours:
            raise BadCall(
                "from_hours is after to_hours. A time before T1 is negative, so -48 comes before -24."
            )
        if asked.from_hours is not None:
            found = found[found >= ledger.time.searchsorted(self._time(asked.from_hours))]
        if asked.to_hours is not None:
            found = found[found < ledger.time.searchsorted(self._time(asked.to_hours), "right")]
        return found

    def _paths(self, asked: PathsArguments) -> str:
        start = self._known(asked.source)
        end = None if asked.target is None else self._known(asked.target)
        routes = find_routes(self._view, start, end, asked.max_hops, _ROUTES)
        lines = []
        for accounts in routes.nearest:
            named = ">".join(map(self._alias, accounts))
            ids = [self._show(position).id for position in transfers_along(self._view, accounts)]
            lines.append(f"{'Cycle' if accounts[-1] == start else 'Path'} {named}: {' '.join(ids)}")
        lines += [str(self.shown[each]) for each in self._listed]
        within = f"within {asked.max_hops} hop{'s' * (asked.max_hops > 1)}"
        if not routes.found:
            wanted = (
                "cycle" if end == start else "path" if end is not None else "cycle or path of 2 hops or more"
            )
            lines.append(f"Found no {wanted} {within}.")
        else:
            cycles = f" (cycles: {routes.closed})" if end is None else ""
            nearest = ", the nearest in time" if routes.found > len(routes.nearest) else ""
            lines.append(f"Shown {len(routes.nearest)} of {routes.found} found {within}{cycles}{nearest}.")
        if not routes.complete:
            lines.append("There may be more: busy accounts were searched only near T1's time.")
        return "\n".join(lines)

    def _submit(self, asked: Submission) -> str:
        if self.needs_confidence and asked.confidence is None:
            raise BadCall(
                f"confidence is missing. It takes: {Submission.model_fields['confidence'].description}"
            )
        # An id that was never shown gets no correction, since such ids are counted.
        self.submission = asked
        return "Submitted."

    def _unseen(self, *hours: float | None) -> str:
        asks_later = any(each is not None and each > 0 for each in hours)
        return " Nothing after T1's time can be seen." if self._view.past_only and asks_later else ""

    def _time(self, hours: float) -> int:
        return self._view.now + round(min(max(hours * HOUR, -_LARGEST_TIME), _LARGEST_TIME))

    def _known(self, alias: str) -> int:
        if transfer := self.shown.get(alias):
            raise BadCall(f'{alias} is a transfer. Give an account, such as its sender "{transfer.sender}".')
        if alias not in self._accounts:
            known = {0: "none", 1: "A1"}.get(len(self._accounts), f"A1 to A{len(self._accounts)}")
            raise BadCall(f"{echo(alias)} is not an account that you have been shown. So far: {known}.")
        return self._accounts[alias]

    def _alias(self, account: int) -> str:
        alias = self._aliases.setdefault(account, f"A{len(self._aliases) + 1}")
        self._accounts[alias] = account
        return alias

    def _show(self, position: int) -> ShownTransfer:
        if position not in self._ids:
            ledger = self._view.ledger
            self._ids[position] = id = f"T{len(self._ids) + 1}"
            ends = (self._alias(end.item(position)) for end in (ledger.sender, ledger.receiver))
            self.shown[id] = ShownTransfer.at(self._view, position, id, *ends)
        self._listed[self._ids[position]] = None
        return self.shown[self._ids[position]]


def _hours(hours: float) -> str:
    return f"{hours:+.2f}h" if hours else "0h"


def _totals(amounts: np.ndarray, currency: Category, positions: np.ndarray) -> str:
    """As `wording.totals`, but fast enough for a hub. The long sum keeps noise out of the last digits."""
    amounts, codes = amounts.take(positions), currency.codes.take(positions)
    counts = np.bincount(codes)
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    sums = [
        money(float(amounts[codes == code].sum(dtype=np.longdouble)), currency.names[code])
        for code in used[:_CURRENCIES]
    ]
    return ", ".join(sums + [f"other currencies: {len(used) - len(sums)}"] * (len(used) > len(sums)))

"""Two investigators that need no model. Each knows only what its calls return, and they judge alike."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from aml_compact_pipeline.contexts.investigation.arguments import NOT_SUSPICIOUS, SUSPICIOUS
from aml_compact_pipeline.contexts.investigation.tools import Investigation, ShownTransfer

# Larger pages cost more tokens and found little more, on training and validation cases.
_CALLS = 20
_PAGE = 10
_PAGES = 4
_HOURS = 192
_LEADS_TO_FLAG = 2


def two_accounts(case: Investigation) -> None:
    """Read the summary and the first page of the target's sender and receiver."""
    target = case.shown["T1"]
    for account in dict.fromkeys((target.sender, target.receiver)):
        case.account(account)
        case.transfers(account, limit=2 * _PAGE)
    _judge(case)


def follow_money(case: Investigation) -> None:
    """Read each account that a lead reaches, the nearest first, and turn a page while it brings leads."""
    target = case.shown["T1"]
    reached = {target.sender: 0, target.receiver: 0}
    queue = [(0, order, account, 1) for order, account in enumerate(reached)]
    while queue and len(case.calls) < _CALLS:
        hops, order, account, page = heapq.heappop(queue)
        call = case.transfers(account, limit=_PAGE, page=page)
        leads = [lead for lead in _leads(case.shown.values()) if lead.id in call.transfers]
        if call.has_more and page < _PAGES and any(lead.id != "T1" for lead in leads):
            heapq.heappush(queue, (hops + 1, order, account, page + 1))
        for other in (end for lead in leads for end in (lead.sender, lead.receiver)):
            if other not in reached:
                reached[other] = hops + 1
                heapq.heappush(queue, (hops + 1, len(reached), other, 1))
    _judge(case)


def _leads(shown: Iterable[ShownTransfer]) -> list[ShownTransfer]:
    """The payments in the target's format between accounts that are seen to deal only once."""
    target, *_ = shown = list(shown)
    dealings = Counter((each.sender, each.receiver) for each in shown)
    return [
        each
        for each in shown
        if each.payment_format == target.payment_format
        and each.sender != each.receiver
        and dealings[each.sender, each.receiver] == 1
        and abs(each.hours) <= _HOURS
    ]


def _judge(case: Investigation) -> None:
    leads = [lead.id for lead in _leads(case.shown.values())]
    if "T1" in leads and len(leads) > _LEADS_TO_FLAG:
        explanation = f"T1 is a one-off payment, linked to {len(leads) - 1} others in the same format."
        case.submit(SUSPICIOUS, explanation=explanation, evidence=leads[1:])
    else:
        case.submit(NOT_SUSPICIOUS, explanation="T1 is not one of several linked one-off payments.")


class Investigator(NamedTuple):
    investigate: Callable[[Investigation], None]
    description: str


_RULE = f"It flags a one-off payment that is linked to {_LEADS_TO_FLAG} more in its format."
INVESTIGATORS = {
    "two_accounts": Investigator(two_accounts, f"A script that reads the target's two accounts. {_RULE}"),
    "follow_money": Investigator(
        follow_money, f"A script that follows the money for {_CALLS} calls. {_RULE}"
    ),
}

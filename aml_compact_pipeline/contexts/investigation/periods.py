"""The tools for a party's period. T1 is then that period, and its time is the period's end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from aml_compact_pipeline.contexts.investigation.index import LedgerIndex, View
from aml_compact_pipeline.contexts.investigation.tools import Investigation
from aml_compact_pipeline.contexts.wording import TARGET_MARK

# Where the parts of a graph text begin. A user's own text is in quotes, so it starts no such line.
_SUMMARY = re.compile(r"\n(?=This period: )")
_LISTING = re.compile(r"\n(?=Transfers (?:\(|not listed))")


@dataclass(frozen=True)
class PeriodView(View):
    end: int

    @classmethod
    def until(cls, ledger: LedgerIndex, end: int) -> "PeriodView":
        return cls(ledger, int(ledger.time.searchsorted(end)), True, end)

    @cached_property
    def now(self) -> int:
        return self.end

    @cached_property
    def horizon(self) -> int:
        return self.target


def period_heading(graph_text: str) -> str:
    """The lines that say who the party is. The tools know each of its accounts apart, so it is not A1."""
    return _SUMMARY.split(graph_text)[0].replace(f"A1 {TARGET_MARK}", f"T1 {TARGET_MARK}", 1)


class PeriodInvestigation(Investigation):
    def __init__(
        self, view: PeriodView, position: int, accounts: Sequence[int], heading: str, ledger_hash: str
    ) -> None:
        """`position` is negative, and names the case in a transcript. `accounts` go by first use."""
        self._begin(view, ledger_hash)
        self._ids[position] = "T1"
        held = ", ".join(map(self._alias, accounts)) or "none that has had a transfer"
        self.opening = f"{heading}\nIts accounts: {held}"

    def open_with(self, positions: Sequence[int], graph_text: str) -> None:
        """The graph text's summary, and then its transfers as the tools write them."""
        summary = _SUMMARY.split(_LISTING.split(graph_text)[0])[1].replace(
            "\nIts account #", "\nIts account A"
        )
        left = re.findall(r"^Transfers not listed: \d+$", graph_text, re.MULTILINE)
        listed = (str(self._show(position)) for position in positions)
        self.opening = "\n".join([self.opening, summary, *listed, *left])
        self._opening_transfers = len(self._ids)

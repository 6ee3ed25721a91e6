"""What the formats and writers give, and the aliases that they share."""

from typing import NamedTuple

from aml_compact_pipeline.contexts.graph import Transfer


class Context(NamedTuple):
    text: str
    rows: list[int]
    """The source rows that the text shows one by one."""
    transfers: list[tuple]
    """Rows of a release's transfers table, without the case."""


class Listing(NamedTuple):
    """A format's text of a selection of transfers."""

    text: str
    transfers: list[Transfer]
    """Those shown one by one, in the text's order."""
    names: dict[int, str]
    """What the text calls each account."""


def aliases(target: Transfer, listed: list[Transfer]) -> dict[int, str]:
    """A1 for the target's sender, then its receiver, then the rest as the text meets them."""
    ends = (end for transfer in (target, *listed) for end in (transfer.source, transfer.target))
    return {account: f"A{number}" for number, account in enumerate(dict.fromkeys(ends), 1)}

"""What the formats and writers give, and the aliases that they share."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from aml_compact_pipeline.contexts.graph import Transfer


class Listing(NamedTuple):
    """A format's text of a selection of transfers."""

    text: str
    target: int
    positions: np.ndarray
    """Of those shown one by one, in the text's order."""
    ends: Sequence[str]
    """What the text calls the sender and then the receiver of each."""

    @classmethod
    def of(cls, lines: list[str], target: Transfer, listed: list[Transfer], names: dict[int, str]) -> Self:
        positions = np.array([each.position for each in listed])
        return cls("\n".join(lines), target.position, positions, [names[each] for each in ends_of(listed)])


class Context(NamedTuple):
    text: str
    rows: list[int]
    """The source rows that the text shows one by one."""
    transfers: Sequence[tuple] = ()
    """Rows of a release's transfers table, without the case."""
    listing: Listing | None = None
    """In place of those, where the writer makes the table from the ledger's columns."""


def ends_of(transfers: Iterable[Transfer]) -> list[int]:
    return [account for each in transfers for account in (each.sender, each.receiver)]


def aliases(accounts: Iterable[int]) -> dict[int, str]:
    """A1 for the first, which is the target's sender, and so on as the text meets them."""
    met = dict.fromkeys(accounts)
    return dict(zip(met, _alias_names(len(met)), strict=True))


@lru_cache(maxsize=256)
def _alias_names(count: int) -> tuple[str, ...]:
    return tuple(f"A{number}" for number in range(1, count + 1))

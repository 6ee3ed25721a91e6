"""What the formats and writers give, and the aliases that they share."""

from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from aml_compact_pipeline.contexts.graph import Transfer

_ENDS = attrgetter("sender", "receiver")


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
    accounts = dict.fromkeys(chain.from_iterable(map(_ENDS, (target, *listed))))
    return dict(zip(accounts, _alias_names(len(accounts)), strict=True))


@lru_cache(maxsize=256)
def _alias_names(count: int) -> tuple[str, ...]:
    return tuple(f"A{number}" for number in range(1, count + 1))

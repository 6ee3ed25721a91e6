"""How a prompt names and explains typologies."""

import re
from collections.abc import Sequence

from aml_compact_pipeline.contexts import quote

_MEANINGS = {
    "fan-out": "one account pays many",
    "fan-in": "many accounts pay one",
    "cycle": "money moves along a chain and returns to its start",
    "scatter-gather": "one account pays several, which all pay the same account",
    "gather-scatter": "many accounts pay one, which then pays many",
    "stack": "money crosses successive layers of accounts in parallel",
    "bipartite": "one set of accounts pays another set",
    "random": "money wanders along a chain and does not return",
    "structuring": "cash is split into deposits that stay under a reporting threshold",
    "layering": "funds are passed along a chain of accounts to hide their origin",
    "mule_network": "recruited accounts collect money and pass it on",
}
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


def written(typology: str) -> str:
    """A name of one word stands as it is, and any other in quotes."""
    return typology if _PLAIN.fullmatch(typology) else quote(typology)


def explained(typologies: Sequence[str]) -> dict[str, str | None]:
    """Each name with its meaning. A user's own set gets none, even where it shares a name with ours."""
    ours = _MEANINGS.keys() >= set(typologies)
    return {written(name): _MEANINGS[name] if ours else None for name in typologies}

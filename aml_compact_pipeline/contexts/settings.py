"""What a case shows, and how its prompt is counted."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from aml_compact_pipeline.core.settings import Section


class ContextSettings(Section):
    selector: Literal["ranked", "two_hop"] = "ranked"
    """`ranked` orders transfers by how they bear on the target; `two_hop` is the paper's neighbourhood."""
    format: Literal["focused", "valued", "compact", "typed"] = "focused"
    """`valued` has short lines in one currency. `focused` has the same lines, but follows the money, lists
    little of a hub, and explains the ledger. `compact` has each transfer in full; `typed` is the paper's."""
    token_budget: int | None = Field(default=1500, ge=1, le=1_000_000)
    """The most tokens in a case's graph text. The `paper` preset has no limit."""
    past_only: bool | None = None
    """Show only transfers up to the target's time. Unset, it is true for a ledger with a mapping, and for
    cases by account or customer."""
    neighbours: int = Field(default=50, ge=1, le=1000)
    """The most neighbours that `two_hop` follows from one account, or any selector from one node."""
    demonstration_budget: int = Field(default=600, ge=1, le=1_000_000)
    """The most tokens in a demonstration's graph text, where cases have a budget."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Orders transfers tied in time, and draws neighbours and demonstrations."""


class PromptSettings(Section):
    tokenizer: str | Path | None = None
    """A model's name on the Hub, or the path of a `tokenizer.json`. Unset, tokens are estimated."""

    @field_validator("tokenizer")
    @classmethod
    def _file_if_local(cls, value: str | Path | None) -> str | Path | None:
        return (local_tokenizer(value) or value) if value else None


def local_tokenizer(name: str | Path) -> Path | None:
    """The file that a tokenizer's name points to, if it is on this machine."""
    path = Path(name).expanduser()
    return next((file for file in (path, path / "tokenizer.json") if file.is_file()), None)


PAPER = {"selector": "two_hop", "format": "typed", "token_budget": None}

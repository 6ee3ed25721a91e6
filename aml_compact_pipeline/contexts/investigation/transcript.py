"""The record of one investigation: the `transcript` column of a predictions table."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from aml_compact_pipeline.contexts.investigation.arguments import Submission
from aml_compact_pipeline.core.errors import UserError

_NEXT_PAGE = re.compile(r"more from page \d+\.$")
_TRANSFER_ID = re.compile(r"\bT\d+\b")


class Call(BaseModel):
    tool: str
    arguments: dict[str, Any]
    output: str
    ok: bool = True
    """False where the output is a correction."""
    transfers: list[str] = []
    """The ids of those that the output lists."""
    repeated: bool = False
    """An earlier call asked for exactly the same."""
    said: str = ""
    """What the model wrote or thought before the call."""
    notice: str = Field("", exclude=True)
    """What a model reads after the output: how many calls it has left."""

    def __str__(self) -> str:
        return self.output + self.notice

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    @property
    def has_more(self) -> bool:
        """Whether `transfers` has a further page."""
        return bool(_NEXT_PAGE.search(self.output))

    @property
    def written(self) -> str:
        """Such as `transfers(account="A2", limit=5)`."""
        given = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in self.arguments.items())
        return f"{self.tool}({', '.join(given)})"


class Transcript(BaseModel):
    ledger: str
    """The start of the SHA-256 of the ledger to which the numbers below belong.

    It is empty for a scripted investigator, whose transcripts are part of the same release as its ledger.
    """
    opening: str
    opening_transfers: int
    calls: list[Call]
    submission: Submission | None
    positions: list[int] = Field(min_length=1)
    """Where T1, T2 and the rest stand in the ledger. A T1 that is a party's period has a negative one."""
    accounts: list[int]
    """The ledger's numbers for A1, A2 and the rest."""

    @classmethod
    def read(cls, text: str) -> "Transcript":
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise UserError(
                "A transcript in the predictions is damaged, as when a spreadsheet cuts a long cell. Use the "
                "run's own file, or leave the transcript column out."
            ) from error

    def as_text(self) -> str:
        # A token limit can cut a character in half.
        return json.dumps(self.model_dump(), ensure_ascii=False).encode(errors="replace").decode()

    @property
    def lookups(self) -> list[Call]:
        return [call for call in self.calls if call.tool != "submit"]

    @property
    def shown(self) -> str:
        """All that the investigator was told of the ledger."""
        return "\n".join([self.opening, *(call.output for call in self.lookups if call.ok)])

    @property
    def transfers(self) -> list[int]:
        """The positions of all that were shown."""
        return [position for position in self.positions if position >= 0]

    @property
    def ids(self) -> dict[str, int]:
        return {f"T{number}": position for number, position in enumerate(self.positions, 1)}

    @property
    def cited(self) -> list[str]:
        """The evidence submitted, each id once. The target is no evidence for itself."""
        evidence = self.submission.evidence if self.submission else []
        return [each for each in dict.fromkeys(evidence) if each != "T1"]

    @property
    def made_up(self) -> list[str]:
        """The ids in the evidence or the explanation that were never shown."""
        explanation = (self.submission and self.submission.explanation) or ""
        ids = self.ids
        return [
            each for each in dict.fromkeys(self.cited + _TRANSFER_ID.findall(explanation)) if each not in ids
        ]

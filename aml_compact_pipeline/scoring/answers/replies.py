"""What came back from a model, and the rows of a predictions table that it becomes."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, field_validator

from aml_compact_pipeline.scoring.answers.parser import Answer, parse_answer

Ending = Literal["finished", "cut_short", "too_long", "filtered", "failed"]

CONCLUSIONS = {0: "Not Suspicious", 1: "Suspicious"}

# The endings in which the text is the server's and not the model's.
_STATUS = {"too_long": "overrun", "filtered": "abstained", "failed": "error"}


class Reply(BaseModel):
    ending: Ending = "finished"
    text: str = ""
    reasoning: str | None = None
    """Thinking that the provider returns apart from the answer."""
    input_tokens: int | None = None
    output_tokens: int | None = None

    @field_validator("text", "reasoning", mode="before")
    @classmethod
    def _whole_characters(cls, text: str | None) -> str | None:
        """A token limit can cut an emoji in half, and such a reply could not be read back."""
        return text and text.encode(errors="replace").decode()

    def read(self, typologies: Sequence[str]) -> Answer:
        if self.ending in _STATUS:
            return Answer(status=_STATUS[self.ending])
        return parse_answer(self.text, typologies, cut_short=self.ending == "cut_short")

    def columns(self, typologies: Sequence[str]) -> dict[str, Any]:
        from_server = self.ending in _STATUS
        return self.read(typologies)._asdict() | {
            "answer": "" if from_server else self.text,
            "reasoning": self.reasoning,
            "error": self.text if from_server else None,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }


def mostly_failed(failed: Iterable[bool]) -> bool:
    """A run in which most requests failed measures the server, and not the model."""
    return bool(pd.Series(list(failed), dtype=bool).mean() > 0.5)


def predictions_table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Rows with at least a `case_id` and the fields of an `Answer`."""
    table = pd.DataFrame(list(rows))
    table = table.reindex(columns=list(dict.fromkeys(["case_id", *Answer._fields, *table.columns])))
    return table.astype({"prediction": "Int8", "status": "str", "typology": "str"})

"""What came back from a model, and the rows of a predictions table that it becomes."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, field_validator

from aml_compact_pipeline.answers.parser import PARSER_VERSION, Answer, parse_answer

Ending = Literal["finished", "cut_short", "too_long", "over_limit", "filtered", "failed"]

CONCLUSIONS = {0: "Not Suspicious", 1: "Suspicious"}

# The endings in which the text is the server's, or ours, and not the model's.
_STATUS = {"too_long": "overrun", "over_limit": "overrun", "filtered": "abstained", "failed": "error"}


class ParsedReply(BaseModel):
    """What one version of the parser made of a reply."""

    parser_version: int
    prediction: int | None = None
    status: str | None = None
    typology: str | None = None
    guessed: bool = False
    probability: float | None = None


class Reply(BaseModel):
    ending: Ending = "finished"
    text: str = ""
    reasoning: str | None = None
    """Thinking that the provider returns apart from the answer."""
    verdict: str | None = None
    """Parsed in place of `text`, where the model gave its verdict through a tool."""
    transcript: str | None = None
    """An agent's calls and their results, as JSON."""
    probability: float | None = None
    """That the case is illicit."""
    sent: dict[str, Any] | None = None
    """The decoding settings that the request really held, where the provider shows it."""
    served: str | None = None
    """The model's name, as the server gave it."""
    fault: Literal["no_logprobs", "text_calls", "lost_opening"] | None = None
    """What the server, and not the model, seems to have done wrong."""
    input_tokens: int | None = None
    cache_write_tokens: int | None = None
    """Of the input."""
    output_tokens: int | None = None
    """Reasoning included."""
    reasoning_tokens: int | None = None
    reading: ParsedReply | None = None

    @field_validator("text", "reasoning", "verdict", "transcript", mode="before")
    @classmethod
    def _whole_characters(cls, text: str | None) -> str | None:
        """A token limit can cut an emoji in half, and such a reply could not be read back."""
        return text and text.encode(errors="replace").decode()

    @property
    def from_model(self) -> bool:
        return self.ending not in _STATUS

    def read(self, typologies: Sequence[str]) -> ParsedReply:
        """The reading stays with the reply, which is parsed again only by another version of the parser."""
        if self.reading is None or self.reading.parser_version != PARSER_VERSION:
            answer = (
                parse_answer(self.verdict or self.text, typologies, cut_short=self.ending == "cut_short")
                if self.from_model
                else Answer(status=_STATUS[self.ending])
            )
            self.reading = ParsedReply(parser_version=PARSER_VERSION, **answer._asdict())
        return self.reading

    def columns(self, typologies: Sequence[str], *, stated: bool = False) -> dict[str, Any]:
        """A probability in the text counts only if the prompt asked for one, which `stated` says."""
        reading = self.read(typologies)
        return {
            "prediction": reading.prediction,
            "status": reading.status,
            "typology": reading.typology,
            "probability": reading.probability if stated and self.probability is None else self.probability,
            "guessed": reading.guessed,
            "parser_version": reading.parser_version,
            "answer": self.text if self.from_model else "",
            "reasoning": self.reasoning,
            "error": None if self.from_model else self.text,
            "served_model": self.served,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "reasoning_tokens": self.reasoning_tokens,
        } | ({} if self.transcript is None else {"transcript": self.transcript})


def mostly_failed(failed: Iterable[bool]) -> bool:
    """A run in which most requests failed measures the server, and not the model."""
    return bool(pd.Series(list(failed), dtype=bool).mean() > 0.5)


def predictions_table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Rows with at least a `case_id` and the fields of an `Answer`."""
    table = pd.DataFrame(list(rows))
    table = table.reindex(columns=list(dict.fromkeys(["case_id", *Answer._fields, *table.columns])))
    return table.astype({"prediction": "Int8", "status": "str", "typology": "str"})

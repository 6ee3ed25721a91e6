"""What each tool takes. A model reads these docstrings, so they are part of the variant."""

import re
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from aml_compact_pipeline.contexts.wording import quote

SUSPICIOUS: Final = "Suspicious"
NOT_SUSPICIOUS: Final = "Not Suspicious"
MOST_TRANSFERS = 50
MOST_HOPS = 8

_LONGEST_ECHO = 30
# Every provider knows these. The descriptions give the defaults and the bounds.
_KEYWORDS = ("type", "enum", "items")


def _words(value: Any) -> Any:
    return " ".join(re.findall(r"[^\W_]+", value)) if isinstance(value, str) else value


def _ids(value: Any) -> Any:
    """Models write "T2 and T3", "T4 (A2>A5)" or "none", and the other words are not ids that they made up."""
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list | tuple) or not all(isinstance(each, str) for each in entries):
        return value
    ids = []
    for words in (re.findall(r"\w+", entry.upper()) for entry in entries):
        numbered = [word for word in words if re.search(r"\d", word)]
        ids += [word for word in numbered if word.startswith("T")] or numbered
    return ids


Alias = Annotated[
    str, BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)
]


class BadCall(ValueError):
    """Its message is the correction that the caller gets."""


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Models fill the arguments that they do not mean with null or with nothing."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None and value != ""}

    @classmethod
    def declared(cls, needs_confidence: bool) -> dict[str, Any]:
        """The JSON schema that a model is given."""
        schema = cls.model_json_schema()
        fields = schema["properties"]
        required = schema["required"] + ["confidence"] * (needs_confidence and "confidence" in fields)
        properties = {key: _declared(field, key in required) for key, field in fields.items()}
        return {"type": "object", "properties": properties, "required": required}


def _declared(field: dict[str, Any], required: bool) -> dict[str, Any]:
    """Models send null for what they do not mean to give, and some servers check each call."""
    value = {key: value for key, value in (field | field.get("anyOf", [{}])[0]).items() if key in _KEYWORDS}
    value = value if required else {"anyOf": [value, {"type": "null"}]}
    return value | {"description": field["description"]}


class AccountArguments(Arguments):
    """An account's age, counts, totals and most frequent counterparties."""

    account: Alias
    """An account that you have been shown, such as A1."""


class TransfersArguments(Arguments):
    """An account's transfers with their ids, those nearest in time to T1 first."""

    account: Alias
    """An account that you have been shown, such as A1."""
    direction: Annotated[
        Literal["in", "out", "both"],
        BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
    ] = "both"
    """in, out or both (the default)."""
    from_hours: float | None = None
    """The earliest time, in hours from T1. Negative is before T1."""
    to_hours: float | None = None
    """The latest time, in hours from T1."""
    counterparty: Alias | None = None
    """Only transfers with this account."""
    limit: int = Field(default=10, ge=1)
    """Transfers on a page: 10 by default, at most 50."""
    page: int = Field(default=1, ge=1)
    """The page, from 1."""


class PathsArguments(Arguments):
    """Chains of transfers in time order from an account: to another, or else onward and back to itself."""

    source: Alias
    """The account that the money leaves."""
    target: Alias | None = None
    """The account that it reaches. Give the source again for cycles alone."""
    max_hops: int = Field(default=4, ge=1, le=MOST_HOPS)
    """The most transfers in a chain: 4 by default, at most 8."""


class Submission(Arguments):
    """Give your verdict on T1, and end the case."""

    conclusion: Annotated[
        Literal["Suspicious", "Not Suspicious"],
        BeforeValidator(lambda value: _words(value).title() if isinstance(value, str) else value),
    ]
    """Suspicious or Not Suspicious."""
    pattern: str | None = None
    """One of the laundering patterns, or none."""
    explanation: str | None = None
    """One or two sentences that cite what you relied on."""
    evidence: Annotated[list[Alias], BeforeValidator(_ids)] = []
    """The ids of the transfers that belong to the same laundering as T1, such as T4."""
    confidence: float | None = Field(default=None, ge=0, le=1)
    """The probability, from 0 to 1, that your conclusion is right."""

    @property
    def is_suspicious(self) -> bool:
        return self.conclusion == SUSPICIOUS

    @property
    def probability(self) -> float | None:
        """That the target is illicit."""
        if self.confidence is None or self.is_suspicious:
            return self.confidence
        return 1 - self.confidence


TOOLS: dict[str, type[Arguments]] = {
    "account": AccountArguments,
    "transfers": TransfersArguments,
    "paths": PathsArguments,
    "submit": Submission,
}


def checked(tool: str, given: dict[str, Any]) -> Arguments:
    if tool not in TOOLS:
        raise BadCall(f"There is no tool {echo(tool)}. Use one of {', '.join(TOOLS)}.")
    try:
        return TOOLS[tool].model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        name, fields = str(fault["loc"][0]), TOOLS[tool].model_fields
        if name not in fields:
            raise BadCall(f"{tool} has no argument {echo(name)}. It takes {', '.join(fields)}.") from None
        verb = "missing" if fault["type"] == "missing" else "not valid"
        raise BadCall(f"{name} is {verb}. It takes: {fields[name].description}") from None


def echo(text: str) -> str:
    return quote(text if len(text) <= _LONGEST_ECHO else text[:_LONGEST_ECHO] + "…")

"""A mapping says which column holds what. Users write one for their own ledger; layouts have one built in."""

import tomllib
from pathlib import Path

from pydantic import ValidationError, field_validator, model_validator

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, plain_word
from aml_compact_pipeline.sources.settings import SourceSettings


class Columns(Section):
    time: str
    sender: str
    receiver: str
    amount: str
    label: str
    date: str | None = None
    """Where `time` holds only the time of day."""
    time_zone: str | None = None
    sender_bank: str | None = None
    receiver_bank: str | None = None
    currency: str | None = None
    amount_received: str | None = None
    receiving_currency: str | None = None
    payment_format: str | None = None
    typology: str | None = None
    attempt: str | None = None
    score: str | None = None
    alert: str | None = None

    @field_validator("*")
    @classmethod
    def _named(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("it is empty; fill in the name of a column")
        return name

    @model_validator(mode="after")
    def _both_banks(self) -> "Columns":
        if (self.sender_bank is None) != (self.receiver_bank is None):
            raise ValueError(
                "name both sender_bank and receiver_bank or neither; with one, an account that sends and "
                "receives would become two"
            )
        return self


Words = tuple[str | int | bool, ...]


class Labels(Section):
    illicit: Words = ()
    benign: Words = ()
    unknown: Words = ()

    @field_validator("*", mode="before")
    @classmethod
    def _listed(cls, words: object) -> object:
        return [words] if isinstance(words, str | int) else words

    @model_validator(mode="after")
    def _one_meaning(self) -> "Labels":
        illicit, benign, unknown = (
            {plain_word(str(word)) for word in words} for words in (self.illicit, self.benign, self.unknown)
        )
        if twice := illicit & benign | unknown & (illicit | benign):
            raise ValueError(f"{some(sorted(twice))} is in two lists")
        if "" in illicit | benign:
            raise ValueError("a blank label is always context; write a label in the rows that were reviewed")
        return self

    def meanings(self) -> dict[str, int]:
        """A ledger that has its own words may give 1 another sense, so they replace the usual ones."""
        own = {
            plain_word(str(word)): meaning
            for meaning, words in ((1, self.illicit), (0, self.benign), (-1, self.unknown))
            for word in words
        }
        usual = {word: flag for word, flag in FLAGS.items() if flag < 0 or not (self.illicit and self.benign)}
        if any(word not in FLAGS for word in own):
            usual = {word: flag for word, flag in usual.items() if word not in BLANK_OR_BENIGN}
        return usual | own


class Mapping(Section):
    columns: Columns
    labels: Labels = Labels()
    source: SourceSettings = SourceSettings()
    licence: str | None = None
    credit: str | None = None

    def under(self, settings: SourceSettings) -> SourceSettings:
        """The mapping's settings, except where `settings` departs from a default."""
        return self.source.model_copy(update=settings.model_dump(exclude_defaults=True))


_SECTIONS: dict[str, type[Section]] = {"columns": Columns, "labels": Labels, "source": SourceSettings}


def load_mapping(path: Path) -> Mapping:
    try:
        return Mapping.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeError:
        raise UserError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f'{path.name} is not valid TOML: {error}. Write each line as name = "text", in straight quotes.'
        ) from None
    except ValidationError as error:
        problems = "; ".join(_problem(dict(problem)) for problem in error.errors())
        raise UserError(f"{path.name}: {problems}.") from None


def _problem(problem: dict) -> str:
    name = ".".join(map(str, problem["loc"][:2]))
    if problem["type"] == "missing":
        return f"{name} is required: add it"
    if problem["type"] == "extra_forbidden":
        section = _SECTIONS[problem["loc"][0]] if len(problem["loc"]) > 1 else Mapping
        return f"{name} is not known: use one of {', '.join(section.model_fields)}"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"

"""A mapping says which column holds what. Users write one for their own ledger; layouts have one built in."""

import re
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.settings_files import read_toml
from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, plain_word
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.sources.column_names import is_personal
from aml_compact_pipeline.sources.directions import IS_DEBIT
from aml_compact_pipeline.sources.settings import SourceSettings

NO_LABEL = "is no known label. List it under [labels] in the mapping, as illicit, benign or unknown."
# What the role of a column in `show` starts with.
SHOW = "show "
_MAY_SHARE = (
    {"label", "typology"}, {"rule", "typology"}, {"id", "payment_id"}, {"amount", "value"}, {"from", "to"},
)  # fmt: skip
# A release has these names beside those of the user's models.
_TAKEN_NAMES = ("alert", "case_id", "flag_everything")
Words = tuple[str | int | bool, ...]


class Rows(Section):
    """What any table may say of its rows. A field that names no column is excluded from a dump."""

    keep: dict[str, Words] = Field(default={}, exclude=True)
    """A row is read only if each of these columns has one of its values."""
    encoding: str | None = Field(default=None, exclude=True)

    @field_validator("keep", mode="before")
    @classmethod
    def _values(cls, keep: object) -> object:
        if not isinstance(keep, dict) or [] in keep.values():
            raise ValueError('list the values of the rows to read, as in keep = { Status = ["Booked"] }')
        return {name: values if isinstance(values, list) else [values] for name, values in keep.items()}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return SourceSettings(encoding=name).encoding
        except ValidationError as error:
            raise error.errors()[0]["ctx"]["error"] from None

    def reading(self, settings: SourceSettings) -> SourceSettings:
        return settings.model_copy(update={"encoding": self.encoding or settings.encoding})


class Columns(Rows):
    time: str
    sender: str
    receiver: str
    amount: str
    label: str | None = None
    """A build needs it, unless another table has the labels."""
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
    rows_are_transfers: bool = Field(default=False, exclude=True)
    """Each row goes from its sender to its receiver, though the file looks like bookings."""

    @field_validator("*")
    @classmethod
    def _named(cls, name: object) -> object:
        if isinstance(name, str) and not name.strip():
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


class Table(Rows):
    """One table of a bank's export."""

    ONE_OF: ClassVar[tuple[str, ...]] = ()
    files: tuple[str, ...] = Field(min_length=1, exclude=True)
    """Names, or patterns with `*`. A mapping may also call it `file`."""
    sheet: str | None = Field(default=None, exclude=True)

    def wanted(self) -> dict[str, str]:
        """Each role's column."""
        roles = self.model_dump(exclude_none=True, by_alias=True)
        shown = {f"{SHOW}{name}": name for name in roles.pop("show", ())}
        return roles | shown

    @model_validator(mode="before")
    @classmethod
    def _file_or_files(cls, keys: object) -> object:
        if not isinstance(keys, dict) or "file" not in keys:
            return keys
        if "files" in keys:
            raise ValueError("give file or files, and not both")
        return {"files" if key == "file" else key: value for key, value in keys.items()}

    @field_validator("show", "files", mode="before", check_fields=False)
    @classmethod
    def _listed(cls, names: object) -> object:
        return list(filter(None, [names])) if isinstance(names, str) else names

    @model_validator(mode="after")
    def _sound(self) -> "Table":
        wanted = self.wanted()
        if empty := [role for role, name in wanted.items() if not name.strip()]:
            raise ValueError(f"{empty[0]} is empty; fill in the name of a column")
        if self.ONE_OF and not wanted.keys() & set(self.ONE_OF):
            raise ValueError(f"name {' or '.join(self.ONE_OF)}")
        if personal := [name for role, name in wanted.items() if role.startswith(SHOW) and is_personal(name)]:
            raise ValueError(f"{some(personal)} is named like personal data, which prompts may not show")
        # One column in two roles could put labels or ids into prompts.
        for name in wanted.values():
            roles = {role for role, other in wanted.items() if name_key(other) == name_key(name)}
            if len(roles) > 1 and roles not in _MAY_SHARE:
                raise ValueError(f"{name!r} is named for more than one role; give each its own")
        return self


class BookingsTable(Table):
    ONE_OF = ("date", "time")
    id: str | None = None
    reverses: str | None = None
    """The `id` of the booking that this one undoes."""
    payment_id: str | None = None
    date: str | None = None
    time: str | None = None
    time_zone: str | None = None
    account: str
    counterparty: str | None = None
    counterparty_bank: str | None = None
    amount: str | None = None
    debit: str | None = None
    credit: str | None = None
    value: str | None = None
    """The amount in the reporting currency."""
    direction: str | None = None
    currency: str | None = None
    payment_format: str | None = None
    label: str | None = None
    show: tuple[str, ...] = ()
    repeats: Literal["refuse", "drop", "keep"] = Field(default="refuse", exclude=True)
    """Of equal rows in two files, where it is not plain that the files overlap."""
    doubtful_legs: Literal["refuse", "join", "separate"] = Field(default="refuse", exclude=True)

    @model_validator(mode="after")
    def _complete(self) -> "BookingsTable":
        if not (bool(self.debit) == bool(self.credit) != bool(self.amount)):
            raise ValueError("name either amount, or both debit and credit")
        for role, needed in (("reverses", "id"), ("counterparty_bank", "counterparty")):
            if getattr(self, role) and not getattr(self, needed):
                raise ValueError(f"{role} needs {needed}; name that column too")
        return self


class SideSection(Table):
    unmatched: Literal["refuse", "ignore"] = Field(default="refuse", exclude=True)
    """`ignore` says that what does not join this table to the payments is no part of the bank under test."""


class AccountsTable(SideSection):
    account: str
    customer: str | None = None
    label: str | None = None
    typology: str | None = None
    show: tuple[str, ...] = ()


class CustomersTable(SideSection):
    customer: str
    label: str | None = None
    typology: str | None = None
    show: tuple[str, ...] = ()


class Events(SideSection):
    """Each row is about a party at some time."""

    ONE_OF = ("customer", "account")
    customer: str | None = None
    account: str | None = None
    period: str | None = None


class AlertsTable(Events):
    id: str | None = None
    rule: str | None = None
    value: str | None = None
    """What tripped the rule."""
    label: str | None = None
    typology: str | None = None


class ReportsTable(Events):
    id: str | None = None
    start: str | None = Field(default=None, alias="from")
    to: str | None = None
    typology: str | None = None

    @model_validator(mode="after")
    def _one_span(self) -> "ReportsTable":
        if not (bool(self.start) == bool(self.to) != bool(self.period)):
            raise ValueError("name either period, or both from and to")
        return self


class ScoresTable(Events):
    score: str
    threshold: float | None = Field(default=None, exclude=True)

    @field_validator("threshold", mode="before")
    @classmethod
    def _a_number(cls, threshold: object) -> object:
        if threshold == "" or isinstance(threshold, bool):
            raise ValueError("fill in the score from which the model's owner flags a case, as a number")
        return threshold


class Directions(Section):
    debit: Words = ()
    credit: Words = ()

    @field_validator("*", mode="before")
    @classmethod
    def _listed(cls, words: object) -> object:
        return [words] if isinstance(words, str | int) else words

    @model_validator(mode="after")
    def _one_meaning(self) -> "Directions":
        debit, credit = ({plain_word(str(word)) for word in words} for words in (self.debit, self.credit))
        if twice := debit & credit:
            raise ValueError(f"{some(sorted(twice))} is in both lists")
        return self

    def meanings(self) -> dict[str, int]:
        """1 for a debit's mark, and 0 for a credit's. The user's overrule the built-in ones."""
        sides = ((1, self.debit), (0, self.credit))
        return IS_DEBIT | {plain_word(str(word)): side for side, words in sides for word in words}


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
    columns: Columns | None = None
    bookings: BookingsTable | None = None
    accounts: AccountsTable | None = None
    customers: CustomersTable | None = None
    alerts: AlertsTable | None = None
    reports: ReportsTable | None = None
    scores: dict[str, ScoresTable] = Field(default={})
    """By the model's name. A plain [scores] has the name ""."""
    labels: Labels = Labels()
    directions: Directions = Directions()
    source: SourceSettings = SourceSettings()
    licence: str | None = None
    credit: str | None = None

    @field_validator("scores", mode="before")
    @classmethod
    def _by_name(cls, scores: Any) -> object:
        if not isinstance(scores, dict):
            return scores
        names = [name for name, keys in scores.items() if isinstance(keys, dict) and name != "keep"]
        if names and len(names) < len(scores):
            raise ValueError("beside named models, each needs a name, as in [scores.vendor]")
        for name in names:
            if name in _TAKEN_NAMES or not re.fullmatch(r"\w[\w .-]{0,39}", name):
                raise ValueError(
                    f"call {name!r} otherwise; a name has up to 40 letters, digits, spaces, dots and "
                    f"hyphens, and is none of {', '.join(_TAKEN_NAMES)}"
                )
        return scores if names else {"": scores}

    @model_validator(mode="after")
    def _one_source(self) -> "Mapping":
        if (self.columns is None) == (self.bookings is None):
            raise ValueError(
                "give [columns] for a file of transfers or [bookings] for bookings, and not both"
            )
        tables = (self.bookings, self.accounts, self.customers)
        shown = [name_key(name) for table in tables if table for name in table.show]
        if len(set(shown)) < len(shown):
            raise ValueError("two columns in show have one name; rename one in its file")
        return self

    @property
    def labels_transfers(self) -> bool:
        return any(table and table.label for table in (self.columns, self.bookings))

    def side_tables(self) -> dict[str, SideSection]:
        """By the title of their section."""
        tables = {name: getattr(self, name) for name in ("accounts", "customers", "alerts", "reports")}
        tables |= {f"scores.{name}" if name else "scores": table for name, table in self.scores.items()}
        return {name: table for name, table in tables.items() if table}

    def under(self, settings: SourceSettings) -> SourceSettings:
        """The mapping's settings, except where `settings` departs from a default."""
        return self.source.model_copy(update=settings.model_dump(exclude_defaults=True))


SECTIONS: dict[str, type[Section]] = {
    "columns": Columns,
    "bookings": BookingsTable,
    "accounts": AccountsTable,
    "customers": CustomersTable,
    "alerts": AlertsTable,
    "reports": ReportsTable,
    "scores": ScoresTable,
    "labels": Labels,
    "directions": Directions,
    "source": SourceSettings,
}


def load_mapping(path: Path) -> Mapping:
    try:
        return Mapping.model_validate(read_toml(path))
    except ValidationError as error:
        problems = "; ".join(_problem(dict(problem)) for problem in error.errors()[:5])
        raise UserError(f"{path.name}: {problems}.") from None


def _problem(problem: dict) -> str:
    name = ".".join(filter(None, map(str, problem["loc"][: 2 + (problem["loc"][:1] == ("scores",))])))
    if problem["type"] in ("missing", "too_short"):
        return f"{name} is required: add it"
    if problem["type"] == "extra_forbidden":
        section = SECTIONS[problem["loc"][0]] if len(problem["loc"]) > 1 else Mapping
        keys = (field.alias or key for key, field in section.model_fields.items())
        return f"{name} is not known: use one of {', '.join(keys)}"
    return ": ".join(filter(None, [name, problem["msg"].removeprefix("Value error, ")]))

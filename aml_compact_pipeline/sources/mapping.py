"""A mapping says which column holds what. Users write one for their own ledger; layouts have one built in."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.settings_files import read_toml
from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, plain_word
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.sources.column_names import is_personal
from aml_compact_pipeline.sources.settings import SourceSettings

NO_LABEL = "is no known label. List it under [labels] in the mapping, as illicit, benign or unknown."
# What the role of a column in `show` starts with.
SHOW = "show "
_MAY_SHARE = ({"label", "typology"}, {"rule", "typology"}, {"id", "payment_id"})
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
    sheet: str | None = Field(default=None, exclude=True)

    def wanted(self) -> dict[str, str]:
        """Each role's column."""
        roles = self.model_dump(exclude_none=True, exclude={"file", "files"})
        shown = {f"{SHOW}{name}": name for name in roles.pop("show", ())}
        return roles | shown

    @field_validator("show", "files", mode="before", check_fields=False)
    @classmethod
    def _listed(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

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
    files: tuple[str, ...]
    id: str | None = None
    payment_id: str | None = None
    date: str | None = None
    time: str | None = None
    time_zone: str | None = None
    account: str
    counterparty: str | None = None
    amount: str
    direction: str | None = None
    currency: str | None = None
    payment_format: str | None = None
    label: str | None = None
    show: tuple[str, ...] = ()
    repeats: Literal["refuse", "drop", "keep"] = Field(default="refuse", exclude=True)
    """Of equal rows in two files, where it is not plain that the files overlap."""
    doubtful_legs: Literal["refuse", "join", "separate"] = Field(default="refuse", exclude=True)


class SideSection(Table):
    file: str = Field(min_length=1)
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


class AlertsTable(SideSection):
    ONE_OF = ("customer", "account")
    customer: str | None = None
    account: str | None = None
    period: str | None = None
    rule: str | None = None
    label: str | None = None
    typology: str | None = None


class ScoresTable(SideSection):
    ONE_OF = ("customer", "account")
    customer: str | None = None
    account: str | None = None
    period: str | None = None
    score: str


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
    scores: ScoresTable | None = None
    labels: Labels = Labels()
    source: SourceSettings = SourceSettings()
    licence: str | None = None
    credit: str | None = None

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
        tables = {name: getattr(self, name) for name in ("accounts", "customers", "alerts", "scores")}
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
    "scores": ScoresTable,
    "labels": Labels,
    "source": SourceSettings,
}


def load_mapping(path: Path) -> Mapping:
    try:
        return Mapping.model_validate(read_toml(path))
    except ValidationError as error:
        problems = "; ".join(_problem(dict(problem)) for problem in error.errors()[:5])
        raise UserError(f"{path.name}: {problems}.") from None


def _problem(problem: dict) -> str:
    name = ".".join(map(str, problem["loc"][:2]))
    if problem["type"] in ("missing", "string_too_short"):
        return f"{name} is required: add it"
    if problem["type"] == "extra_forbidden":
        section = SECTIONS[problem["loc"][0]] if len(problem["loc"]) > 1 else Mapping
        return f"{name} is not known: use one of {', '.join(section.model_fields)}"
    return ": ".join(filter(None, [name, problem["msg"].removeprefix("Value error, ")]))

"""A mapping says which column holds what. Users write one for their own ledger; layouts have one built in."""

import tomllib
from pathlib import Path
from typing import ClassVar

from pydantic import ValidationError, field_validator, model_validator

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.sheets.cells import BLANK_OR_BENIGN, FLAGS, plain_word
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.sources.column_names import is_personal
from aml_compact_pipeline.sources.settings import SourceSettings

NO_LABEL = "is no known label. List it under [labels] in the mapping, as illicit, benign or unknown."
# What the role of a column in `show` starts with.
SHOW = "show "


class Columns(Section):
    time: str
    sender: str
    receiver: str
    amount: str
    label: str | None = None
    """Required, unless another table has the labels."""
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


class Table(Section):
    """One table of a bank's export. Every field but its file, `sheet` and `show` names a column."""

    ONE_OF: ClassVar[tuple[str, ...]] = ()
    sheet: str | None = None

    def wanted(self) -> dict[str, str]:
        """Each role's column."""
        roles = self.model_dump(exclude_none=True, exclude={"file", "files", "sheet"})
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
            if len(roles) > 1 and roles not in (
                {"label", "typology"},
                {"rule", "typology"},
                {"id", "payment_id"},
            ):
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
    counterparty: str
    amount: str
    direction: str | None = None
    currency: str | None = None
    payment_format: str | None = None
    label: str | None = None
    show: tuple[str, ...] = ()


class AccountsTable(Table):
    file: str
    account: str
    customer: str | None = None
    label: str | None = None
    typology: str | None = None
    show: tuple[str, ...] = ()


class CustomersTable(Table):
    file: str
    customer: str
    label: str | None = None
    typology: str | None = None
    show: tuple[str, ...] = ()


class AlertsTable(Table):
    ONE_OF = ("customer", "account")
    file: str
    customer: str | None = None
    account: str | None = None
    period: str | None = None
    rule: str | None = None
    label: str | None = None
    typology: str | None = None


class ScoresTable(Table):
    ONE_OF = ("customer", "account")
    file: str
    customer: str | None = None
    account: str | None = None
    period: str | None = None
    score: str


SideSection = AccountsTable | CustomersTable | AlertsTable | ScoresTable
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
        if self.columns and not self.labels_transfers and not self.side_tables():
            raise ValueError("columns.label is required: add it")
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
        section = SECTIONS[problem["loc"][0]] if len(problem["loc"]) > 1 else Mapping
        return f"{name} is not known: use one of {', '.join(section.model_fields)}"
    return ": ".join(filter(None, [name, problem["msg"].removeprefix("Value error, ")]))

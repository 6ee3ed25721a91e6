"""How raw files are read. Most settings only answer a question that a file leaves open."""

import codecs
import zoneinfo
from typing import Literal

from pydantic import Field, field_validator

from aml_compact_pipeline.core.ledger import Period
from aml_compact_pipeline.core.settings import Section

TimeUnit = Literal[
    "auto",
    "days",
    "hours",
    "minutes",
    "seconds",
    "milliseconds",
    "microseconds",
    "nanoseconds",
    "spreadsheet",
]


class CaseSettings(Section):
    unit: Literal["auto", "transfer", "account", "customer"] = "auto"
    """What a case is. `auto` follows the labels."""
    period: Literal["auto"] | Period = "auto"
    """Of a party's case. `auto` is `month`, `week` for labelled transfers that span under 60 days, or `all`
    where a table of accounts or customers has the labels and none has periods."""


class SourceSettings(Section):
    public: bool = False
    """Declare that anyone may see this data. Unless it is simulated or known by checksum, it is private."""
    categories: tuple[str, ...] = ()
    """Columns that may be shown although their values are many or rare, since you have read them all."""
    currency: str | None = Field(default=None, pattern=r"^\w[\w .-]{0,29}$")
    """The reporting currency, such as `EUR`. Prompts give values in it, and it is that of a bare amount."""
    encoding: str = "utf-8"
    """The encoding of the text, such as `cp1252` or `utf-16`."""
    header: str | list[str] | None = None
    """For a file with no header: its column names in order, or `amlworld` for Kaggle's order."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark. `auto` takes it from the first value that can be read in one way only."""
    date_order: Literal["auto", "day-first", "month-first", "year-first"] = "auto"
    """The order in dates such as 01/02/2024. `auto` takes it from the first number above 12."""
    time_format: str | None = None
    """A `strptime` format such as `%Y%m%d%H%M`, for times that are not read without it."""
    time_unit: TimeUnit = "auto"
    """What a time that is a number counts. `auto` takes epoch times; `spreadsheet` is serial days."""
    time_zone: str | None = None
    """The zone of times that give none, such as `Europe/London`. Without it they are taken as UTC."""
    negative_amounts: Literal["refuse", "absolute"] = "refuse"
    """`absolute` drops the sign. Sender and receiver stay as they are."""
    missing_amounts: Literal["refuse", "zero"] = "refuse"
    """`zero` reads a blank amount as 0."""
    rounded_accounts: Literal["refuse", "keep"] = "refuse"
    """`keep` takes account numbers such as 8.09E+06 as written, though several may have become one."""
    max_rows: int = Field(default=300_000_000, ge=1, le=1_000_000_000)
    """A file with more rows is refused before it is read."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("not the name of an encoding; try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(name).name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in zoneinfo.available_timezones():
            raise ValueError("not the name of a time zone; write it as in Europe/London or UTC")
        return name

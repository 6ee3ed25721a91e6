"""The layouts that are recognised by their header, and finding a layout's columns in a file."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.opening import ENCODING_REMEDY, encoding_remedy
from aml_compact_pipeline.core.sheets.sheet import Sheet, open_sheet
from aml_compact_pipeline.sources.booking_signs import refuse_bookings
from aml_compact_pipeline.sources.checksums import AMLWORLD_LAYOUT
from aml_compact_pipeline.sources.kept_rows import kept
from aml_compact_pipeline.sources.mapping import Columns, Mapping, Rows, load_mapping
from aml_compact_pipeline.sources.settings import SourceSettings

OWN = "own"
_TWIN = "Account.1"  # pandas' name for the second column named Account
AMLWORLD_HEADER = (
    "Timestamp", "From Bank", "Account", "To Bank", "Account", "Amount Received", "Receiving Currency",
    "Amount Paid", "Payment Currency", "Payment Format", "Is Laundering",
)  # fmt: skip


@dataclass(frozen=True)
class Layout:
    name: str
    mapping: Mapping
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Other names that saved copies give a role's column."""
    optional: dict[str, str] = field(default_factory=dict)
    """Columns that are read where a copy has kept them, by role."""

    @property
    def private(self) -> bool:
        """Whether it is a user's mapping."""
        return self.name == OWN

    @property
    def wanted(self) -> dict[str, str]:
        assert self.mapping.columns
        return self.mapping.columns.model_dump(exclude_none=True)

    def candidates(self, names: list[str]) -> dict[str, list[int]]:
        """For each role, the positions of the columns that have its name."""
        keys = [name_key(name) for name in names]
        found = {}
        for role, name in self.wanted.items():
            spellings = {name_key(spelling) for spelling in (name, *self.aliases.get(role, ()))} - {""}
            alike = [at for at, key in enumerate(keys) if key in spellings]
            exact = [at for at, other in enumerate(names) if name and other == name]
            found[role] = exact if exact and (self.private or role == "payment_format") else alike
        twins = found["sender"]
        if (
            self.wanted["receiver"] == _TWIN
            and "sender_bank" in found
            and len(twins) == 2
            and not found["receiver"]
        ):
            # Two columns named Account can be told apart only by the bank that each follows.
            for role in ("sender", "receiver"):
                found[role] = [at for at in twins if at - 1 in found[f"{role}_bank"]] or twins
        return found


AMLWORLD = Layout(
    AMLWORLD_LAYOUT,
    Mapping(
        columns=Columns(
            time="Timestamp",
            sender_bank="From Bank",
            sender="Account",
            receiver_bank="To Bank",
            receiver=_TWIN,
            amount="Amount Paid",
            currency="Payment Currency",
            amount_received="Amount Received",
            receiving_currency="Receiving Currency",
            payment_format="Payment Format",
            label="Is Laundering",
        ),
        licence="cdla-sharing-1.0",
        credit="AMLworld, by Altman et al. at IBM (arXiv 2306.16424)",
    ),
    {
        "sender_bank": ("from_bank_id",),
        "receiver_bank": ("to_bank_id",),
        # After the usual renamings come the ways in which Spark, readr, polars and DuckDB rename twins.
        "sender": ("from_account", "from_account_id", "account_from", "Account2"),
        "receiver": ("to_account", "to_account_id", "account_to", "Account4", "Account_duplicated_0"),
    },
)
AMLSIM = Layout(
    "amlsim",
    Mapping(
        columns=Columns(
            time="tran_timestamp",
            sender="orig_acct",
            receiver="bene_acct",
            amount="base_amt",
            payment_format="tx_type",
            label="is_sar",
        ),
        credit="Transactions in the layout of IBM's AMLSim",
    ),
    optional={"attempt": "alert_id"},
)
SAML_D = Layout(
    "saml-d",
    Mapping(
        columns=Columns(
            date="Date",
            time="Time",
            sender="Sender_account",
            receiver="Receiver_account",
            amount="Amount",
            currency="Payment_currency",
            receiving_currency="Received_currency",
            payment_format="Payment_type",
            label="Is_laundering",
            typology="Laundering_type",
        ),
        credit="Transactions in the layout of SAML-D",
    ),
)
PAYSIM = Layout(
    "paysim",
    Mapping(
        columns=Columns(
            time="step",
            sender="nameOrig",
            receiver="nameDest",
            amount="amount",
            payment_format="type",
            label="isFraud",
        ),
        source=SourceSettings(time_unit="hours"),
        credit="Transactions in the layout of PaySim",
    ),
    # The simulator's own name, which the copy on Kaggle changed.
    {"payment_format": ("action",)},
)
BUILT_IN = (AMLWORLD, AMLSIM, SAML_D, PAYSIM)


class UnknownLayout(UserError):
    """Carries the file as opened, so that `inspect` can draft a mapping for it."""

    def __init__(self, sheet: Sheet[SourceSettings], cause: str) -> None:
        super().__init__(sheet, cause)
        self.sheet, self.cause = sheet, cause

    def __str__(self) -> str:
        return f"{self.cause} For a mapping of its columns to edit, run: {_mapping_command(self.sheet.path)}"


def _mapping_command(file: Path | str) -> str:
    return shlex.join(["aml-compact", "inspect", str(file), "--write-mapping"])


@dataclass(frozen=True)
class Source:
    """A file, its layout, and the position of the column for each role."""

    sheet: Sheet[SourceSettings]
    layout: Layout
    positions: dict[str, int]

    @property
    def columns(self) -> dict[str, str]:
        """Each role's column, by the name that a mapping would give it."""
        names = {role: self.sheet.names[position] for role, position in self.positions.items()}
        return names | {"receiver": _TWIN} if names["sender"] == names["receiver"] else names


def open_source(path: Path, mapping_file: Path | None, settings: SourceSettings) -> Source:
    layouts: tuple[Layout, ...] = BUILT_IN
    table, remedy = Rows(), ENCODING_REMEDY
    if mapping_file is not None:
        layouts = (Layout(OWN, load_mapping(mapping_file)),)
        table, remedy = layouts[0].mapping.columns or table, encoding_remedy("[columns]")
        settings = table.reading(layouts[0].mapping.under(settings))

    def share_found(layout: Layout, names: list[str]) -> float:
        return sum(map(bool, layout.candidates(names).values())) / len(layout.wanted)

    sheet = open_sheet(
        path, settings, lambda names: any(share_found(one, names) > 0.5 for one in layouts), remedy
    )
    sheet = _with_header(sheet)
    layout = max(layouts, key=lambda layout: share_found(layout, sheet.names))
    found = layout.candidates(sheet.names)
    if missing := [layout.wanted[role] for role, places in found.items() if not places]:
        if mapping_file is None:
            cause = f"{path.name} is in no known layout."
            if share_found(layout, sheet.names) > 0.5:
                cause += f" To be read as {layout.name}, it lacks the column {some(missing)}."
            refuse_bookings(replace(sheet, private=True))
            raise UnknownLayout(sheet, cause)
        raise UserError(
            f"{path.name} has no column {some(missing)}, which {mapping_file.name} asks for. "
            f"Name one of its columns: {some(filter(None, sheet.names), 40)}."
        )
    for role, places in found.items():
        if len(places) > 1:
            raise UserError(
                f"{path.name}: columns {' and '.join(str(at + 1) for at in places)} are all named like "
                f"{layout.wanted[role]!r}, so any could be the {role}. Give each a name of its own"
                + (", such as From Account and To Account." if role in ("sender", "receiver") else ".")
            )
    positions = {role: places[0] for role, places in found.items()}
    keys = [name_key(name) for name in sheet.names]
    positions |= {
        role: keys.index(key) for role, name in layout.optional.items() if (key := name_key(name)) in keys
    }
    if mapping_file is not None:
        _check_shared_columns(positions, mapping_file)
    sheet = replace(sheet, private=layout.private, settings=table.reading(layout.mapping.under(settings)))
    return Source(kept(sheet, table), layout, positions)


def _with_header(sheet: Sheet[SourceSettings]) -> Sheet[SourceSettings]:
    header, name = sheet.settings.header, sheet.path.name
    if any(sheet.names):
        return sheet
    if header is None:
        hint = "--set source.header=amlworld if they are in AMLworld's order, or " * (len(sheet.names) == 11)
        raise UserError(
            f"{name}, line {sheet.lines_above + 1}: the file has no header, so its columns have no names. "
            f"Add {hint}--set source.header=NAME,NAME,... with a name for each."
        )
    if isinstance(header, str):
        header = list(AMLWORLD_HEADER) if header.lower() == AMLWORLD.name else header.split(",")
    if len(header) != len(sheet.names):
        raise UserError(
            f"source.header names {len(header)} columns, and {name} has {len(sheet.names)}. Name each one."
        )
    return replace(sheet, names=[column.strip() for column in header])


def _check_shared_columns(positions: dict[str, int], mapping_file: Path) -> None:
    """One column in two roles could put labels or account numbers into prompts."""
    may_share = (
        {"amount", "amount_received"},
        {"currency", "receiving_currency"},
        {"sender_bank", "receiver_bank"},
        {"label", "typology"},
        {"score", "alert"},
    )
    for position in positions.values():
        roles = {role for role, at in positions.items() if at == position}
        if len(roles) > 1 and roles not in may_share:
            raise UserError(
                f"{mapping_file.name} names one column for {' and '.join(sorted(roles))}. Give each its own."
            )

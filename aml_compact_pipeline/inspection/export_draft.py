"""A first mapping for a folder that holds an export: which file is which table, and which column is what."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.workbook import WorkbookSheet
from aml_compact_pipeline.inspection.draft import keep_line, labels_and_source, listed, quoted
from aml_compact_pipeline.inspection.guess import fits_account, guess_columns
from aml_compact_pipeline.sources import (
    SECTIONS,
    ColumnSample,
    SourceSettings,
    files_like,
    nearly_unique,
    sample_columns,
    sheets_in,
    sides_of,
    split_marks,
)
from aml_compact_pipeline.sources import column_names as said

_NO_TABLE = re.compile(r"[._~].*|.*\.(toml|md)|.*_Simulated\.json", re.IGNORECASE)
_ENCODING_REMEDY = (
    "Save it as UTF-8. Or, if all the files have one encoding, name it, as in --set source.encoding=utf-16."
)
_OF_AN_ALERT = said.IDENTIFIER | said.TIME | said.OUTCOME | {"alert", "raised", "created"}
_CUSTOMER = frozenset({"customer", "client", "party", "cust", "cif"})
_JOINS_LEGS = frozenset({"end", "endtoend", "uetr", "payment", "transfer"})
_NAMES_BOOKING = frozenset({"booking", "posting", "entry", "transaction", "txn", "tx"})
_ROLES = {
    "bookings": (
        "id", "payment_id", "date", "time", "account", "counterparty", "amount", "direction", "currency",
        "payment_format", "label",
    ),
    "accounts": ("account", "customer", "label"),
    "customers": ("customer", "label"),
    "alerts": ("customer", "account", "period", "rule", "label"),
    "scores": ("customer", "account", "period", "score"),
}  # fmt: skip


@dataclass(frozen=True)
class _Found:
    path: Path
    sheet: str | None
    columns: list[ColumnSample]
    roles: dict[str, ColumnSample]
    rivals: dict[str, list[ColumnSample]]
    """For each role in doubt, the columns that fit it alike."""

    def is_called(self, section: str) -> bool:
        return section[:-1] in (self.sheet or "").lower() + self.path.name.lower()

    @property
    def section(self) -> str | None:
        has, amount = self.roles.keys(), self.roles.get("amount")
        fits = has | self.rivals.keys()
        if amount and fits & {"date", "time"}:
            signed = amount.has_both_signs or split_marks(amount.cells)[1]
            if fits & {"counterparty", "direction"} or (signed and "account" in has):
                return "bookings"
        if not (key := self.roles.get("account", self.roles.get("customer"))):
            return None
        if "score" in has and "rule" not in has and self.is_called("scores"):
            return "scores"
        # A table of accounts or customers lists each once, and has no column such as Alert ID.
        alerts = self.is_called("alerts") or any(
            "alert" in c.words and c.words < _OF_AN_ALERT and len(c.words) > 1 for c in self.columns
        )
        dated = "period" in has or (fits & {"date", "time"} and key.counts[0] > 1)
        if alerts or "rule" in has or ("label" in fits and dated):
            return "alerts"
        if "score" in has and (dated or len(self.columns) == 2):
            return "scores"
        return None if dated else "accounts" if "account" in has else "customers"


def draft_export(folder: Path, beside: Path, settings: SourceSettings) -> str:
    """The mapping's paths start from the folder `beside`, where it is to be saved."""
    found: defaultdict[str | None, list[_Found]] = defaultdict(list)
    unread = []
    for path in sorted(
        path for path in folder.iterdir() if path.is_file() and not _NO_TABLE.fullmatch(path.name)
    ):
        try:
            for table in _tables_in(path, settings):
                found[table.section].append(table)
        except UserError as error:
            unread.append(str(error))
    if not found["bookings"]:
        raise UserError(
            " ".join([f"No file in {folder} can be read as bookings.", *unread[:3]])
            if unread
            else f"No file in {folder} looks like bookings, with a date, an amount and a counterparty or a "
            "direction. Inspect one file to see what stops it, or write [bookings] by hand."
        )
    lines = ["# These are guesses. Check each, and fill in any that is empty."]
    lines += [f"# Not used: {quoted(' '.join(filter(None, [t.path.name, t.sheet])))}" for t in found[None]]
    lines += [f"# Not read: {quoted(cause)}" for cause in unread]
    label = None
    for section in filter(found.get, _ROLES):
        tables = found[section]
        first, *others = (
            tables if section == "bookings" else [t for t in tables if t.is_called(section)] or tables
        )
        lines += ["", f"[{section}]"]
        if section == "bookings":
            lines.append(f"files = {_pattern([table.path for table in tables], beside)}")
        elif names := sorted({_relative(table.path, beside) for table in tables if table is not first}):
            chosen = _relative(first.path, beside)
            lines.append(
                f'file = ""  # one of {listed([chosen, *names])}'
                if others
                else f"file = {quoted(chosen)}  # or {listed(names)}"
            )
        else:
            lines.append(f"file = {quoted(_relative(first.path, beside))}")
        # A label of an account or a customer would overrule those of the alerts in every period.
        offered = section in ("accounts", "customers") and any("label" in t.roles for t in found["alerts"])
        lines += _column_lines(section, first, offered)
        label = first.roles.get("label", label)
    return "\n".join([*lines, *labels_and_source(label, settings), ""])


def _tables_in(path: Path, settings: SourceSettings) -> list[_Found]:
    tables = []
    for sheet in sheets_in(path, settings, lambda names: False, _ENCODING_REMEDY):
        columns = sample_columns(sheet)
        title = sheet.title if isinstance(sheet, WorkbookSheet) else None
        guessed = _guess(columns)
        roles = {role: found[0] for role, found in guessed.items() if len(found) == 1}
        rivals = {role: found for role, found in guessed.items() if len(found) > 1}
        tables.append(_Found(path, title, columns, roles, rivals))
    return tables


def _guess(columns: list[ColumnSample]) -> dict[str, list[ColumnSample]]:
    def ids(words: frozenset[str]) -> list[ColumnSample]:
        named = (c for c in columns if c.words & words and c.words <= words | said.IDENTIFIER | {"to"})
        return [
            c for c in named if 4 * len(c.counts) > len(c.cells.lines) and not (c.has_fractions or c.is_date)
        ]

    guessed = guess_columns(columns)
    if not guessed.get("date") and guessed["time"] and not guessed["time"][0].has_clock:
        guessed["date"] = guessed.pop("time")
    return guessed | {
        "id": ids(_NAMES_BOOKING),
        "payment_id": ids(_JOINS_LEGS),
        "account": [c for c in columns if fits_account(frozenset(), c)],
        "counterparty": [c for c in columns if fits_account(said.COUNTERPARTY, c)],
        "customer": [c for c in columns if c.words & _CUSTOMER and c.words <= _CUSTOMER | said.IDENTIFIER],
        "direction": [c for c in columns if sides_of(c)],
        "period": [c for c in columns if c.words & {"period", "month", "week"}],
        "rule": [c for c in columns if c.words & {"rule", "scenario"} and not nearly_unique(c.counts)],
    }


def _column_lines(section: str, table: _Found, label_offered: bool) -> list[str]:
    fields = SECTIONS[section].model_fields
    lines = [f"sheet = {quoted(table.sheet)}"] if table.sheet else []
    for role in _ROLES[section]:
        offered = role == "label" and label_offered
        if role in table.roles:
            lines.append("# " * offered + f"{role} = {quoted(table.roles[role].name)}")
        elif role in table.rivals and not offered:
            lines.append(f'{role} = ""  # one of {listed([column.name for column in table.rivals[role]])}')
        elif fields[role].is_required():
            lines.append(f'{role} = ""')
        elif role not in ("account", "customer", "label") or (section, role) == ("alerts", "label"):
            hint = "  # of the activity, not of the alert" * ((section, role) == ("alerts", "period"))
            lines.append(f'# {role} = ""{hint}')
    used = {name_key(table.roles[role].name) for role in _ROLES[section] if role in table.roles}
    if section == "bookings":
        lines += keep_line([column for column in table.columns if name_key(column.name) not in used])
    categories = [
        column.name
        for column in table.columns
        if name_key(column.name) not in used
        and not (column.is_date or column.is_clock or said.is_personal(column.name))
        and 1 < len(column.counts) <= 250
        and not nearly_unique(column.counts)
    ]
    # A column that a review filled in would give the label away, so only the user can choose these.
    if categories and "show" in fields:
        lines.append(f"# show = [{listed(categories)}]  # for prompts and --by; none that a review changes")
    return lines


def _relative(path: Path, beside: Path) -> str:
    return (path.relative_to(beside) if path.is_relative_to(beside) else path).as_posix()


def _pattern(paths: list[Path], beside: Path) -> str:
    """One pattern, which will take in next month's file too, if any names these files and no other."""
    names = sorted({_relative(path, beside) for path in paths})
    start = re.sub(r"[\d-]+$", "", os.path.commonprefix(names))  # noqa: RUF071
    pattern = f"{glob.escape(start)}*{glob.escape(paths[0].suffix)}"
    if len(names) > 1 and sorted(_relative(path, beside) for path in files_like(pattern, beside)) == names:
        return quoted(pattern)
    return f"[{listed(names)}]"

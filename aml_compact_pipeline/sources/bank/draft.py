"""A first mapping for a folder that holds an export: which file is which table, and which column is what."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.workbook import WorkbookSheet
from aml_compact_pipeline.sources import column_names as said
from aml_compact_pipeline.sources.bank.tables import sheets_in
from aml_compact_pipeline.sources.booking_signs import sides_of
from aml_compact_pipeline.sources.codes import nearly_unique
from aml_compact_pipeline.sources.column_sample import ColumnSample, sample_columns
from aml_compact_pipeline.sources.datasets import files_like
from aml_compact_pipeline.sources.draft import labels_and_source, listed, quoted
from aml_compact_pipeline.sources.guess import fits_account, guess_columns
from aml_compact_pipeline.sources.mapping import SECTIONS
from aml_compact_pipeline.sources.settings import SourceSettings

_TABLE = re.compile(r"[^._~].*\.(csv|tsv|txt|parquet|gz|bz2|xz|zst|zip|xlsx|xlsm)", re.IGNORECASE)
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

    @property
    def section(self) -> str | None:
        has = self.roles.keys()
        if "amount" in has and has & {"date", "time"} and has & {"counterparty", "direction"}:
            return "bookings"
        if not has & {"account", "customer"}:
            return None
        if has >= {"rule"} or has >= {"label", "period"}:
            return "alerts"
        if "score" in has and ("period" in has or len(self.columns) == 2):
            return "scores"
        return None if "period" in has else "accounts" if "account" in has else "customers"


def draft_export(folder: Path, beside: Path, settings: SourceSettings) -> str:
    """The mapping's paths start from the folder `beside`, where it is to be saved."""
    found: defaultdict[str | None, list[_Found]] = defaultdict(list)
    unused = []
    for path in sorted(path for path in folder.iterdir() if path.is_file() and _TABLE.fullmatch(path.name)):
        try:
            for table in _tables_in(path, settings):
                found[table.section].append(table)
        except UserError as error:
            unused.append(f"# Not read: {quoted(str(error))}")
    if not found["bookings"]:
        raise UserError(
            f"No file in {folder} looks like bookings, with a date, an amount and a counterparty or a "
            "direction. Inspect one file to see what stops it, or write [bookings] by hand."
        )
    lines = ["# These are guesses. Check each, and fill in any that is empty."]
    lines += [f"# Not used: {quoted(' '.join(filter(None, [t.path.name, t.sheet])))}" for t in found[None]]
    lines += unused
    label = None
    for section in filter(found.get, _ROLES):
        first, *others = tables = found[section]
        lines += ["", f"[{section}]"]
        if section == "bookings":
            lines.append(f"files = {_pattern([table.path for table in tables], beside)}")
        else:
            line = f"file = {quoted(_relative(first.path, beside))}"
            lines.append(line + f"  # or {listed([table.path.name for table in others])}" * bool(others))
        lines += _column_lines(section, first)
        label = first.roles.get("label", label)
    return "\n".join([*lines, *labels_and_source(label, settings), ""])


def _tables_in(path: Path, settings: SourceSettings) -> list[_Found]:
    tables = []
    for sheet in sheets_in(path, settings, lambda names: False):
        columns = sample_columns(sheet)
        title = sheet.title if isinstance(sheet, WorkbookSheet) else None
        tables.append(_Found(path, title, columns, _guess(columns)))
    return tables


def _guess(columns: list[ColumnSample]) -> dict[str, ColumnSample]:
    def ids(words: frozenset[str]) -> list[ColumnSample]:
        named = (c for c in columns if c.words & words and c.words <= words | said.IDENTIFIER | {"to"})
        return [
            c for c in named if 4 * len(c.counts) > len(c.cells.lines) and not (c.has_fractions or c.is_date)
        ]

    def fitting(test: Callable[[ColumnSample], object]) -> list[ColumnSample]:
        return list(filter(test, columns))

    guessed = guess_columns(columns)
    if not guessed.get("date") and guessed["time"] and not guessed["time"][0].has_clock:
        guessed["date"] = guessed.pop("time")
    guessed |= {
        "id": ids(_NAMES_BOOKING),
        "payment_id": ids(_JOINS_LEGS),
        "account": fitting(lambda c: fits_account(frozenset(), c)),
        "counterparty": fitting(lambda c: fits_account(said.COUNTERPARTY, c)),
        "customer": fitting(lambda c: c.words & _CUSTOMER and c.words <= _CUSTOMER | said.IDENTIFIER),
        "direction": fitting(sides_of),
        "period": fitting(lambda c: c.words & {"period", "month", "week"}),
        "rule": fitting(lambda c: c.words & {"rule", "scenario"} and not nearly_unique(c.counts)),
    }
    return {role: found[0] for role, found in guessed.items() if len(found) == 1}


def _column_lines(section: str, table: _Found) -> list[str]:
    fields = SECTIONS[section].model_fields
    lines = [f"sheet = {quoted(table.sheet)}"] if table.sheet else []
    for role in _ROLES[section]:
        if role in table.roles or fields[role].is_required():
            lines.append(f"{role} = {quoted(table.roles[role].name if role in table.roles else '')}")
        elif role not in ("account", "customer", "label") or (section, role) == ("alerts", "label"):
            lines.append(f'# {role} = ""')
    used = {name_key(table.roles[role].name) for role in _ROLES[section] if role in table.roles}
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

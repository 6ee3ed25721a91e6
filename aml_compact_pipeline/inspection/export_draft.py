"""A first mapping for a folder that holds an export: which file is which table, and which column is what."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.cells import label_words
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.workbook import WorkbookSheet
from aml_compact_pipeline.inspection.draft import keep_line, labels_and_source, listed, quoted
from aml_compact_pipeline.inspection.export_roles import REPORT, guess_roles, reporting_currency
from aml_compact_pipeline.sources import (
    SECTIONS,
    ColumnSample,
    SourceSettings,
    files_like,
    nearly_unique,
    sample_columns,
    says_status,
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
# What tells one delivery of a table from the next, such as 2025Q1 or 2025-03.
_DELIVERY = r"(?i)(?:(?<![a-z])[qh]\d[-_ ]?)?\d{4,}(?:[-_ ]?[qhmw]?\d+)*|(?<![a-z])q\d"
_ROLES = {
    "bookings": (
        "id", "payment_id", "reverses", "date", "time", "account", "counterparty", "counterparty_bank",
        "amount", "debit", "credit", "direction", "currency", "value", "payment_format", "label",
    ),
    "accounts": ("account", "customer", "label"),
    "customers": ("customer", "label"),
    "alerts": ("id", "customer", "account", "period", "rule", "value", "label"),
    "reports": ("customer", "account", "period", "from", "to", "typology"),
    "scores": ("customer", "account", "period", "score"),
}  # fmt: skip
# Roles that a draft mentions only where a column fits.
_RARE = ("account", "customer", "reverses", "counterparty_bank", "debit", "credit", "value")


@dataclass(frozen=True)
class _Found:
    path: Path
    sheet: str | None
    columns: list[ColumnSample]
    roles: dict[str, ColumnSample]
    rivals: dict[str, list[ColumnSample]]
    """For each role in doubt, the columns that fit it alike."""
    in_delivery: bool = False
    """It lies in a folder such as 2025Q1."""

    @property
    def stem(self) -> str:
        """The part of its name that every delivery has."""
        return re.sub(_DELIVERY, " ", self.sheet or self.path.name.partition(".")[0]).lower()

    def is_called(self, section: str) -> bool:
        return section[:-1] in (self.sheet or "").lower() + self.path.name.lower()

    @property
    def section(self) -> str | None:
        has, amount = self.roles.keys(), self.roles.get("amount")
        fits = has | self.rivals.keys()
        if "debit" in has and fits & {"date", "time"}:
            return "bookings"
        if amount and fits & {"date", "time"}:
            signed = amount.has_both_signs or split_marks(amount.cells)[1]
            if fits & {"counterparty", "direction"} or (signed and "account" in has):
                return "bookings"
        if not (key := self.roles.get("account", self.roles.get("customer"))):
            named = (each for each in ("alerts", "accounts", "customers") if each[:-1] in self.stem)
            return next(named, None)
        if "score" in fits and "rule" not in has and self.is_called("scores"):
            return "scores"
        if not self.is_called("alerts") and self._lists_reports():
            return "reports"
        # A table of accounts or customers lists each once, and has no column such as Alert ID.
        alerts = self.is_called("alerts") or any(
            "alert" in c.words and c.words < _OF_AN_ALERT and len(c.words) > 1 for c in self.columns
        )
        dated = "period" in has or (fits & {"date", "time"} and key.counts[0] > 1)
        if alerts or "rule" in has or ("label" in fits and dated):
            return "alerts"
        if "score" in fits and (dated or len(self.columns) == 2):
            return "scores"
        # A joint account stands on a row for each holder, often with the day on which that one joined.
        if has >= {"account", "customer"} and not fits & {"amount", "period"}:
            return "accounts"
        return None if dated else "accounts" if "account" in has else "customers"

    def _lists_reports(self) -> bool:
        """A table with outcomes or scores lists more than reports, and a span alone may be a holder's."""
        fits, named = self.roles.keys() | self.rivals.keys(), said.words_of(self.stem) & REPORT
        numbered = any(c.words & REPORT and c.words & said.IDENTIFIER for c in self.columns)
        label = self.roles.get("label")
        if "score" in fits or (label and len(label.counts) > 1):
            return False
        return bool(
            ((named or numbered) and fits & {"from", "period", "typology"})
            or (named - {"report", "reports"})
            or fits >= {"from", "to", "typology"}
        )


def draft_export(folder: Path, beside: Path, settings: SourceSettings) -> str:
    """The mapping's paths start from the folder `beside`, where it is to be saved."""
    found: defaultdict[str | None, list[_Found]] = defaultdict(list)
    unread = []
    entries = sorted(path for path in folder.iterdir() if not _NO_TABLE.fullmatch(path.name))
    # A folder such as 2025Q1 is one delivery. Any other may hold old copies.
    delivered = [path for path in entries if path.is_dir() and re.search(_DELIVERY, path.name)]
    for path in [*entries, *(path for each in delivered for path in sorted(each.iterdir()))]:
        if not path.is_file() or _NO_TABLE.fullmatch(path.name):
            continue
        try:
            for table in _tables_in(path, settings):
                found[table.section].append(replace(table, in_delivery=path.parent != folder))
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
    lines += [
        f"# Not opened: {quoted(path.name)}" for path in entries if path.is_dir() and path not in delivered
    ]
    label = None
    for section in filter(found.get, _ROLES):
        if section == "scores":
            lines += _model_lines(found[section], beside)
            continue
        tables = found[section]
        if section != "bookings":
            tables = [t for t in tables if t.is_called(section)] + [
                t for t in tables if not t.is_called(section)
            ]
        first = tables[0]
        # A label of an account or a customer would overrule those of the alerts in every period.
        offered = section in ("accounts", "customers") and any(
            "alert label" in t.roles for t in found["alerts"]
        )
        lines += [
            "",
            f"[{section}]",
            _files_line(section, tables, beside),
            *_column_lines(section, first, offered),
        ]
        label = first.roles.get("alert label" if section == "alerts" else "label", label)
    bookings = found["bookings"][0].roles
    if (direction := bookings.get("direction")) and not sides_of(direction):
        lines += [
            "",
            "[directions]",
            f"# Put each of these in a list: {listed(label_words(direction.cells))}",
        ]
        lines += ["debit = []", "credit = []"]
    if "value" in bookings:
        settings = settings.model_copy(update={"currency": settings.currency or reporting_currency(bookings)})
    lines += labels_and_source(label, settings)
    lines += ['# currency = ""  # of the values, such as EUR'] * (
        "value" in bookings and not settings.currency
    )
    return "\n".join([*lines, ""])


def _files_line(section: str, tables: list[_Found], beside: Path) -> str:
    """A table may come in deliveries. Of two others that fit one section, either may be the one."""
    first, *others = tables
    own = [t for t in tables if section == "bookings" or t.stem == first.stem]
    files = _pattern([table.path for table in own], beside, first.in_delivery)
    key = "files" if section == "bookings" or "*" in files or len(own) > 1 else "file"
    rest = [table for table in others if all(table is not each for each in own)]
    if not (names := sorted({_relative(table.path, beside) for table in rest})):
        return f"{key} = {files}"
    if first.is_called(section) and not any(table.is_called(section) for table in rest):
        return f"{key} = {files}  # or {listed(names)}"
    return f'file = ""  # one of {listed(sorted({_relative(table.path, beside) for table in tables}))}'


def _model_lines(tables: list[_Found], beside: Path) -> list[str]:
    """A model for each kind of file, or for each column of scores in it, named after that."""
    lines, names = [], list[str]()
    for stem in sorted(dict.fromkeys(table.stem for table in tables), key=lambda stem: "challenger" in stem):
        own = [table for table in tables if table.stem == stem]
        scores = own[0].rivals.get("score") or [own[0].roles["score"]]
        for score in scores:
            words = re.findall(r"[a-z\d]+", score.name.lower() if len(scores) > 1 else stem)
            name = (
                "-".join(word for word in words if word.removesuffix("s") not in said.SCORE)[:30] or "model"
            )
            names.append(name)
            name += f"-{names.count(name)}" * (names.count(name) > 1 or name == "alert")
            lines += ["", f"[scores.{name}]", _files_line("scores", own, beside)]
            lines += _column_lines("scores", replace(own[0], roles=own[0].roles | {"score": score}), False)
            lines.append("# threshold =   # required: the score from which its owner flags a case")
    if len(names) > 1:
        lines.insert(1, "# The first model sets the bands of a review, so put the one in use first.")
    return lines


def _tables_in(path: Path, settings: SourceSettings) -> list[_Found]:
    tables = []
    for sheet in sheets_in(path, settings, lambda names: False, _ENCODING_REMEDY):
        columns = sample_columns(sheet)
        title = sheet.title if isinstance(sheet, WorkbookSheet) else None
        guessed = guess_roles(columns)
        roles = {role: found[0] for role, found in guessed.items() if len(found) == 1}
        rivals = {role: found for role, found in guessed.items() if len(found) > 1}
        tables.append(_Found(path, title, columns, roles, rivals))
    return tables


def _column_lines(section: str, table: _Found, label_offered: bool) -> list[str]:
    fields = {field.alias or name: field for name, field in SECTIONS[section].model_fields.items()}
    lines = [f"sheet = {quoted(table.sheet)}"] if table.sheet else []
    fitting, used = table.rivals | {role: [column] for role, column in table.roles.items()}, set()
    if section == "alerts":
        fitting |= {role: fitting.get(f"alert {role}", []) for role in ("id", "value", "label")}
    # Each pair of these stands in place of the other role.
    skipped = {"amount"} if "debit" in fitting else set()
    if section == "reports":
        skipped = {"from", "to"} if "period" in fitting and "from" not in fitting else {"period"}
    for role in (role for role in _ROLES[section] if role not in skipped):
        offered, names = role == "label" and label_offered, [column.name for column in fitting.get(role, [])]
        if len(names) == 1:
            lines.append("# " * offered + f"{role} = {quoted(names[0])}")
            used.add(name_key(names[0]))
        elif names and not offered:
            lines.append(f'{role} = ""  # one of {listed(names)}')
        elif (
            fields[role].is_required()
            or role in ("amount", "from", "to")
            or (role == "customer" and "account" not in fitting)
            or (role, "reverses" in fitting) == ("id", True)
        ):
            lines.append(f'{role} = ""')
        elif role not in (*_RARE, "label") or (section, role) == ("alerts", "label"):
            hint = "  # of the activity, not of the alert" * ((section, role) == ("alerts", "period"))
            lines.append(f'# {role} = ""{hint}')
    if section == "bookings":
        free = [column for column in table.columns if name_key(column.name) not in used]
        lines += keep_line(free)
        used.update(name_key(column.name) for column in free if says_status(column))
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


def _pattern(paths: list[Path], beside: Path, in_delivery: bool) -> str:
    """One pattern, which will take in the next delivery too, if any names these files and no other."""
    names = sorted({_relative(path, beside) for path in paths})
    folder, name = _relative(paths[0], beside).removesuffix(paths[0].name), paths[0].name
    start = re.sub(r"[\d-]+$", "", os.path.commonprefix(names))  # noqa: RUF071
    folders = [glob.escape(folder)]
    if in_delivery:
        above, own = folder.removesuffix(f"{paths[0].parent.name}/"), glob.escape(paths[0].parent.name)
        # The second leaves out a folder such as `old`.
        forms = (re.sub(_DELIVERY, "*", own), re.sub(r"\d+$", "*", own))
        folders[:0] = (f"{glob.escape(above)}{each}/" for each in forms)
    patterns = [each + re.sub(_DELIVERY, "*", glob.escape(name)) for each in folders]
    patterns += [f"{glob.escape(start)}*{glob.escape(paths[0].suffix)}"] * (len(names) > 1)
    for pattern in patterns:
        if (
            "*" in pattern
            and sorted(_relative(path, beside) for path in files_like(pattern, beside)) == names
        ):
            return quoted(pattern)
    return f"[{listed(names)}]" if len(names) > 1 else quoted(names[0])

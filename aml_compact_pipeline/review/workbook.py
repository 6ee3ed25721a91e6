"""A review sheet as an `.xlsx` workbook."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from aml_compact_pipeline.review.facts import EARLIER_PERIODS, MOST_PAYMENTS
from aml_compact_pipeline.review.record import ANSWERS, SAME_CASE

_TO_FILL = {"label": 16, "notes": 36}
_NUMBER_FORMATS = {"f": "#,##0.00", "i": "#,##0", "M": "yyyy-mm-dd hh:mm"}
_HEADER, _INPUT = PatternFill("solid", fgColor="1F3A5F"), PatternFill("solid", fgColor="FFF9E5")
_RULE = Side("thin", color="D0D0D0")
# A draw knows an untouched sheet by its bytes, so no clock may enter them.
_NO_TIME = datetime(2000, 1, 1)


def workbook(cases: pd.DataFrame, payments: pd.DataFrame, choices: Sequence[str]) -> bytes:
    """`choices` are the words for illicit, benign and undecided, if the last has one."""
    book = Workbook()
    tab = book.active
    tab.title = "Cases"
    _fill(tab, cases)
    label = get_column_letter(at := list(cases).index("label") + 1)
    tab.freeze_panes = f"{get_column_letter(at + 1)}2"
    tab.column_dimensions[get_column_letter(list(cases).index(SAME_CASE) + 1)].hidden = True
    picker = DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True)
    picker.showErrorMessage, picker.error = True, "Pick from the list, and write anything else under notes."
    picker.add(f"{label}2:{label}{len(cases) + 1}")
    tab.add_data_validation(picker)
    if len(payments):
        _fill(listing := book.create_sheet("Payments"), payments)
        listing.freeze_panes = "A2"
    guide = book.create_sheet("Guide")
    guide.column_dimensions["A"].width = 110
    for row, line in enumerate(_guide(choices, bool(len(payments)), ANSWERS in cases), 1):
        guide.cell(row, 1, line).alignment = Alignment(wrap_text=True, vertical="top")
    guide["A1"].font = Font(bold=True, size=13)
    return _saved(book)


def _guide(choices: Sequence[str], has_payments: bool, settles: bool) -> list[str]:
    facts = [
        "Payments lists each case's payments. Filter it by the first two columns. A case with more than "
        f"{MOST_PAYMENTS} shows its largest, and its totals on Cases count them all.",
        f"'Usual' is the mean of up to {EARLIER_PERIODS} earlier periods, and a new counterparty is one "
        "not seen in those. The totals leave out payments between own accounts, which are marked 'Own'.",
    ]
    return [
        "How to fill in this workbook",
        f"On Cases, pick a label for each row: '{choices[0]}' if you would report it, and '{choices[1]}' if "
        "you would not. Leave it blank if you cannot tell, and say why under notes.",
        "Judge each case as you would an alert. The rows are in random order, and being here says nothing "
        "against anyone. Do not look up a model's score"
        + (". Your label settles each conflict." if settles else " or another reviewer's answer first."),
        *facts * has_payments,
        "You may add columns, filter, and sort whole rows. Keep the header, and the columns up to label.",
    ]


def _fill(tab: Any, table: pd.DataFrame) -> None:
    for at, (name, values) in enumerate(table.items(), 1):
        form = _NUMBER_FORMATS.get(values.dtype.kind, "@")
        head = _put(tab, 1, at, name)
        head.font, head.fill = Font(bold=True, color="FFFFFF"), _HEADER
        head.alignment = Alignment("left", "top", wrap_text=True)
        for row, value in enumerate(values.astype(object).where(values.notna(), None), 2):
            cell = _put(tab, row, at, value)
            cell.number_format = form
            if name in _TO_FILL:
                cell.fill, cell.border = _INPUT, Border(_RULE, _RULE, _RULE, _RULE)
            if name in ("notes", ANSWERS):
                cell.alignment = Alignment(wrap_text=True)
        texts = values.dropna().map("{:,.2f}".format if values.dtype.kind == "f" else str)
        longest = max([*map(len, texts), *(len(word) + 2 for word in str(name).split()), 9])
        tab.column_dimensions[get_column_letter(at)].width = _TO_FILL.get(
            str(name), min(1.2 * longest + 2, 60)
        )
    tab.row_dimensions[1].height = 48
    tab.auto_filter.ref = tab.dimensions
    tab.print_title_rows, tab.page_setup.orientation, tab.page_setup.fitToHeight = "1:1", "landscape", 0
    tab.sheet_properties.pageSetUpPr.fitToPage = True


def _put(tab: Any, row: int, column: int, value: object) -> Any:
    if not isinstance(value, str):
        return tab.cell(row, column, value)
    cell = tab.cell(row, column, ILLEGAL_CHARACTERS_RE.sub(" ", value) or None)
    if re.match(r"\s*[=+\-@#]", value):
        # openpyxl would write a formula or an error. The prefix keeps it text when someone edits the cell.
        cell.data_type, cell.quotePrefix = "s", True
    return cell


def _saved(book: Workbook) -> bytes:
    first, second = io.BytesIO(), io.BytesIO()
    book.properties.creator, book.properties.created, book.properties.modified = None, _NO_TIME, _NO_TIME
    ExcelWriter(book, zipfile.ZipFile(first, "w")).save()
    with zipfile.ZipFile(first) as parts, zipfile.ZipFile(second, "w") as archive:
        for name in parts.namelist():
            archive.writestr(zipfile.ZipInfo(name), parts.read(name), zipfile.ZIP_DEFLATED)
    return second.getvalue()

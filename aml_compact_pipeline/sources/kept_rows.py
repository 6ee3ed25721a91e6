"""A table's `keep`, which leaves out rows such as declined payments, and the columns that call for one."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.sheets.cells import plain_word
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.sources.column_names import ACCOUNT, ALERT, ILLICIT, PARTY, places
from aml_compact_pipeline.sources.column_sample import ColumnSample, sample_columns
from aml_compact_pipeline.sources.mapping import Rows
from aml_compact_pipeline.sources.settings import SourceSettings

BOOKED = re.compile(r"book(ed)?|posted|settled|cleared|completed?|executed|approved|success(ful)?|succeeded")
NOT_BOOKED = re.compile(r"pending|pdng|declined|rejected|rjct|denied|failed|cancell?ed|void(ed)?|reversed")
_STATUS = re.compile(r"statu[st]|stato|estado|^sts$")
_OF_SOMETHING_ELSE = ACCOUNT | PARTY | ALERT | ILLICIT | {"kyc", "pep", "marital", "case", "review"}


def kept(sheet: Sheet[SourceSettings], table: Rows) -> Sheet[SourceSettings]:
    """The sheet with only the rows that the table keeps."""
    keep = {}
    for name, values in table.keep.items():
        if len(found := places(sheet.names, name)) != 1:
            raise UserError(
                f"{sheet.path.name} has {'several columns' if found else 'no column'} {name!r}, which keep "
                f"asks for. Name one of its columns: {some(filter(None, sheet.names), 40)}."
            )
        keep[found[0]] = frozenset(plain_word(str(value)) for value in values)
    return replace(sheet, keep=keep, tally=Counter())


def left_out(section: str, rows: int) -> list[str]:
    return [f"Rows of [{section}] that keep leaves out: {rows:,}."] if rows else []


def no_rows(name: str, left_out: int) -> UserError:
    if left_out:
        return UserError(f"No row of {name} has the values that keep lists. Check their spelling.")
    return UserError(f"{name} has a header but no rows. Export it again.")


def says_status(column: ColumnSample) -> bool:
    """Whether it may tell payments that were made from those that were not."""
    named = _STATUS.search(name_key(column.name)) or any(map(NOT_BOOKED.fullmatch, column.keywords(12)))
    return bool(named) and column.is_category(12) and not column.words & _OF_SOMETHING_ELSE


def ignored_statuses(sheet: Sheet[SourceSettings], used: Collection[int], section: str) -> list[str]:
    """Warnings enter the manifest, so these name a column and none of its values."""
    return [
        f"The mapping ignores the column {column.name!r}, which looks like a status, so rows that were "
        f"declined or are pending count as payments. List the values that are payments under [{section}], as "
        f'in keep = {{ "{column.name}" = ["Booked"] }}.'
        for column in sample_columns(sheet)
        if column.position not in (*used, *sheet.keep) and says_status(column)
        if len(first_words(sheet, column.position)) > 1 or any(map(NOT_BOOKED.fullmatch, column.keywords(1)))
    ]


def first_words(sheet: Sheet[SourceSettings], position: int) -> set[str]:
    """A column's values, read until there are two. A file sorted by it shows only one in its first rows."""
    seen: set[str] = set()
    for cells in sheet.column(position):
        seen.update(map(plain_word, cells.where(~cells.blank()).text.unique().to_pylist()))
        if len(seen) > 1:
            break
    return seen

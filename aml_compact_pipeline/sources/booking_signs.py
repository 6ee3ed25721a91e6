"""Telling bookings from transfers.

A booking is one account's side of a payment: the account, its counterparty, and which way the money went.
Read as a transfer, every credit would be reversed, and a payment between two own accounts counted twice.
"""

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.sheets.sheet import Sheet
from aml_compact_pipeline.sources.column_names import AMOUNT, COUNTERPARTY, FROM, TO, VALUE
from aml_compact_pipeline.sources.column_sample import ColumnSample, sample_columns
from aml_compact_pipeline.sources.directions import SIDES, split_marks
from aml_compact_pipeline.sources.kept_rows import first_words
from aml_compact_pipeline.sources.settings import SourceSettings

_SAYS_DIRECTION = {"direction", "side", "sign", "indicator", "ind", "type", "dc", "cd", "drcr", "crdr", "sh"}
_SAYS_DIRECTION |= {word for pair in SIDES for word in pair}
# A card is debit or credit too, and a status may be C or D.
_SAYS_OTHERWISE = {"card", "funding", "status", "grade", "rating"}
_REMEDY = (
    "Map them under [bookings], which turns each into a payment from the payer to the payee. "
    "'aml-compact inspect' on their folder drafts that mapping. If every row does go from its sender to "
    "its receiver, say so with rows_are_transfers = true under [columns]."
)


def sides_of(column: ColumnSample) -> tuple[str, str] | None:
    """The words for money out and money in, if the column holds nothing else."""
    found = column.keywords(6)
    pair = next((pair for pair in SIDES if found and found <= set(pair)), None)
    if pair is None or column.words & _SAYS_OTHERWISE:
        return None
    # Two letters may stand for anything, so the name must agree. `D/C` has no word at all.
    return pair if len(pair[0]) > 1 or not column.words or column.words & _SAYS_DIRECTION else None


def refuse_bookings(
    sheet: Sheet[SourceSettings], positions: dict[str, int] | None = None, signed: bool = False
) -> None:
    """`positions` are a mapping's. Without them, every column is taken for a possible end or amount.

    `signed` is what has been learnt of the whole file.
    """
    columns = sample_columns(sheet)
    if positions is None:
        ends = [column for column in columns if not (column.has_fractions or column.is_date)]
        amounts = [column for column in columns if column.words & (AMOUNT | VALUE)]
    else:
        ends = [
            column for column in columns if column.position in (positions["sender"], positions["receiver"])
        ]
        amounts = [column for column in columns if column.position == positions["amount"]]
    # Debit/Credit names both sides, and so neither.
    sides = {bool(end.words & FROM) for end in ends if bool(end.words & FROM) != bool(end.words & TO)}
    named = len(sides) == 2
    marked = (f"marks such as DR in {each.name!r}" for each in amounts if split_marks(each.cells)[1])
    pair = amount_columns(columns)
    split = pair and f"amounts split between {pair[0].name!r} and {pair[1].name!r}"
    direction = _direction_column(sheet, columns) or split or next(marked, None)
    others = (f"a counterparty in {end.name!r}" for end in ends if end.words & COUNTERPARTY and not named)
    counterparty, signed = next(others, None), signed or any(column.has_both_signs for column in amounts)
    ends_named = named or (positions is None and not counterparty)
    if (direction or counterparty) if signed else direction and not ends_named:
        *first, last = filter(None, ("signed amounts" * signed, direction, counterparty))
        evidence = " and ".join(filter(None, (", ".join(first), last)))
        raise UserError(
            f"{sheet.path.name} holds bookings, not transfers: it has {evidence}. Read as transfers, every "
            f"credit would be reversed. {_REMEDY}"
        )


def _direction_column(sheet: Sheet[SourceSettings], columns: list[ColumnSample]) -> str | None:
    for column in columns:
        if (pair := sides_of(column)) and first_words(sheet, column.position) == set(pair):
            return f"a direction in {column.name!r}"
    return None


def amount_columns(columns: list[ColumnSample]) -> tuple[ColumnSample, ColumnSample] | None:
    """A statement may give money out and money in a column each, and fill one on each row."""
    for out_word, in_word in SIDES:
        out, into = (
            next((each for each in columns if each.words & {word, f"{word}s"} and each.is_number), None)
            for word in (out_word, in_word)
        )
        if out and into:
            paid, received = (each.cells.matches(r".*[1-9].*") for each in (out, into))
            if paid.any() and received.any() and not (paid & received).any():
                return out, into
    return None

"""A column of text that knows where it came from, and its reading as numbers or as yes and no."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.masking import shaped

# How pandas, R, databases and spreadsheets write a missing value.
BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-")
# Among a ledger's own words for outcomes, these may well mean "no finding".
BLANK_OR_BENIGN = ("none", "-")
_YES = ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui", "sí", "si")
_NO = ("0", "false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non")
# What a spreadsheet shows for a formula that failed. #N/A, a lookup that found nothing, is a blank.
_ERRORS = ("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!")
NUL_REMEDY = "Remove it, or copy the file again if it is damaged."
# What a word processor or a spreadsheet makes of a typed hyphen or apostrophe.
_AS_TYPED = str.maketrans("\u2010\u2013\u2014\u2212\u2019", "----'")
FLAGS = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0) | dict.fromkeys(BLANKS, -1)


@dataclass(frozen=True)
class Cells:
    text: pa.Array
    """Trimmed, and never null."""
    lines: np.ndarray
    file: str
    column: str
    private: bool = False
    """Messages then give the shape of a value, since a column mapped wrongly may hold accounts."""
    place: str = "line"

    def matches(self, pattern: str) -> np.ndarray:
        return mask(pc.match_substring_regex(self.text, f"^(?:{pattern})$", ignore_case=True))

    def blank(self) -> np.ndarray:
        return mask(pc.is_in(pc.ascii_lower(self.text), pa.array(BLANKS)))

    def where(self, chosen: np.ndarray) -> "Cells":
        return replace(self, text=self.text.filter(chosen), lines=self.lines[chosen])

    def distinct(self) -> tuple["Cells", np.ndarray]:
        """Each value once, at its first line, and every cell's position among those."""
        encoded = self.text.dictionary_encode()
        positions = encoded.indices.to_numpy()
        lines = np.full(len(encoded.dictionary), np.iinfo(np.int64).max)
        np.minimum.at(lines, positions, self.lines)
        return replace(self, text=encoded.dictionary, lines=lines), positions

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Stop at the first bad cell, if any. `problem` continues a sentence that starts with its value."""
        if bad.any():
            self.fail(int(bad.argmax()), problem)

    def refuse_unreadable(self, bad: np.ndarray, problem: str) -> None:
        """Other scripts' digits look like digits, most of all in a shape, so they are named as the cause."""
        if bad.any() and re.search(r"(?![0-9])\d", self.text[int(bad.argmax())].as_py()):
            problem = "has digits other than 0 to 9, such as full-width ones. Write it in plain digits."
        self.refuse(bad, problem)

    def refuse_nul(self) -> None:
        if self._may_hold(0):
            self.refuse(mask(pc.match_substring(self.text, "\0")), f"holds a NUL character. {NUL_REMEDY}")

    def refuse_errors(self) -> None:
        if self._may_hold(ord("#")):
            failed = mask(pc.is_in(self.text, pa.array(_ERRORS)))
            replace(self, private=False).refuse(failed, "is a spreadsheet's error. Mend its formula.")

    def _may_hold(self, byte: int) -> bool:
        """A look at the raw bytes, which is many times quicker and nearly always settles it."""
        return bool((data := self.text.buffers()[2]) and (np.frombuffer(data, np.uint8) == byte).any())

    def fail(self, position: int, problem: str) -> NoReturn:
        value = self.text[position].as_py()
        shown = repr(value[:60]) if value else "the empty cell"
        if self.private and value.lower() not in BLANKS:
            shown = shaped(value)
        where = f"{self.file}, {self.place} {self.lines[position]}, column {self.column!r}"
        raise UserError(f"{where}: {shown} {problem}") from None


def mask(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def all_within(text: pa.Array, low: str, high: str = "~") -> bool:
    """Whether the raw bytes show that there are only those ASCII characters and any between them."""
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return bool(len(data) and ord(low) <= data.min() and data.max() <= ord(high))


def plain_word(text: str) -> str:
    """A keyword however it was typed, and a whole number with or without the decimals of a spreadsheet."""
    word = " ".join(unicodedata.normalize("NFKC", text).translate(_AS_TYPED).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", word)


def label_words(cells: Cells) -> list[str]:
    """The values that may be shown: the common ones of a column that holds a handful of words.

    A rare value, or a longer form of another, may be a label to which someone has added a name.
    """
    counted = cells.text.value_counts()
    if len(counted) > min(12, len(cells.text) // 3):
        return []
    counts = dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))
    common = np.clip(len(cells.text) / 20, 3, 20)
    return [
        word
        for word, count in counts.items()
        if count >= common
        and not re.search(r"\d\d", word)
        and not any(len(other) > 2 and re.match(rf"{re.escape(other)}\W", word) for other in counts)
    ]


def read_flags(
    cells: Cells, words: Mapping[str, int] = FLAGS, problem: str = "is neither yes nor no. Write 1 or 0."
) -> np.ndarray:
    """1, 0, or -1 for blank."""
    values, positions = cells.distinct()
    found = values.text.to_pylist()
    flags = np.array([words.get(plain_word(value), -2) for value in found], np.int8)
    if (flags == -2).any():
        first = int((flags == -2).argmax())
        replace(values, private=cells.private and found[first] not in label_words(cells)).fail(first, problem)
    return flags[positions]


def _grammar(mark: str, group: str) -> str:
    # Groups of two before the last are the lakh and crore of Indian amounts.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}}"
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"


_GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
_SYMBOLS = "[$€£¥₹]"


def _bare(cells: Cells) -> Cells:
    """Without a currency symbol, with plain spaces and signs, and with an accountant's (5) as -5."""
    text = cells.text
    for pattern, plain in (
        (r"[\x{a0}\x{202f}\x{2009}]", " "),
        (rf" ?{_SYMBOLS} ?| ?%$", ""),
        ("−", "-"),
        ("’", "'"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, plain)
    return replace(cells, text=text)


def are_numbers(cells: Cells) -> np.ndarray:
    """With either decimal mark."""
    return _bare(cells).matches("|".join(_GRAMMARS.values()))


def find_decimal(column: Iterable[Cells], point_is_usual: bool, remedy: str) -> str:
    """The decimal mark, from the first value that only one mark explains, however far down it is."""
    doubtful: Cells | None = None
    for cells in column:
        if pc.all(pc.ascii_is_decimal(cells.text)).as_py():
            continue
        for part in (replace(cells, text=cells.text[:100], lines=cells.lines[:100]), cells):
            bare = _bare(part)
            point, comma = bare.matches(_GRAMMARS["point"]), bare.matches(_GRAMMARS["comma"])
            if (point != comma).any():
                return "point" if point[(point != comma).argmax()] else "comma"
            both = point & bare.matches(".*,.*" if point_is_usual else ".*[.,].*")
            if doubtful is None and both.any():
                doubtful = part.where(both)
    if doubtful is not None:
        doubtful.fail(0, f"may have a decimal mark or a thousands mark, and no other value tells. {remedy}")
    return "point"


def read_numbers(cells: Cells, mark: str, percent: bool = False) -> np.ndarray:
    """Finite numbers, and NaN for blank. `percent` lets 85% stand for 0.85."""
    values = None
    if mark == "point":
        with suppress(pa.ArrowInvalid):
            values = cells.text.cast(pa.float64()).to_numpy()
    if values is None:
        values = _read_formatted(cells, mark, percent)
    cells.refuse(np.isinf(values), "is not a finite number. Correct it, or remove the row.")
    return values


def _read_formatted(cells: Cells, mark: str, percent: bool) -> np.ndarray:
    blank, bare, hundredths = cells.blank(), _bare(cells), cells.matches(".*%")
    readable = bare.matches(_GRAMMARS[mark] + "|[-+]?inf(?:inity)?") & (percent | ~hundredths)
    cells.refuse_unreadable(
        ~(readable | blank), f"is not a number with a decimal {mark}. Correct it, or remove the row."
    )
    symbols = pc.extract_regex(cells.text, f"(?P<symbol>{_SYMBOLS})").flatten()[0]
    if len(kinds := symbols.drop_null().unique()) > 1:
        cells.refuse(
            mask(pc.equal(symbols, kinds[1]).fill_null(False)),
            "has another currency symbol than the rows above. Give currencies a column of their own.",
        )
    text = pc.replace_substring_regex(bare.text, "[, ']" if mark == "point" else "[. ']", "")
    text = pc.if_else(blank, "nan", pc.replace_substring(text, ",", "."))
    return text.cast(pa.float64()).to_numpy() / np.where(hundredths, 100, 1)

"""What results are made of, and how they show in JSON, a terminal, a notebook, LaTeX and Markdown.

A result gives blocks of finished text: titles, tables and sentences. The renderers know only those.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from html import escape
from typing import Any, TypeAlias

from pydantic import BaseModel

from aml_compact_pipeline.core.console import out, print_table

NOTHING = "–"

# pandas' Styler leaves < > | [ * and line breaks as they are, and LaTeX misprints or obeys those.
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After the \\ that ends a row, LaTeX would read a leading [ or * as its argument.
        **{character: "{" + character + "}" for character in "[]*"},
        **dict.fromkeys("\r\n\t", " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        NOTHING: "--",
    }
)

# The characters of a row that fit the text width of the article class, at each size.
_LATEX_SIZES = {"small": 76, "footnotesize": 82, "scriptsize": 88}

# The characters that can start emphasis, code, a link, HTML, an entity, a formula or a new cell.
_MARKDOWN = str.maketrans(
    {**{character: "\\" + character for character in "\\`*_[]<>|~&$#"}, **dict.fromkeys("\r\n\t", " ")}
)


@dataclass(frozen=True)
class TextTable:
    """The first cell of a row names it. A table with no rows is false, and is not shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, str]], title: str = "") -> "TextTable":
        """From each row's cells by their column. A column that says nothing is left out."""
        rows = list(rows)
        header = list(dict.fromkeys(name for row in rows for name in row))
        return cls(header, [[row.get(name, NOTHING) for name in header] for row in rows], title).trimmed()

    def trimmed(self) -> "TextTable":
        """Without the columns that hold only `NOTHING`."""
        kept = [at for at in range(len(self.header)) if any(row[at] != NOTHING for row in self.rows)]
        header, *rows = ([row[at] for at in kept] for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)


class Drawn(str):
    """A cell that a page also draws on a scale from 0 to 1: as a bar, or with ends as an interval."""

    value: float | None
    low: float | None
    high: float | None

    def __new__(
        cls, text: str, value: float | None, low: float | None = None, high: float | None = None
    ) -> "Drawn":
        cell = super().__new__(cls, text)
        cell.value, cell.low, cell.high = value, low, high
        return cell


class Title(str):
    """A line that heads the blocks after it."""


Block: TypeAlias = Title | TextTable | str
"""Any other text is a sentence, and an empty one is a gap."""


@dataclass(frozen=True)
class Result:
    """Each attribute is a key of a command's JSON."""

    def to_dict(self) -> dict[str, Any]:
        """It leaves out a field with `repr=False`, and one whose default is None where it does not apply."""
        return _plain(self)


@dataclass(frozen=True)
class Figure(Result):
    """A result that can show itself. A subclass gives its tables and sentences, or else all its blocks."""

    def tables(self) -> Iterable[TextTable]:
        return ()

    def sentences(self) -> Iterable[str]:
        return ()

    def blocks(self) -> Iterable[Block]:
        return [*self.tables(), *self.sentences()]

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def places(fraction: float) -> int:
    """Decimal places of a percentage that keep three digits."""
    return min(6, max(1, -math.floor(math.log10(abs(fraction))))) if fraction else 1


def percent(fraction: float | None) -> str:
    return NOTHING if fraction is None or math.isnan(fraction) else f"{100 * fraction:.{places(fraction)}f}%"


def count(value: float) -> str:
    """A mean over runs keeps a decimal while it is small."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_blocks(blocks: Iterable[Block]) -> None:
    for place, block in enumerate(blocks):
        if isinstance(block, Title):
            out.print("\n" * bool(place) + block, style="bold")
        elif isinstance(block, str):
            out.print(block)
        elif block:
            out.print(f"\n{block.title}" if block.title else "")
            print_table(block.header, block.rows)


def as_html(blocks: Iterable[Block]) -> str:
    """Every string is escaped."""
    # Jupyter would read the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_html(filter(None, blocks)))}</div>'


def html_table(title: str, rows: Iterable[Mapping[str, str]], notes: Iterable[str] = ()) -> str:
    return as_html([Title(title), TextTable.of(rows), *notes])


def as_latex(blocks: Iterable[Block]) -> str:
    """One float that needs only the booktabs package. The titles and sentences are its caption."""
    blocks = list(filter(None, blocks))
    body = "\n\n\\medskip\n".join(_tabular(each) for each in blocks if isinstance(each, TextTable))
    words = (each + "." * isinstance(each, Title) for each in blocks if isinstance(each, str))
    caption = rf"\caption{{{' '.join(words).translate(_LATEX)}}}"
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\setlength{\tabcolsep}{4pt}",
            body,
            rf"\normalsize{caption}",
            "\\end{table}\n",
        ]
    )


def as_markdown(blocks: Iterable[Block]) -> str:
    """GitHub's dialect, in which every string stays text."""
    return "\n\n".join(_markdown(filter(None, blocks))) + "\n"


def _markdown(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Title):
            yield f"**{block.translate(_MARKDOWN).strip()}**"
        elif isinstance(block, str):
            # A sentence may start with a user's name, which must not start a list.
            yield re.sub(r"^(\d*)([-+.)])", r"\1\\\2", block.translate(_MARKDOWN).strip())
        else:
            yield from _markdown([Title(block.title)] if block.title else [])
            header, *rows = (
                [cell.translate(_MARKDOWN) for cell in row] for row in (block.header, *block.rows)
            )
            rule = [":--", *["--:"] * (len(header) - 1)]
            yield "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        held = ((field, getattr(value, field.name)) for field in fields(value) if field.repr)
        return {field.name: _plain(own) for field, own in held if not (own is None is field.default)}
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, float) and math.isnan(value):
        return None
    return (
        [_plain(each) for each in value]
        if isinstance(value, Sequence) and not isinstance(value, str)
        else value
    )


def _html(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, TextTable):
            yield f"<table><caption>{escape(block.title)}</caption>" if block.title else "<table>"
            for tag, cells in (("th", block.header), *(("td", row) for row in block.rows)):
                yield f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
            yield "</table>"
        else:
            yield ("<p><strong>{}</strong></p>" if isinstance(block, Title) else "<p>{}</p>").format(
                escape(block)
            )


def _tabular(table: TextTable) -> str:
    header, *rows = (
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (table.header, *table.rows)
    )
    width = len(table.header)
    title = [rf"\multicolumn{{{width}}}{{l}}{{{table.title.translate(_LATEX)}}} \\"] * bool(table.title)
    characters = sum(max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True))
    size = next((name for name, most in _LATEX_SIZES.items() if characters <= most), "tiny")
    opening = rf"\{size}\begin{{tabular}}{{l{'r' * (width - 1)}}}"
    return "\n".join(
        [opening, *title, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    )

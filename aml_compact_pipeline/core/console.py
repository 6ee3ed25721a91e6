"""What people see in a terminal: results on stdout, progress and warnings on stderr."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.segment import Segment
from rich.table import Table

T = TypeVar("T")

# All but tab and newline, and the marks that turn the direction of what follows them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With a mark in place of each character that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text)


class _Console(Console):
    """Users' text stays text: it is no markup, no emoji code and no command to the terminal."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, **options)

    def render(self, *arguments: Any, **options: Any) -> Iterable[Segment]:
        # Everything passes here, bars too. Rich keeps its own colours and movements apart from the text.
        for part in super().render(*arguments, **options):
            yield part if part.control else Segment(printable(part.text), part.style)


out, err = _Console(soft_wrap=True), _Console(soft_wrap=True, stderr=True)


def warn(message: str) -> None:
    err.print(f"Warning: {message}", style="yellow")


def print_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))


def print_result(as_json: bool, facts: Mapping[str, Any], *lines: str) -> None:
    """A command's result: its facts for a program, or its lines for a person."""
    if as_json:
        print_json(facts)
    else:
        out.print("\n".join(lines))


def print_text(text: str) -> None:
    """Print text for a file or another program, with its tabs and its length as they are."""
    print(printable(text.replace("\r\n", "\n")), end="", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, as wide as they need, so that no figure is cut short."""
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    _Console(width=10_000).print(table)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Show a bar on a terminal while `items` are consumed."""
    from rich.progress import track

    yield from track(items, description, total, console=err, transient=True, disable=not err.is_terminal)

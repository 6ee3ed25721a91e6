"""What people see in a terminal: results on stdout, progress and warnings on stderr."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

T = TypeVar("T")

# Markup and emoji codes are off so that users' text stays text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def warn(message: str) -> None:
    err.print(f"Warning: {message}", style="yellow")


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header, as wide as they need, so that no figure is cut short."""
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Show a bar on a terminal while `items` are consumed."""
    yield from track(items, description, total, console=err, transient=True, disable=not err.is_terminal)

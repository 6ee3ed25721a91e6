"""The `aml-compact` command."""

import errno
import importlib
import sys

import typer

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError, disk_full

COMMANDS = (
    "build", "simulate", "download", "inspect", "tune", "golden",
    "verify", "show", "prompts", "publish", "reproduce", "diff", "clean",
    "eval", "export", "score", "compare", "plan", "diagnose", "audit", "report", "study",
)  # fmt: skip


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Build weighted anti-money-laundering evaluation sets, and score models on them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        app.command(name)(importlib.import_module(f"aml_compact_pipeline.commands.{name}").command)
    return app


def main() -> None:
    try:
        make_app()()
    except UserError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        full = error.errno == errno.ENOSPC
        err.print(f"Error: {disk_full(error.filename or 'the output') if full else error}")
        sys.exit(1)

"""The `aml-compact` command."""

import errno
import importlib
import io
import os
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from aml_compact_pipeline.commands.dagster_record import shown_in_dagster
from aml_compact_pipeline.core.console import err, out, printable
from aml_compact_pipeline.core.errors import UserError, disk_full
from aml_compact_pipeline.core.threads import limited_process

GROUPS = {
    "Get data": ("simulate", "download", "inspect"),
    "Build a release": ("build", "golden", "review", "tune", "clean"),
    "Check and share a release": ("show", "trace", "verify", "reproduce", "diff", "publish"),
    "Ask a model": ("plan", "eval", "serve", "prompts", "export"),
    "Judge the answers": ("score", "compare", "report", "diagnose", "audit"),
    "Study the method": ("study",),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)


class _ByJob(TyperGroup):
    """Typer groups commands only in its Rich help, which would read users' text in errors as markup."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            # Typer prints these itself, and they quote arguments, which may be the names of others' files.
            error.message = printable(error.message)
            raise

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(9), self.commands[name].get_short_help_str(100)) for name in names]
                )


def _show_version(asked: bool) -> None:
    if asked:
        out.print(f"aml-compact {version('aml-compact')}")
        raise typer.Exit


def _options(
    show_version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Build weighted anti-money-laundering evaluation sets, and score models on them."""


def make_app() -> typer.Typer:
    app = typer.Typer(
        cls=_ByJob,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        module = importlib.import_module(f"aml_compact_pipeline.commands.{name}")
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name, cls=getattr(module, "Command", None))(module.command)
    return app


def main() -> None:
    # Arrow's allocator would reserve a gigabyte at a time, all of which counts against a `ulimit`.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with limited_process(), shown_in_dagster():
            make_app()()
    except UserError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        err.print("Error: The memory ran out. Nothing already built is lost. Allow more, and run it again.")
        sys.exit(1)
    except OSError as error:
        full = error.errno == errno.ENOSPC
        err.print(f"Error: {disk_full(error.filename or 'the output') if full else error}")
        sys.exit(1)

"""The `aml-compact` command."""

import errno
import importlib
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from aml_compact_pipeline.commands.dagster_record import shown_in_dagster
from aml_compact_pipeline.core.console import err, out, printable
from aml_compact_pipeline.core.errors import UserError, disk_full
from aml_compact_pipeline.core.loading import own_process
from aml_compact_pipeline.core.threads import limited_process

# The summaries stand here so that the help loads no command, and with it no numerical library.
GROUPS = {
    "Get data": {
        "simulate": "Write simulated transactions, or a bank's export.",
        "download": "Download an AMLworld set from Kaggle.",
        "inspect": "Show how a file or a folder would be read.",
    },
    "Build a release": {
        "build": "Build a dataset's release, reusing what is up to date.",
        "golden": "Build a small set of hard cases.",
        "review": "Have people review a sample, to bound what is missed.",
        "tune": "Search for better booster settings on validation rows.",
        "clean": "Free work/.",
    },
    "Check and share a release": {
        "show": "Print a case's prompt or investigation, and draw its graph.",
        "trace": "Lead from a case to its real ids and raw lines.",
        "verify": "Check a release's hashes, weights, targets and prompts.",
        "reproduce": "Rebuild a release in a fresh folder, and compare the bytes.",
        "diff": "Show what changed between two releases.",
        "publish": "Push a release to the Hugging Face Hub.",
    },
    "Ask a model": {
        "plan": "Find the cases or reviews that a decision needs.",
        "eval": "Ask one model or many, keep the answers, and score them.",
        "serve": "Offer the cases and tools to your own agent, over MCP.",
        "prompts": "Write a release's prompts in one variant.",
        "export": "Write a release as a task for lm-evaluation-harness.",
    },
    "Judge the answers": {
        "score": "Estimate a predictor's score on the whole test partition.",
        "compare": "Put predictors in tiers, behind the gate and alone.",
        "report": "Write the tiers, a diagnosis and the errors as one page.",
        "diagnose": "Show why predictors fail.",
        "audit": "Have rules, models and people judge a sample of answers.",
    },
    "Study the method": {"study": "Measure the sampling designs where the true answer is known."},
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
        for title, summaries in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, summary in summaries.items()])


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


def _needed(arguments: Sequence[str]) -> Sequence[str]:
    """The commands to load. Typer needs them all to suggest one for a misspelt name."""
    if not arguments or arguments[0] in ("--help", "--version"):
        return ()
    return arguments[:1] if arguments[0] in COMMANDS else COMMANDS


def make_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_ByJob,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in names:
        module = importlib.import_module(f"aml_compact_pipeline.commands.{name}")
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name, cls=getattr(module, "Command", None))(module.command)
    return app


def main() -> None:
    # Arrow's allocator would reserve a gigabyte at a time, all of which counts against a `ulimit`.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    # It never gives that room back, so large arrays are kept out of it.
    os.environ.setdefault("MIMALLOC_ARENA_MAX_OBJECT_SIZE", "16MiB")
    # Pydantic would search every installed package for plugins, and show them what it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with own_process(), limited_process(), shown_in_dagster():
            make_app(_needed(sys.argv[1:]))()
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

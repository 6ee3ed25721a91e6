"""`aml-compact compare`."""

from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.commands.score import ByOption, CasesArgument, IntervalOption
from aml_compact_pipeline.core.console import print_json, warn
from aml_compact_pipeline.core.errors import UserError


def command(
    release: CasesArgument,
    predictors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=FILE[,FILE]...",
            help="Each predictor, with a file for each of its runs; or a saved evaluation's NAME[@VERSION].",
        ),
    ] = None,
    interval: IntervalOption = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Add one of the release's baselines.")
    ] = None,
    by: ByOption = None,
    ablation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RELEASE",
            help="A release with the same cases that some files answered, if it is not in the home.",
        ),
    ] = None,
    form: Annotated[
        Literal["text", "json", "csv", "latex"], typer.Option("--format", help="What to print.")
    ] = "text",
    json: JsonOption = False,
) -> None:
    """Rank predictors, and say which differences between them are established."""
    from aml_compact_pipeline.scoring import comparison_text
    from aml_compact_pipeline.scoring.api import compare

    if json and form in ("csv", "latex"):
        raise UserError(f"--json and --format {form} ask for different output. Give one of them.")
    result = compare(
        release,
        predictors or (),
        baselines=baseline or (),
        interval=interval,
        by=by,
        ablations=ablation or (),
    )
    for message in result.warnings:
        warn(message)
    if json or form == "json":
        print_json(result.to_dict())
    elif form == "csv":
        print(comparison_text.comparison_csv(result), end="")
    elif form == "latex":
        print(comparison_text.comparison_latex(result), end="")
    else:
        comparison_text.print_comparison(result)

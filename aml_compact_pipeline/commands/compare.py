"""`aml-compact compare`."""

from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption, SplitOption
from aml_compact_pipeline.commands.score import ByOption, CasesArgument, IntervalOption, ThresholdOption
from aml_compact_pipeline.core.console import print_json, print_text, warn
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
    split: SplitOption = "test",
    threshold: ThresholdOption = None,
    validation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help="A predictor's validation answers, if eval did not save them."
        ),
    ] = None,
    trained: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Mark a predictor as trained on labels.")
    ] = None,
    form: Annotated[
        Literal["text", "json", "csv", "latex"], typer.Option("--format", help="What to print.")
    ] = "text",
    json: JsonOption = False,
) -> None:
    """Rank predictors, and say which differences between them are established."""
    from aml_compact_pipeline.core.display import print_blocks
    from aml_compact_pipeline.scoring import compare

    if json and form in ("csv", "latex"):
        raise UserError(f"--json and --format {form} ask for different output. Give one of them.")
    result = compare(
        release,
        predictors or (),
        baselines=baseline or (),
        interval=interval,
        by=by,
        ablations=ablation or (),
        split=split,
        threshold=threshold,
        validation={
            name.strip(): files for name, _, files in (each.partition("=") for each in validation or ())
        },
        trained=trained or (),
    )
    for message in result.warnings:
        if json or form != "text" or message not in result.caveats:
            warn(message)
    if json or form == "json":
        print_json(result.to_dict())
    elif form == "csv":
        print_text(result.to_csv())
    elif form == "latex":
        print_text(result.to_latex())
    else:
        print_blocks(result.blocks())
